#include <ATen/ATen.h>
#include <credence/math/functions.h>
#include <credence/math/special.h>
#include <credence/math/tails.h>

namespace credence::math {
namespace {

/// Below this log x, a cdf that starts as a power of x equals its leading term.
constexpr double kLeadingTerm = -60;
constexpr double kLogHalf = -std::numbers::ln2;

}  // namespace

Tensor finer_tail(const Tensor& own, const Tensor& opposite) {
  return at::where(opposite < kLogHalf, at::log1p(-opposite.clamp_max(kLogHalf).exp()), own);
}

Tensor tail_from(const Tensor& known, const Tensor& is_lower, bool upper) {
  const Tensor wanted = upper ? is_lower.logical_not() : is_lower;
  return at::where(wanted, known, log1m_exp(at::where(wanted, -1, known)));
}

Tensor normal_tail(const Tensor& z, bool upper) { return at::special_log_ndtr(upper ? -z : z); }

Tensor logistic_tail(const Tensor& z, bool upper) { return -math::softplus(upper ? z : -z); }

Tensor half_normal_tail(const Tensor& z, bool upper) {
  const Tensor below = at::erf(z / std::numbers::sqrt2).log();
  const Tensor above = normal_tail(z, true) - kLogHalf;
  return upper ? finer_tail(above, below) : finer_tail(below, above);
}

Tensor half_normal_quantile(const Tensor& below, const Tensor& above) {
  return at::where(below < 0.5, std::numbers::sqrt2 * at::erfinv(below.clamp_max(0.5)), -at::special_ndtri(above / 2));
}

Tensor scaled_normal_tail(const Tensor& z) { return at::special_erfcx(z / -std::numbers::sqrt2).log() + kLogHalf; }

Tensor exponential_tail(const Tensor& x, bool upper) { return upper ? -x : log1m_exp(-x); }

Tensor log_exponential_tail(const Tensor& log_x, bool upper) {
  if (upper) return -log_x.exp();
  // The upper clamp changes no value, and keeps an overflow out of the gradient.
  return at::where(log_x < kLeadingTerm, log_x, log1m_exp(-log_x.clamp(kLeadingTerm, 10).exp()));
}

Tensor gamma_tail(const Tensor& a, const Tensor& x, bool upper) {
  return upper ? log_gamma_q(a, x) : log_gamma_p(a, x);
}

Tensor log_gamma_tail(const Tensor& a, const Tensor& log_x, bool upper) {
  const Tensor leading = a * log_x.clamp_max(kLeadingTerm) - (a + 1).lgamma();
  return at::where(log_x < kLeadingTerm, upper ? log1m_exp(leading) : leading,
                   gamma_tail(a, log_x.clamp_min(kLeadingTerm).exp(), upper));
}

Tensor log_gamma_quantile(const Tensor& a, const Tensor& probability, bool upper) {
  const Tensor leading = ((upper ? at::log1p(-probability) : probability.log()) + (a + 1).lgamma()) / a;
  const Tensor is_leading = leading < kLeadingTerm;
  const Tensor x = upper ? gamma_q_inverse(a, probability) : gamma_p_inverse(a, probability);
  return at::where(is_leading, leading, at::where(is_leading, 1, x).log());
}

Tensor beta_tail(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y, bool upper) {
  return upper ? log_beta_inc(b, a, y, x) : log_beta_inc(a, b, x, y);
}

Tensor logit_beta_tail(const Tensor& a, const Tensor& b, const Tensor& logit, bool upper) {
  if (upper) return logit_beta_tail(b, a, -logit, false);
  const Tensor near = logit.clamp(kLeadingTerm, -kLeadingTerm);
  // Unlike sigmoid's, this x has a gradient that keeps its digits near 1.
  const Tensor middle = log_beta_inc(a, b, logistic_tail(near, false).exp(), at::sigmoid(-near));
  const Tensor log_normalizer = log_beta(a, b);
  const Tensor left = a * logit - a.log() - log_normalizer;
  const Tensor right = log1m_exp(-b * logit.clamp_min(-kLeadingTerm) - b.log() - log_normalizer);
  return at::where(logit < kLeadingTerm, left, at::where(logit > -kLeadingTerm, right, middle));
}

// Folding at zero would lose the slope there, so the centre has its own formula.

Tensor symmetric_tail(const Tensor& z, bool upper, const Tensor& peak, const Formula& beyond) {
  const Tensor centre = z == 0;
  const Tensor folded = tail_from(beyond(at::where(centre, 1, z.abs())) + kLogHalf, z < 0, upper);
  return at::where(centre, (upper ? -2 : 2) * peak * z + kLogHalf, folded);
}

Tensor symmetric_quantile(const Tensor& probability, const Tensor& peak, const Formula& magnitude) {
  const Tensor centre = probability == 0.5;
  const Tensor m = magnitude(at::where(centre, 0.5, 2 * at::minimum(probability, 1 - probability)));
  return at::where(centre, (probability - 0.5) / peak, at::where(probability < 0.5, -m, m));
}

}  // namespace credence::math
