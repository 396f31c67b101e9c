#include <credence/distributions/von_mises.h>
#include <credence/math/fixed_rules.h>
#include <credence/math/scalar_functions.h>

#include <boost/math/quadrature/gauss.hpp>

namespace credence::dist {
namespace {

// Best and Fisher's (1979) wrapped Cauchy envelope, in half angles, where nothing cancels at any concentration.
double von_mises_angle(math::ScalarRandom& random, const math::Scalars& s) {
  const double concentration = s[0];
  if (!(concentration >= 0 && concentration < kInfinity)) return kNaN;
  const double denominator = 0.5 + std::hypot(0.5, concentration);
  const double plus = 1 + (concentration / denominator);
  const double minus = 1 / (denominator * plus);  // 2 - plus
  for (;;) {
    const double t = std::tan(std::numbers::pi * (random.uniform() - 0.5));
    const double c = (1 + (t * t)) / (plus + (minus * t * t));
    const double u = random.uniform();
    if (u < c * (2 - c) || std::log(c / u) + 1 >= c) return 2 * std::atan(t * std::sqrt(minus / plus));
  }
}

/// d angle / d concentration at a fixed cdf: the score, integrated over the tail beyond the angle, over the density.
double von_mises_slope(const math::Scalars& s) {
  const double concentration = s[0];
  const double spread = s[1];
  const auto versine = [](double t) { return 2 * std::sin(t / 2) * std::sin(t / 2); };
  const double start = versine(s[2]);
  const double end = 2 * std::asin(std::sqrt(std::min(1.0, (start / 2) + (18 / (concentration + 1e-9)))));
  const auto integrand = [&](double t) {
    const double v = versine(t);
    return (spread - v) * std::exp(concentration * (start - v));
  };
  // Past `end` the density has fallen by exp(-36).
  const double integral = boost::math::quadrature::gauss<double, 30>::integrate(integrand, std::abs(s[2]), end);
  return s[2] < 0 ? -integral : integral;
}

}  // namespace

Tensor VonMises::wrapped(const Tensor& angle) {
  constexpr double kTurn = 2 * kHalfTurn;
  return (angle - kTurn * (angle.detach() / kTurn + 0.5).floor()).clamp(-kHalfTurn, kHalfTurn);
}

Tensor VonMises::log_arc(const Tensor& from, const Tensor& to) const {
  // Cut at the mode and opposite it, each piece has its greatest density at an end, where the nodes crowd.
  const Tensor peak = wrapped(loc()).detach();
  const Tensor trough = at::where(peak < 0, peak + kHalfTurn, peak - kHalfTurn);
  const auto cut = [&](const Tensor& angle) { return at::minimum(at::maximum(angle, from), to); };
  const Tensor cuts =
      at::stack(at::broadcast_tensors({from, cut(at::minimum(peak, trough)), cut(at::maximum(peak, trough)), to}), -1)
          .unsqueeze(-1);
  const Tensor starts = cuts.slice(-2, 0, 3);  // [..., 3, 1]
  const Tensor widths = cuts.slice(-2, 1, 4) - starts;
  const auto [nodes, weights] = math::tanh_sinh_rule(cuts.options());
  const Tensor sine = ((starts - math::unsqueeze_back(loc(), 2) + widths * nodes) / 2).sin();
  const Tensor log_height = -2 * math::unsqueeze_back(concentration(), 2) * sine * sine;
  const Tensor shift = log_height.detach().amax({-2, -1});
  const Tensor sum = math::sum_last(widths * weights * (log_height - math::unsqueeze_back(shift, 2)).exp(), 2);
  return (sum.log() + shift - log_normalizer()).type_as(from);
}

Tensor VonMises::log_tail(const Tensor& x, bool upper) const {
  const auto formula = [&](const Tensor& angle) {
    const Tensor end = at::full_like(angle, kHalfTurn);
    const Tensor below = log_arc(-end, angle);
    const Tensor above = log_arc(angle, end);
    return upper ? math::finer_tail(above, below) : math::finer_tail(below, above);
  };
  return where_inside(x.abs() < kHalfTurn, x, 0, formula,
                      at::where(upper ? x > 0 : x < 0, -kInfinity, at::zeros_like(x)));
}

Tensor VonMises::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor angle = math::sample_scalars(von_mises_angle, like(shape), {concentration()}, generator);
  if (!at::GradMode::is_enabled() || !concentration().requires_grad()) return wrapped(loc() + angle);
  const Tensor slope = math::map_scalars(von_mises_slope, {concentration(), spread(), angle});
  return wrapped(loc() + angle + (concentration() - concentration().detach()) * slope);
}

}  // namespace credence::dist
