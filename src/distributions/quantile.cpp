#include <ATen/ATen.h>
#include <credence/distributions/distribution.h>

#include <bit>
#include <limits>

namespace credence {
namespace {

/// Doubles and their bit patterns have the same order, once the negative ones are turned round.
Tensor double_at(const Tensor& rank) { return rank.abs().view(at::kDouble).copysign(rank.to(at::kDouble)); }

}  // namespace

// Bisection over all doubles ends after 64 steps, whatever the scale, and lands exactly on an atom.
Tensor Family::value_at(const Tensor& probability) const {
  constexpr auto kLastRank = std::bit_cast<int64_t>(std::numeric_limits<double>::max());
  const Tensor p = probability.expand(at::infer_size(probability.sizes(), batch_shape()));
  const Support range = support();
  Tensor x;
  {
    const at::NoGradGuard no_grad;
    // Each half is found in its own tail, where the probabilities keep their digits.
    const Tensor is_upper = p > 0.5;
    const bool any_upper = is_upper.any().item<bool>();
    const bool any_lower = !is_upper.all().item<bool>();
    const Tensor target = at::where(is_upper, at::log1p(-p), p.log());
    const double most =
        p.scalar_type() == at::kDouble ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
    const auto point = [&](const Tensor& rank) { return double_at(rank).clamp(-most, most).to(p.dtype()); };
    Tensor low = at::full(p.sizes(), -kLastRank, p.options().dtype(at::kLong));
    Tensor high = -low;
    for (int step = 0; step < 64; ++step) {
      const Tensor middle = at::floor_divide(low, 2) + at::floor_divide(high, 2) + (low & high & 1);
      const Tensor at_middle = point(middle);
      Tensor reached = any_lower ? log_below(at_middle) >= target : is_upper;
      if (any_upper) reached = at::where(is_upper, log_above(at_middle) <= target, reached);
      high = at::where(reached, middle, high);
      low = at::where(reached, low, middle);
    }
    constexpr double kEnd = std::numeric_limits<double>::infinity();
    x = at::where(p == 0, range.low.defined() ? range.low.to(p.options()) : at::full_like(p, -kEnd), point(high));
    x = at::where(p == 1, range.high.defined() ? range.high.to(p.options()) : at::full_like(p, kEnd), x);
  }
  return range.bijector ? with_quantile_gradient(x, p) : x;
}

Tensor Family::with_quantile_gradient(const Tensor& x, const Tensor& probability) const {
  if (!at::GradMode::is_enabled() || !(requires_grad() || probability.requires_grad())) return x;
  // From cdf(x) = p, dx = (dp - d cdf) / density. The term added here is zero, and has that gradient.
  const Tensor gap = probability - probability_below(x);
  const Tensor slope = (-log_density(x)).detach().exp().nan_to_num(0, 0, 0);
  return x + (gap - gap.detach()) * slope;
}

}  // namespace credence
