#pragma once

#include <deque>
#include <filesystem>
#include <string>

#include "support/panel.h"

namespace credence::examples {

struct FigureOptions {
  int columns = 3;  // at most; further panels start a new row
  int panel_width = 720;
  int panel_height = 580;
};

/// A grid of panels, filled row by row.
class Figure {
 public:
  explicit Figure(FigureOptions options = {});

  /// Adds a panel. The reference lasts as long as the figure.
  Panel& panel(std::string title, std::string x_label = "", std::string y_label = "");

  /// Writes a PNG file. PLplot has global state, so save from one thread at a time.
  void save(const std::filesystem::path& path) const;

 private:
  FigureOptions options_;
  std::deque<Panel> panels_;
};

}  // namespace credence::examples
