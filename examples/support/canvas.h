#pragma once

#include <filesystem>
#include <vector>

#include "support/panel.h"

namespace credence::examples {

/// In pixels, from the lower left corner of the page.
struct Box {
  double left, bottom, width, height;
};

/// A PLplot page in memory.
class Canvas {
 public:
  Canvas(int width, int height);
  ~Canvas();
  Canvas(const Canvas&) = delete;
  Canvas& operator=(const Canvas&) = delete;

  void draw(const Panel::Drawing& drawing, Box cell) const;
  /// Ends the page, and writes it as PNG.
  void save(const std::filesystem::path& path);

 private:
  void look_at(Box box, Range x, Range y) const;
  void draw_color_bar(Range scale, Box box) const;

  double width_, height_;
  std::vector<uint8_t> pixels_;  // RGB, from the top row
};

}  // namespace credence::examples
