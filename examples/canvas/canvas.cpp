#include "support/canvas.h"

#include <credence/core/error.h>
#include <plplot/plplot.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

namespace credence::examples {
namespace {

using Mark = Panel::Mark;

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

constexpr std::array<Color, 9> kViridis{0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c,
                                        0x28ae80, 0x5ec962, 0xaddc30, 0xfde725};
constexpr std::array<Color, 2> kGreys{0xffffff, 0x000000};

// In pixels.
constexpr double kLeftMargin = 96, kRightMargin = 24, kBottomMargin = 72, kTopMargin = 52;
constexpr double kColorBarMargin = 96, kPointRadius = 3.5, kLineWidth = 2, kTextHeight = 13;
constexpr double kLegendRow = 23, kLegendKey = 36, kLetterWidth = 10.5, kGap = 6;

int channel(Color color, unsigned shift) { return static_cast<int>((color >> shift) & 0xffU); }

void set_pen(Color color, double alpha = 1, double width = 1) {
  plscol0a(1, channel(color, 16), channel(color, 8), channel(color, 0), alpha);
  plcol0(1);
  plwidth(width);
}

void set_color_map(std::span<const Color> colors) {
  std::vector<double> position, red, green, blue;
  for (const auto color : colors) {
    position.push_back(static_cast<double>(position.size()) / static_cast<double>(colors.size() - 1));
    red.push_back(channel(color, 16) / 255.0);
    green.push_back(channel(color, 8) / 255.0);
    blue.push_back(channel(color, 0) / 255.0);
  }
  plscmap1n(256);
  plscmap1l(/*itype=*/1, static_cast<int>(colors.size()), position.data(), red.data(), green.data(), blue.data(),
            nullptr);
}

// '#' starts PLplot's escape sequences.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) result.append(c == '#' ? 2 : 1, c);
  return result;
}

void write_beside(const char* side, double distance, const std::string& text, double scale = 1) {
  plschr(0, scale);
  if (!text.empty()) plmtex(side, distance / scale, 0.5, 0.5, escaped(text).c_str());
  plschr(0, 1);
}

double length(Range range) { return range.high - range.low; }

Range fitted_limits(const std::vector<Mark>& marks, std::vector<double> Mark::* axis) {
  Range range{.low = std::numeric_limits<double>::max(), .high = std::numeric_limits<double>::lowest()};
  for (const auto& mark : marks) {
    for (const double value : mark.*axis) range = {std::min(range.low, value), std::max(range.high, value)};
  }
  if (range.low > range.high) return {};
  const double room = length(range) > 0 ? 0.05 * length(range) : 0.5 + 0.05 * std::abs(range.low);
  return {.low = range.low - room, .high = range.high + room};
}

// The largest centred part of `box` with the given ratio of width to height.
Box with_aspect(Box box, double aspect) {
  const double width = std::min(box.width, box.height * aspect);
  const double height = width / aspect;
  return {box.left + (box.width - width) / 2, box.bottom + (box.height - height) / 2, width, height};
}

// `values` is [across, up] in row-major order.
void draw_cells(const double* values, int64_t across, int64_t up, Range x, Range y, Range scale) {
  std::vector<const double*> columns(across);
  for (int64_t index = 0; index < across; ++index) columns[index] = values + index * up;
  // Left to itself, PLplot stretches the image by one cell.
  Box first{x.low, y.low, length(x) / static_cast<double>(across), length(y) / static_cast<double>(up)};
  const auto place = [](double column, double row, double* world_x, double* world_y, void* data) {
    const auto& cell = *static_cast<const Box*>(data);
    *world_x = cell.left + column * cell.width;
    *world_y = cell.bottom + row * cell.height;
  };
  plimagefr(columns.data(), static_cast<int>(across), static_cast<int>(up), x.low, x.high, y.low, y.high, scale.low,
            scale.high, scale.low, scale.high, place, &first);
}

void draw_disc(double x, double y, double x_radius, double y_radius) {
  constexpr int kCorners = 16;
  std::array<double, kCorners> xs{}, ys{};
  for (int corner = 0; corner < kCorners; ++corner) {
    const double angle = 2 * std::numbers::pi * corner / kCorners;
    xs[corner] = x + x_radius * std::cos(angle);
    ys[corner] = y + y_radius * std::sin(angle);
  }
  plfill(kCorners, xs.data(), ys.data());
}

void draw_mark(const Mark& mark, double x_per_pixel, double y_per_pixel) {
  constexpr int kStroke = 32;  // segments: the time to draw a jagged line grows faster than its length
  const auto& [kind, x, y, style] = mark;
  const auto count = static_cast<int>(x.size());
  const double radius = kPointRadius * style.size;
  set_pen(style.color, style.alpha, kLineWidth * style.size);
  switch (kind) {
    case Mark::Kind::kLine:
      for (int i = 0; i + 1 < count; i += kStroke) plline(std::min(kStroke + 1, count - i), &x[i], &y[i]);
      break;
    case Mark::Kind::kPoints:
      for (int i = 0; i < count; ++i) draw_disc(x[i], y[i], radius * x_per_pixel, radius * y_per_pixel);
      break;
    case Mark::Kind::kPolygon:
      if (count > 2) plfill(count, x.data(), y.data());
      break;
    case Mark::Kind::kSegments:
      for (int i = 0; i < count; i += 2) pljoin(x[i], y[i], x[i + 1], y[i + 1]);
      break;
  }
}

struct Legend {
  std::vector<const Mark*> entries;
  double width = 0, height = 0;
};

Legend legend_of(const std::vector<Mark>& marks) {
  Legend legend;
  for (const auto& mark : marks) {
    if (mark.style.label.empty()) continue;
    legend.entries.push_back(&mark);
    legend.width = std::max(legend.width, kLegendKey + kLetterWidth * static_cast<double>(mark.style.label.size() + 1));
    legend.height += kLegendRow;
  }
  return legend;
}

// The corner of `box` in which the legend hides the fewest points.
Box emptiest_corner(const Legend& legend, const std::vector<Mark>& marks, Box box, Range x, Range y) {
  const double width = std::min(legend.width, box.width - 2 * kGap);
  const double height = std::min(legend.height, box.height - 2 * kGap);
  const auto hidden = [&](Box corner) {
    int64_t count = 0;
    for (const auto& mark : marks) {
      for (size_t i = 0; i < mark.x.size(); ++i) {
        const double across = box.left + box.width * (mark.x[i] - x.low) / length(x) - corner.left;
        const double up = box.bottom + box.height * (mark.y[i] - y.low) / length(y) - corner.bottom;
        if (across >= 0 && across <= width && up >= 0 && up <= height) ++count;
      }
    }
    return count;
  };
  std::vector<Box> corners;
  for (const double bottom : {box.bottom + box.height - height - kGap, box.bottom + kGap}) {
    for (const double left : {box.left + box.width - width - kGap, box.left + kGap}) {
      corners.push_back({left, bottom, width, height});
    }
  }
  return std::ranges::min(corners, {}, hidden);
}

// In a window whose unit is the pixel.
void draw_legend(const Legend& legend) {
  const auto fill = [](double left, double right, double bottom, double top) {
    plfill(4, std::array{left, right, right, left}.data(), std::array{bottom, bottom, top, top}.data());
  };
  set_pen(0xffffff, 0.8);
  fill(0, legend.width, 0, legend.height);
  double y = legend.height - kLegendRow / 2;
  for (const auto* entry : legend.entries) {
    const double middle = kLegendKey / 2;
    set_pen(entry->style.color, entry->style.alpha);
    if (entry->kind == Mark::Kind::kPoints) {
      draw_disc(middle, y, 5, 5);
    } else {
      const double half = entry->kind == Mark::Kind::kPolygon ? 7 : 1;
      fill(middle - 11, middle + 11, y - half, y + half);
    }
    set_pen(kBlack);
    plptex(kLegendKey, y, 1, 0, 0, escaped(entry->style.label).c_str());
    y -= kLegendRow;
  }
}

Canvas::Canvas(int width, int height) : width_(width), height_(height), pixels_(size_t{3} * width * height, 255) {
  plsdev("memcairo");
  plsmem(width, height, pixels_.data());
  plscolbg(255, 255, 255);
  plinit();
  pladv(0);
  // PLplot scales text and ticks with the page, and measures them in millimetres.
  double left = 0, right = 0, bottom = 0, top = 0;
  plgspa(&left, &right, &bottom, &top);
  const double millimetres_per_pixel = (right - left) / width;
  plschr(kTextHeight * millimetres_per_pixel, 1);
  plsmaj(5 * millimetres_per_pixel, 1);
  plsxax(6, 0);
  plsyax(6, 0);
}

Canvas::~Canvas() { plend(); }

// PLplot's own PNG driver compresses so hard that it takes longer than many an example's inference.
void Canvas::save(const std::filesystem::path& path) {
  pleop();
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(width_);
  image.height = static_cast<png_uint_32>(height_);
  image.format = PNG_FORMAT_RGB;
  image.flags = PNG_IMAGE_FLAG_FAST;
  const bool is_written = png_image_write_to_file(&image, path.c_str(), 0, pixels_.data(), 0, nullptr) != 0;
  require(is_written, "cannot write {}: {}", path.string(), std::string_view(image.message));
}

void Canvas::look_at(Box box, Range x, Range y) const {
  plvpor(box.left / width_, (box.left + box.width) / width_, box.bottom / height_, (box.bottom + box.height) / height_);
  plwind(x.low, x.high, y.low, y.high);
}

void Canvas::draw(const Panel::Drawing& drawing, Box cell) const {
  const auto& raster = drawing.raster;
  const bool has_axes = !raster || !raster->is_picture;
  const bool has_color_bar = raster && has_axes;
  const auto x = drawing.x_limits.value_or(raster ? raster->x : fitted_limits(drawing.marks, &Mark::x));
  const auto y = drawing.y_limits.value_or(raster ? raster->y : fitted_limits(drawing.marks, &Mark::y));
  const double left = has_axes ? kLeftMargin : 2 * kRightMargin;
  const auto legend = legend_of(drawing.marks);
  const bool legend_outside = !raster && legend.entries.size() > 4 && legend.width < cell.width / 3;
  const double right = has_color_bar ? kColorBarMargin : kRightMargin + (legend_outside ? legend.width : 0);
  Box box{cell.left + left, cell.bottom + kBottomMargin, cell.width - left - right,
          cell.height - kBottomMargin - kTopMargin};
  if (drawing.equal_aspect) box = with_aspect(box, length(x) / length(y));
  look_at(box, x, y);

  if (raster) {
    set_color_map(raster->is_picture ? std::span<const Color>(kGreys) : kViridis);
    const auto& values = raster->values;
    draw_cells(values.const_data_ptr<double>(), values.size(0), values.size(1), raster->x, raster->y, raster->scale);
  } else {
    set_pen(0xebebeb);
    plbox("g", 0, 0, "g", 0, 0);
  }
  for (const auto& mark : drawing.marks) draw_mark(mark, length(x) / box.width, length(y) / box.height);

  set_pen(kBlack);
  if (has_axes) plbox("bint", 0, 0, "bintv", 0, 0);
  write_beside("t", 1.8, drawing.title, 1.15);
  write_beside("b", has_axes ? 3.8 : 1.5, drawing.x_label);
  write_beside("l", has_axes ? 5.8 : 1.5, drawing.y_label);
  if (!legend.entries.empty()) {
    auto place = emptiest_corner(legend, drawing.marks, box, x, y);
    if (legend_outside) {
      place.left = box.left + box.width + kGap;
      place.bottom = box.bottom + box.height - place.height;
    }
    look_at(place, {.high = legend.width}, {.high = legend.height});
    draw_legend(legend);
  }
  if (has_color_bar) draw_color_bar(raster->scale, {box.left + box.width + 14, box.bottom, 16, box.height});
}

void Canvas::draw_color_bar(Range scale, Box box) const {
  constexpr int kSteps = 256;
  std::array<double, kSteps> ramp{};
  for (int step = 0; step < kSteps; ++step) ramp[step] = scale.low + length(scale) * (step + 0.5) / kSteps;
  look_at(box, {}, scale);
  draw_cells(ramp.data(), 1, kSteps, {}, scale, scale);
  set_pen(kBlack);
  plbox("", 0, 0, "cimtv", 0, 0);
}

}  // namespace
}  // namespace credence::examples

void credence_draw_figure(const std::deque<credence::examples::Panel>& panels,
                          const credence::examples::FigureOptions& options, const std::filesystem::path& path) {
  const auto count = static_cast<int>(panels.size());
  const int columns = std::min(options.columns, count);
  const int rows = (count + columns - 1) / columns;
  credence::examples::Canvas canvas(columns * options.panel_width, rows * options.panel_height);
  for (int index = 0; index < count; ++index) {
    const int left = (index % columns) * options.panel_width;
    const int bottom = (rows - 1 - index / columns) * options.panel_height;
    canvas.draw(panels[index].drawing(), {.left = static_cast<double>(left),
                                          .bottom = static_cast<double>(bottom),
                                          .width = static_cast<double>(options.panel_width),
                                          .height = static_cast<double>(options.panel_height)});
  }
  canvas.save(path);
}
