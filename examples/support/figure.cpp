#include "support/figure.h"

#include <credence/core/error.h>

#include <algorithm>
#include <cstdlib>

#include "support/canvas.h"

namespace credence::examples {

Figure::Figure(FigureOptions options) : options_(options) {
  constexpr int kLeastPixels = 300;  // the margins take up to 220
  require(options.columns > 0, "Figure: columns is {}, but must be positive", options.columns);
  require(std::min(options.panel_width, options.panel_height) >= kLeastPixels,
          "Figure: a panel is {} x {} pixels, but must be at least {} each way", options.panel_width,
          options.panel_height, kLeastPixels);
}

Panel& Figure::panel(std::string title, std::string x_label, std::string y_label) {
  return panels_.emplace_back(std::move(title), std::move(x_label), std::move(y_label));
}

void Figure::save(const std::filesystem::path& path) const {
  require(!panels_.empty(), "Figure::save: there are no panels to write to {}", path.string());
  if (std::getenv("CREDENCE_NO_PLOTS") != nullptr) return;  // for timing beside peers that draw none
  const auto count = static_cast<int>(panels_.size());
  const int columns = std::min(options_.columns, count);
  const int rows = (count + columns - 1) / columns;
  Canvas canvas(columns * options_.panel_width, rows * options_.panel_height);
  for (int index = 0; index < count; ++index) {
    const int left = (index % columns) * options_.panel_width;
    const int bottom = (rows - 1 - index / columns) * options_.panel_height;
    canvas.draw(panels_[index].drawing(), {.left = static_cast<double>(left),
                                           .bottom = static_cast<double>(bottom),
                                           .width = static_cast<double>(options_.panel_width),
                                           .height = static_cast<double>(options_.panel_height)});
  }
  canvas.save(path);
}

}  // namespace credence::examples
