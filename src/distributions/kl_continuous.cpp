#include <credence/distributions/all_continuous.h>
#include <credence/distributions/kl.h>
#include <credence/replay/primitives.h>

#include "distributions/widening.h"

namespace credence::dist {
namespace {
namespace continuous_kl {

// KL(q || p) = -H(q) - E log p(X). Each p needs only a few expectations under q, so those are written once for each q.

/// E log X.
Tensor mean_log(const GammaFamily& q) { return q.concentration().digamma() - q.rate().log(); }
Tensor mean_log(const Exponential& q) { return -std::numbers::egamma - q.rate().log(); }
Tensor mean_log(const Pareto& q) { return q.scale().log() + q.concentration().reciprocal(); }
Tensor mean_log_of_share(const Tensor& a, const Tensor& b) { return a.digamma() - (a + b).digamma(); }
Tensor mean_log(const Beta& q) { return mean_log_of_share(q.concentration1(), q.concentration0()); }
Tensor mean_log_between(const Tensor& low, const Tensor& high) {
  // Below zero the divergence is infinite anyway.
  const auto x_log_x = [](const Tensor& x) { return x * at::where(x > 0, x, 1).log(); };
  return (x_log_x(high) - x_log_x(low)) / (high - low) - 1;
}
Tensor mean_log(const Uniform& q) { return mean_log_between(q.low(), q.high()); }

/// E log(1 - X).
Tensor mean_log1m(const Beta& q) { return mean_log_of_share(q.concentration0(), q.concentration1()); }
Tensor mean_log1m(const Uniform& q) { return mean_log_between(1 - q.high(), 1 - q.low()); }

/// log E exp(-t X), for t > 0.
Tensor log_transform(const GammaFamily& q, const Tensor& t) { return -q.concentration() * (t / q.rate()).log1p(); }
Tensor log_transform(const Exponential& q, const Tensor& t) { return -(t / q.rate()).log1p(); }
Tensor log_transform(const Gumbel& q, const Tensor& t) { return (1 + t * q.scale()).lgamma() - t * q.loc(); }
Tensor log_transform(const Normal& q, const Tensor& t) { return (t * q.scale()).square() / 2 - t * q.loc(); }
Tensor log_transform(const Uniform& q, const Tensor& t) {
  return math::log_exprel(t * (q.low() - q.high())) - t * q.low();
}

/// E |X - point|.
Tensor mean_distance(const Laplace& q, const Tensor& point) {
  const Tensor gap = (q.loc() - point).abs();
  return gap + q.scale() * (-gap / q.scale()).exp();
}
Tensor mean_distance(const Normal& q, const Tensor& point) {
  const Tensor z = (q.loc() - point) / (q.scale() * std::numbers::sqrt2);
  return q.scale() * std::numbers::sqrt2 * (z * z.erf() + (-z * z).exp() * std::numbers::inv_sqrtpi);
}

/// -E log p(X), where the support of p holds that of q.
Tensor cross_entropy(const Family& /*q*/, const Uniform& p) { return p.entropy(); }
Tensor cross_entropy(const Family& q, const Exponential& p) { return p.rate() * q.mean() - p.rate().log(); }
Tensor cross_entropy(const Family& q, const ContinuousBernoulli& p) {
  return math::log_exprel(p.logits()) - p.logits() * q.mean();
}
Tensor cross_entropy(const Family& q, const Normal& p) {
  return (q.variance() + (q.mean() - p.loc()).square()) / (2 * p.scale().square()) + p.entropy() - 0.5;
}
Tensor cross_entropy(const HalfNormal& q, const HalfNormal& p) {
  return (q.scale() / p.scale()).square() / 2 + p.entropy() - 0.5;
}
Tensor cross_entropy(const auto& q, const GammaFamily& p) {
  const Tensor a = p.concentration();
  return p.rate() * q.mean() - (a - 1) * mean_log(q) + a.lgamma() - a * p.rate().log();
}
Tensor cross_entropy(const auto& q, const Beta& p) {
  const Tensor& a = p.concentration1();
  const Tensor& b = p.concentration0();
  return math::log_beta(a, b) - (a - 1) * mean_log(q) - (b - 1) * mean_log1m(q);
}
Tensor cross_entropy(const auto& q, const Pareto& p) {
  return (p.concentration() + 1) * (mean_log(q) - p.scale().log()) - (p.concentration() / p.scale()).log();
}
Tensor cross_entropy(const auto& q, const Gumbel& p) {
  const Tensor t = p.scale().reciprocal();
  return p.scale().log() + t * (q.mean() - p.loc()) + (log_transform(q, t) + t * p.loc()).exp();
}
Tensor cross_entropy(const auto& q, const Laplace& p) {
  return (2 * p.scale()).log() + mean_distance(q, p.loc()) / p.scale();
}

/// `kl`, or infinity where q has mass outside the support of p.
Tensor where_covered(const Family& q, const Family& p, Tensor kl) {
  const Support outer = p.support();
  if (!outer.low.defined()) return kl;
  const Support inner = q.support();
  kl = at::where(inner.low >= outer.low, kl, kInfinity);
  return outer.high.defined() ? at::where(inner.high <= outer.high, kl, kInfinity) : kl;
}

template <class Q, class P>
Tensor finite_kl(const Q& q, const P& p) {
  if (const auto wide = kl_if_widened(q, p)) return *wide;
  return where_covered(q, p, cross_entropy(q, p) - q.entropy());
}

template <class Q, class... Ps>
void register_finite() {
  (register_kl<Q, Ps>(finite_kl<Q, Ps>), ...);
}

std::optional<Tensor> always_infinite(const Family& q, const Family& p) {
  std::vector<Tensor> all = q.parameters();
  all.insert(all.end(), p.parameters().begin(), p.parameters().end());
  // The sum has the joint shape and dtype.
  Tensor sum = all.front().detach();
  for (const Tensor& parameter : all) sum = sum + parameter.detach();
  return at::full_like(sum, kInfinity);
}

/// For pairs in which q has mass outside the support of p, whatever their parameters.
template <class Q, class... Ps>
void register_infinite() {
  (register_kl(typeid(Q), typeid(Ps), always_infinite), ...);
}

/// A bijector applied to both sides leaves the divergence as it is.
template <class F, class ToBase>
void register_through(ToBase to_base) {
  register_kl<F, F>([to_base](const F& q, const F& p) { return closed_form_kl(to_base(q), to_base(p)); });
}

Tensor cauchy_kl(const LocationScaleFamily& q, const LocationScaleFamily& p) {
  return (((q.scale() - p.scale()).square() + (q.loc() - p.loc()).square()) / (4 * q.scale() * p.scale())).log1p();
}

std::optional<Tensor> half_cauchy_kl(const HalfCauchy& q, const HalfCauchy& p) {
  if (!replay::holds(q.loc() <= p.loc())) return std::nullopt;
  // Moving either loc leaves the cases that have a formula, so a caller who wants that gradient gets Monte Carlo.
  if (at::GradMode::is_enabled() && (q.loc().requires_grad() || p.loc().requires_grad())) return std::nullopt;
  return where_covered(q, p, cauchy_kl(q, p));
}

template <class Q>
void register_on_half_line() {
  register_finite<Q, Exponential, Gamma, Chi2, Gumbel, Normal>();
  register_infinite<Q, Beta, ContinuousBernoulli, Pareto, Uniform>();
}

template <class Q>
void register_on_whole_line() {
  register_infinite<Q, Beta, ContinuousBernoulli, Exponential, Gamma, Chi2, Pareto, Uniform>();
}

[[maybe_unused]] const bool kRegistered = [] {
  register_on_half_line<Exponential>();
  register_on_half_line<Gamma>();
  register_on_half_line<Chi2>();
  register_on_whole_line<Gumbel>();
  register_on_whole_line<Laplace>();
  register_on_whole_line<Normal>();
  register_finite<Gumbel, Gumbel, Normal>();
  register_finite<Laplace, Laplace, Normal>();
  register_finite<Normal, Gumbel, Laplace>();
  register_finite<Beta, Beta, ContinuousBernoulli, Exponential, Gamma, Chi2, Normal, Uniform>();
  register_infinite<Beta, Pareto>();
  register_finite<ContinuousBernoulli, ContinuousBernoulli, Exponential, Normal, Uniform>();
  register_infinite<ContinuousBernoulli, Pareto>();
  register_finite<Pareto, Pareto, Exponential, Gamma, Chi2, Normal>();
  register_infinite<Pareto, Beta, ContinuousBernoulli, Uniform>();
  register_finite<Uniform, Uniform, Beta, ContinuousBernoulli, Exponential, Gamma, Chi2, Gumbel, Normal, Pareto>();
  register_finite<HalfNormal, HalfNormal>();
  register_kl<Cauchy, Cauchy>(cauchy_kl);
  register_kl<HalfCauchy, HalfCauchy>(half_cauchy_kl);

  constexpr Validate kNo = Validate::kNo;
  register_through<LogNormal>([](const LogNormal& d) { return d.normal(); });
  register_through<LogitNormal>([](const LogitNormal& d) { return d.normal(); });
  register_through<Chi>([](const Chi& d) { return Chi2(d.df(), kNo); });
  register_through<ExpGamma>([](const ExpGamma& d) { return Gamma(d.concentration(), d.rate(), kNo); });
  register_through<InverseGamma>([](const InverseGamma& d) { return Gamma(d.concentration(), d.scale(), kNo); });
  register_through<ExpInverseGamma>([](const ExpInverseGamma& d) { return Gamma(d.concentration(), d.scale(), kNo); });
  register_through<SigmoidBeta>([](const SigmoidBeta& d) { return Beta(d.concentration1(), d.concentration0(), kNo); });
  register_through<Weibull>(
      [](const Weibull& d) { return Gumbel(-d.scale().log(), d.concentration().reciprocal(), kNo); });
  return true;
}();

}  // namespace continuous_kl
}  // namespace

}  // namespace credence::dist
