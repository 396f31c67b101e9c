#include <ATen/ATen.h>
#include <credence/math/functions.h>
#include <credence/math/stirling.h>
#include <credence/replay/primitives.h>

#include "math/power_series.h"

namespace credence::math {
namespace {

/// From here on, five terms of Stirling's series are good to rounding.
constexpr double kStirlingStart = 15;

/// plain(n) below that, and otherwise (sign log n + log 2 pi) / 2 + offset + a series in odd powers of 1 / n.
template <class Plain>
Tensor plain_or_stirling(const Tensor& n, const Plain& plain, double sign, double offset,
                         const std::vector<double>& series) {
  const Tensor is_small = n < kStirlingStart;
  const Tensor r = at::where(is_small, kStirlingStart, n).reciprocal();
  return at::where(is_small, plain(at::where(is_small, n, 1)),
                   r * power_series(r * r, series) - (0.5 * sign) * r.log() + ((0.5 * kLogTwoPi) + offset));
}

Tensor log_unless_zero(const Tensor& k) { return at::where(k > 0, k, 1).log(); }

/// log k! - (k log k - k).
Tensor factorial_rest(const Tensor& k) {
  const auto plain = [](const Tensor& n) { return (n + 1).lgamma() - n * (log_unless_zero(n) - 1); };
  return plain_or_stirling(k, plain, 1, 0, {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188});
}

/// log_poisson() for the mean count + gap. Near the count it reads only the gap, which a caller may know more exactly.
Tensor log_poisson_at_gap(const Tensor& count, const Tensor& gap, const Tensor& log_mean) {
  const Tensor k = count.type_as(gap);
  const Tensor is_near = gap.abs() < 0.5 * k;
  const Tensor t = at::where(is_near, gap, 0) / at::where(is_near, k, 1);
  const Tensor far = k * at::where(k > 0, log_mean - log_unless_zero(k), 0) - gap;
  return at::where(is_near, k * (t.log1p() - t), far) - factorial_rest(k);
}

}  // namespace

bool is_modest(const Tensor& n, const Tensor& value) {
  const bool is_wide = n.scalar_type() == at::kDouble && (!value.defined() || value.scalar_type() == at::kDouble);
  return replay::surely_between(n, -HUGE_VAL, is_wide ? 0x1p20 : 0x1p8);
}

Tensor log_poisson(const Tensor& k, const Tensor& mean, const Tensor& log_mean) {
  return is_modest(k) ? k * log_mean - mean - (k + 1).lgamma() : log_poisson_at_gap(k, mean - k, log_mean);
}

// Independent Poisson counts, given their sum.
Tensor log_binomial(const Tensor& j, const Tensor& k, const Tensor& logits) {
  const Tensor total = j + k;
  const Tensor log_total = log_unless_zero(total);
  const Tensor gap = k * logits.sigmoid() - j * at::sigmoid(-logits);
  return log_poisson_at_gap(j, gap, log_total - math::softplus(-logits)) +
         log_poisson_at_gap(k, -gap, log_total - math::softplus(logits)) + factorial_rest(total);
}

Tensor log_multinomial(const Tensor& counts, const Tensor& log_probs) {
  const Tensor total = counts.sum(-1, /*keepdim=*/true);
  const Tensor each = log_poisson_at_gap(counts, total * log_probs.exp() - counts, log_unless_zero(total) + log_probs);
  return each.sum(-1) + factorial_rest(total.squeeze(-1));
}

Tensor log_multisets(const Tensor& a, const Tensor& k) {
  return (a - 1) * (k / a).log1p() + k * (a / k.clamp_min(1)).log1p() + factorial_rest(a + k) - factorial_rest(a) -
         factorial_rest(k);
}

Tensor log_gamma_kernel(const Tensor& a, const Tensor& x, const Tensor& log_x) {
  return is_modest(a, x) ? a * log_x - x - a.lgamma() : log_poisson_at_gap(a, x - a, log_x) + a.log();
}

Tensor log_gamma_entropy(const Tensor& a) {
  const auto plain = [](const Tensor& n) { return n.lgamma() + n * (1 - n.digamma()); };
  return plain_or_stirling(a, plain, -1, 0.5, {1.0 / 6, -1.0 / 90, 1.0 / 210, -1.0 / 210, 5.0 / 594});
}

Tensor log_beta_kernel(const Tensor& a, const Tensor& b, const Tensor& logit) {
  return log_binomial(a, b, logit) + (a.log() - (a / b).log1p());
}

Tensor logit_beta_entropy(const Tensor& a, const Tensor& b) {
  return log_gamma_entropy(a) + log_gamma_entropy(b) - log_gamma_entropy(a + b);
}

}  // namespace credence::math
