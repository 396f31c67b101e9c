#include "support/panel.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>

#include <array>
#include <cmath>
#include <limits>

namespace credence::examples {
namespace {

constexpr std::array<Color, 10> kLabelColors{kBlue,    kOrange,  kGreen, kRed,     kPurple,
                                             0x8c564b, 0xe377c2, kGrey,  0xbcbd22, 0x17becf};

Tensor on_host(const Tensor& values) { return values.detach().to(at::kCPU, at::kDouble); }

Tensor coordinates(std::string_view operation, std::string_view name, const Tensor& values, const Tensor& x) {
  require(values.dim() == 1 || (values.dim() == 2 && values.size(1) == 1),
          "{}: {} has shape {}, but must be [n] or [n, 1]", operation, name, values.sizes().vec());
  require(values.numel() == x.numel(), "{}: {} has {} values, but x has {}", operation, name, values.numel(),
          x.numel());
  require(values.isfinite().all().item<bool>(), "{}: {} has NaN or infinity, but must be finite", operation, name);
  return on_host(values).flatten();
}

std::vector<double> to_vector(const Tensor& values) {
  const auto dense = values.contiguous();
  return {dense.const_data_ptr<double>(), dense.const_data_ptr<double>() + dense.numel()};
}

Range checked_range(std::string_view name, Range range) {
  require(std::isfinite(range.high - range.low) && range.low < range.high,
          "{} is [{}, {}], but must be finite and increasing", name, range.low, range.high);
  return range;
}

Panel::Raster make_raster(std::string_view operation, const Tensor& values, Range x, Range y, bool is_picture) {
  const auto finite = values.isfinite();
  require(finite.any().item<bool>(), "{}: there is no finite value to draw", operation);
  const auto shown = values.masked_select(finite);
  Range scale{.low = shown.min().item<double>(), .high = shown.max().item<double>()};
  if (scale.low == scale.high) scale.high += 1 + std::abs(scale.high);
  return {.values = at::where(finite, values, std::numeric_limits<double>::lowest()).t().contiguous(),
          .x = x,
          .y = y,
          .scale = scale,
          .is_picture = is_picture};
}

}  // namespace

Range range_with_margin(const Tensor& values) {
  const auto low = values.min().item<double>();
  const auto high = values.max().item<double>();
  const double margin = high > low ? 0.1 * (high - low) : 1;
  return {low - margin, high + margin};
}

Panel::Panel(std::string title, std::string x_label, std::string y_label) {
  drawing_.title = std::move(title);
  drawing_.x_label = std::move(x_label);
  drawing_.y_label = std::move(y_label);
}

Panel& Panel::add(Mark::Kind kind, const Tensor& x, const Tensor& y, const Style& style) {
  require(style.alpha >= 0 && style.alpha <= 1, "Style: alpha is {}, but must be from 0 to 1", style.alpha);
  require(style.size > 0, "Style: size is {}, but must be positive", style.size);
  drawing_.marks.push_back({.kind = kind, .x = to_vector(x), .y = to_vector(y), .style = style});
  return *this;
}

Panel& Panel::line(const Tensor& x, const Tensor& y, const Style& style) {
  return add(Mark::Kind::kLine, coordinates("line", "x", x, x), coordinates("line", "y", y, x), style);
}

Panel& Panel::scatter(const Tensor& x, const Tensor& y, const Style& style) {
  return add(Mark::Kind::kPoints, coordinates("scatter", "x", x, x), coordinates("scatter", "y", y, x), style);
}

Panel& Panel::scatter_by_label(const Tensor& x, const Tensor& y, const Tensor& labels, const Style& style) {
  const auto xs = coordinates("scatter_by_label", "x", x, x);
  const auto ys = coordinates("scatter_by_label", "y", y, x);
  const auto groups = coordinates("scatter_by_label", "labels", labels, x);
  require(groups.equal(groups.round()), "scatter_by_label: labels has fractions, but must hold whole numbers");
  const auto distinct = to_vector(std::get<0>(at::unique_consecutive(std::get<0>(groups.sort()))));
  for (size_t index = 0; index < distinct.size(); ++index) {
    const auto members = groups == distinct[index];
    auto group_style = style;
    group_style.color = kLabelColors[index % kLabelColors.size()];
    group_style.label = distinct.size() <= kLabelColors.size() ? fmt::format("{}", distinct[index]) : "";
    add(Mark::Kind::kPoints, xs.masked_select(members), ys.masked_select(members), group_style);
  }
  return *this;
}

Panel& Panel::band(const Tensor& x, const Tensor& lower, const Tensor& upper, const Style& style) {
  const auto [sorted, order] = coordinates("band", "x", x, x).sort();
  const auto below = coordinates("band", "lower", lower, x).take(order);
  const auto above = coordinates("band", "upper", upper, x).take(order);
  return add(Mark::Kind::kPolygon, at::cat({sorted, sorted.flip(0)}), at::cat({below, above.flip(0)}), style);
}

Panel& Panel::error_bars(const Tensor& x, const Tensor& lower, const Tensor& upper, const Style& style) {
  const auto xs = coordinates("error_bars", "x", x, x);
  const auto below = coordinates("error_bars", "lower", lower, x);
  const auto above = coordinates("error_bars", "upper", upper, x);
  return add(Mark::Kind::kSegments, at::stack({xs, xs}, 1), at::stack({below, above}, 1), style);
}

Panel& Panel::heatmap(const Tensor& values, Range x, Range y) {
  require(values.dim() == 2, "heatmap: values has shape {}, but must be [y, x]", values.sizes().vec());
  drawing_.raster = make_raster("heatmap", on_host(values), checked_range("heatmap: x", x),
                                checked_range("heatmap: y", y), /*is_picture=*/false);
  return *this;
}

Panel& Panel::images(const Tensor& pictures, std::optional<int64_t> columns) {
  require(pictures.dim() == 3 && pictures.numel() > 0,
          "images: pictures has shape {}, but must be [n, height, width] and not empty", pictures.sizes().vec());
  const auto count = pictures.size(0);
  const auto across = columns.value_or(static_cast<int64_t>(std::ceil(std::sqrt(count))));
  require(across > 0, "images: columns is {}, but must be positive", across);
  const auto down = (count + across - 1) / across;
  // Blank cells part the pictures and fill up the last row.
  const auto tiles = at::constant_pad_nd(on_host(pictures), {1, 1, 1, 1, 0, down * across - count}, NAN);
  const auto sheet = tiles.unflatten(0, {down, across}).transpose(1, 2).reshape({down * tiles.size(1), -1}).flip(0);
  drawing_.raster = make_raster("images", sheet, {.high = static_cast<double>(sheet.size(1))},
                                {.high = static_cast<double>(sheet.size(0))}, /*is_picture=*/true);
  return equal_aspect();
}

Panel& Panel::x_limits(double low, double high) {
  drawing_.x_limits = checked_range("x_limits", {.low = low, .high = high});
  return *this;
}

Panel& Panel::y_limits(double low, double high) {
  drawing_.y_limits = checked_range("y_limits", {.low = low, .high = high});
  return *this;
}

Panel& Panel::equal_aspect() {
  drawing_.equal_aspect = true;
  return *this;
}

}  // namespace credence::examples
