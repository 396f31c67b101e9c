#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/flows/spline.h>

#include "flows/spline_formula.h"

namespace credence::flows {
namespace {

/// Masks [..., K] of zeros and ones. Products with them replace a search and gathers, which do not vectorise.
struct BinMasks {
  Tensor before;
  Tensor own;
};

BinMasks find_bin(const Tensor& sizes, const Tensor& offset) {
  const at::NoGradGuard no_grad;
  const int64_t bins = sizes.sizes().back();
  const Tensor ones = at::ones({bins, bins}, sizes.options());
  const Tensor identity = at::eye(bins, sizes.options());
  // The last bin's end is moved far out, so that no point passes it, whatever the rounding.
  const Tensor ends = sizes.matmul(ones.triu() + 3 * identity[bins - 1]);
  const Tensor before = (offset.unsqueeze(-1) >= ends).type_as(sizes);
  const Tensor difference = ones.triu(1) - ones.triu(2) - identity;  // own[k] = before[k - 1] - before[k]
  return {before, before.matmul(difference) + identity[0]};
}

/// Where in its bin, from 0 to 1, the spline has risen by the share r. With t = position / (1 - position),
/// s (1 - r) t^2 + m t - s r = 0.
Tensor position_at(const Tensor& r, const Tensor& s, const Tensor& left, const Tensor& right) {
  const Tensor m = left * (1 - r) - right * r;
  const Tensor product = 4 * s * s * r * (1 - r);
  const Tensor is_positive = m >= 0;
  const Tensor sum = (m * m + product).clamp_min(0).sqrt() + at::where(is_positive, m, -m);
  const Tensor rise = 2 * s * r;
  return rise / (rise + at::where(is_positive, sum, product / sum));  // m + root, without cancellation
}

}  // namespace

Mapped evaluate(const Spline& spline, const Tensor& point, bool invert) {
  const int64_t knots = spline.raw_slopes.sizes().back();
  // A point outside is treated as the lower end, where the slope is 1.
  const Tensor is_outside = (point < spline.low).logical_or(point > spline.high);
  const Tensor offset = at::where(is_outside, 0, point - spline.low);
  const auto [before, own] = find_bin(invert ? spline.heights : spline.widths, offset);

  const Tensor x0 = (spline.widths * before).sum(-1);
  const Tensor y0 = (spline.heights * before).sum(-1);
  const Tensor width = (spline.widths * own).sum(-1);
  const Tensor height = (spline.heights * own).sum(-1);
  const Tensor left = spline.to_slope((spline.raw_slopes * own.narrow(-1, 1, knots)).sum(-1));
  const Tensor right = spline.to_slope((spline.raw_slopes * own.narrow(-1, 0, knots)).sum(-1));

  const Tensor s = height / width;
  const Tensor p = invert ? position_at((offset - y0) / height, s, left, right) : (offset - x0) / width;
  const Tensor q = 1 - p;
  const Tensor rising = s * p + left * q;
  const Tensor falling = s * q + right * p;
  const Tensor inverse_total = (p * rising + q * falling).reciprocal();
  const Tensor ratio = s * inverse_total;
  const Tensor log_slope = (ratio * ratio * (q * rising + p * falling)).log();
  const Tensor value = invert ? x0 + width * p : y0 + height * p * rising * inverse_total;
  return {at::where(is_outside, point, value + spline.low), at::where(is_outside, 0, invert ? -log_slope : log_slope)};
}

}  // namespace credence::flows

namespace credence::bijectors {

RationalQuadraticSpline::RationalQuadraticSpline(const Tensor& bin_widths, const Tensor& bin_heights,
                                                 const Tensor& knot_slopes, const Operand& range_min, Validate validate)
    : parameters_(unify("RationalQuadraticSpline", {bin_widths, bin_heights, knot_slopes, range_min})) {
  const auto last = [](const Tensor& t) { return t.dim() > 0 ? t.sizes().back() : -1; };
  std::optional<Shape> batch = parameters_[3].sizes().vec();
  for (const Tensor& t : {bin_widths, bin_heights, knot_slopes}) {
    if (batch && t.dim() > 0) batch = broadcast_shapes(*batch, t.sizes().slice(0, t.dim() - 1));
  }
  const int64_t bins = last(bin_widths);
  require(batch && bins > 0 && last(bin_heights) == bins && last(knot_slopes) == bins - 1,
          "RationalQuadraticSpline: bin_widths, bin_heights, knot_slopes and range_min have shapes {}, {}, {} and {}; "
          "they must be [..., K], [..., K], [..., K - 1] and [...], and broadcast",
          bin_widths.sizes(), bin_heights.sizes(), knot_slopes.sizes(), parameters_[3].sizes());
  if (validate == Validate::kNo) return;
  require_positive(name(), "bin_widths", parameters_[0]);
  require_positive(name(), "bin_heights", parameters_[1]);
  require_positive(name(), "knot_slopes", parameters_[2]);
  require_finite(name(), "range_min", parameters_[3]);
  const Tensor width = parameters_[0].detach().sum(-1);
  const Tensor height = parameters_[1].detach().sum(-1);
  require_all((height - width).abs() <= 1e-5 * width, name(), "the sum of bin_heights", height,
              "it must equal the sum of bin_widths");
}

Mapped RationalQuadraticSpline::apply(const Tensor& point, bool invert) const {
  const auto& p = parameters_;
  const Tensor high = p[3] + p[invert ? 1 : 0].sum(-1);
  return flows::evaluate({p[0], p[1], p[2].log(), [](const Tensor& t) { return t.exp(); }, p[3], high}, point, invert);
}

}  // namespace credence::bijectors
