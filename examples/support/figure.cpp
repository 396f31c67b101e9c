#include "support/figure.h"

#include <credence/core/error.h>
#include <dlfcn.h>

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
  void* const module = dlopen(CREDENCE_CANVAS, RTLD_LAZY);
  void* const draw = module == nullptr ? nullptr : dlsym(module, "credence_draw_figure");
  if (draw == nullptr) refuse("cannot draw {}: {}", path.string(), dlerror());
  reinterpret_cast<decltype(&credence_draw_figure)>(draw)(panels_, options_, path);
}

}  // namespace credence::examples
