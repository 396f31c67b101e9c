#pragma once

#include <filesystem>

#include "support/panel.h"

namespace credence::examples {

/// In pixels, from the lower left corner of the page.
struct Box {
  double left, bottom, width, height;
};

/// A PLplot page, written as PNG when the canvas is destroyed.
class Canvas {
 public:
  Canvas(const std::filesystem::path& path, int width, int height);
  ~Canvas();
  Canvas(const Canvas&) = delete;
  Canvas& operator=(const Canvas&) = delete;

  void draw(const Panel::Drawing& drawing, Box cell) const;

 private:
  void look_at(Box box, Range x, Range y) const;
  void draw_color_bar(Range scale, Box box) const;

  double width_, height_;
};

}  // namespace credence::examples
