#include <credence/distributions/inverse_gaussian.h>
#include <credence/math/fixed_rules.h>

namespace credence::dist {

Tensor InverseGaussian::entropy() const {
  // exp(s) E1(s) is the mean of 1 / (s + T) for an exponential T, integrated here over log T.
  const auto [log_t, step] = math::even_rule(-60, 4, 257, options());
  const Tensor t = log_t.exp();
  const Tensor s = 2 * concentration() / loc();
  const Tensor scaled_e1 = (step * (log_t - t).exp() / (s.unsqueeze(-1) + t)).sum(-1);
  return (math::kLogTwoPi + 1 + 3 * loc().log() - concentration().log()) / 2 - 1.5 * scaled_e1;
}

Tensor InverseGaussian::log_tail(const Tensor& x, bool upper) const {
  // The cdf is Phi(a) + exp(2 concentration / loc) Phi(-b). Both terms have the factor exp(-a^2 / 2), which comes out.
  const Tensor left = x < loc();
  const Tensor factor = (concentration() / 2).sqrt() / x.sqrt();
  const Tensor near = factor * at::where(left, loc() - x, x - loc()) / loc();  // |a| / sqrt(2)
  const Tensor far = at::special_erfcx(factor * (x / loc() + 1));
  const Tensor sum = at::special_erfcx(near) + at::where(left, far, -far);
  return math::tail_from(above_zero(sum / 2).log() - near * near, left, upper);
}

// Michael, Schucany and Haas (1976).
Tensor InverseGaussian::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor mean = loc().detach();
  const Tensor w = normal_noise(like(shape), generator).square() * (mean / (2 * concentration().detach()));
  const Tensor root = 1 + w + w.sqrt() * (w + 2).sqrt();
  Tensor x = mean * at::where(uniform_noise(like(shape), generator) * (1 + root) < 1, root, root.reciprocal());
  if (!at::GradMode::is_enabled() || !requires_grad()) return x;
  // The choice of root jumps, so the gradient is the implicit one, -d cdf / density. The term taken off is zero.
  const Tensor log_cdf = log_tail(x, false);
  return x - (log_cdf - log_cdf.detach()) * (log_cdf - inner_log_density(x)).detach().exp();
}

}  // namespace credence::dist
