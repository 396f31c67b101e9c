#include <credence/distributions/von_mises_fisher.h>
#include <credence/math/scalar_functions.h>

#include <boost/math/quadrature/gauss.hpp>
#include <boost/math/special_functions/gamma.hpp>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

/// log(Gamma(v + 1) (2 / k)^v I_v(k)) - k, which for v = d / 2 - 1 is the log of the mean of exp(k (m'x - 1)) over
/// the sphere. It is finite where the Bessel function itself overflows or underflows.
double log_spherical_mean_at(const math::Scalars& arguments) {
  const double k = arguments[0];
  const double v = arguments[1];
  double sum = 1;
  double term = 1;
  if (k > std::max(25.0, 0.5 * v * v)) {  // Hankel's expansion, whose terms fall from the first
    for (int i = 1; std::abs(term) > 1e-17; ++i) sum += term *= (((i - 0.5) * (i - 0.5)) - (v * v)) / (2 * i * k);
    return boost::math::lgamma(v + 1) + (v * std::log(2 / k)) - (0.5 * (math::kLogTwoPi + std::log(k))) + std::log(sum);
  }
  if (!(k >= 0)) return kNaN;
  constexpr int kRescaling = 512;
  double exponent = 0;
  for (int64_t i = 1; term > 1e-17 * sum; ++i) {  // the power series
    const auto n = static_cast<double>(i);
    sum += term *= 0.25 * k * k / (n * (n + v));
    if (sum < 1e200) continue;
    sum = std::ldexp(sum, -kRescaling);
    term = std::ldexp(term, -kRescaling);
    exponent += kRescaling;
  }
  return std::log(sum) + (exponent * std::numbers::ln2) - k;
}

/// Of a float64 concentration, in d dimensions.
Tensor log_spherical_mean(const Tensor& k, double d) {
  return math::map_scalars(log_spherical_mean_at, {k, at::scalar_tensor((0.5 * d) - 1, k.options())},
                           [d](size_t, const std::vector<Tensor>& in, const Tensor& result) {
                             return in[0] / d * (log_spherical_mean(in[0], d + 2) - result).exp() - 1;
                           });
}

/// The mean of m'x, divided by k. It is also the variance across m.
Tensor resultant_per_concentration(const Tensor& k, double d) {
  return (log_spherical_mean(k, d + 2) - log_spherical_mean(k, d)).exp() / d;
}

/// Wood's (1994) rejection sampler, written in 1 - cos(angle) so that it keeps its digits at large concentrations.
double fisher_angle(math::ScalarRandom& random, const math::Scalars& arguments) {
  const double k = arguments[0];
  const double m = arguments[1] - 1;
  const double b = m / ((2 * k) + std::hypot(2 * k, m));
  const double touch = 2 * b / (1 + b);
  for (;;) {
    const double away = b * random.gamma(0.5 * m);
    const double toward = random.gamma(0.5 * m);
    const double gap = 2 * away / (away + toward);
    const double log_ratio =
        (k * (touch - gap)) + (m * std::log((touch + gap - (touch * gap)) / (touch * (2 - touch))));
    if (!(log_ratio < std::log(random.uniform()))) return 2 * std::atan(std::sqrt(away / toward));
  }
}

/// d angle / d k at a fixed cdf. With the angle's density f, it is the integral of -|cos s - E cos| f(s) / f(angle)
/// over the side of the angle on which that difference keeps its sign.
double fisher_angle_slope(const math::Scalars& arguments) {
  const auto [angle, k, d, mean_gap] = std::tie(arguments[0], arguments[1], arguments[2], arguments[3]);
  if (!(angle > 0 && angle < std::numbers::pi)) return 0;
  const auto gap_at = [](double s) { return 2 * std::pow(std::sin(0.5 * s), 2); };
  const double gap = gap_at(angle);
  const double sine = std::sin(angle);
  const auto integrand = [&](double s) {
    const double own = gap_at(s);
    return std::abs(own - mean_gap) * std::exp((k * (gap - own)) + ((d - 2) * std::log(std::sin(s) / sine)));
  };
  const double reach = 14 / std::sqrt(std::max(k, d));  // over this, f falls by more than float64 resolves
  const double low = gap < mean_gap ? std::max(0.0, angle - reach) : angle;
  const double high = gap < mean_gap ? angle : std::min(std::numbers::pi, angle + reach);
  return -boost::math::quadrature::gauss<double, 30>::integrate(integrand, low, high);
}

}  // namespace

Tensor VonMisesFisher::peak_log_density() const {
  return -log_spherical_mean(wide_concentration(), size()) - multivariate::log_sphere_area(event_shape().front());
}

Tensor VonMisesFisher::entropy() const {
  return over_batch((wide_concentration() * (1 - moments().mean_along) - peak_log_density()).type_as(concentration()));
}

Directional::Moments VonMisesFisher::moments() const {
  const Tensor k = wide_concentration();
  const Tensor across = resultant_per_concentration(k, size());
  const Tensor along = k * across;
  return {along, (1 - along.square() - (size() - 1) * across).clamp_min(0), across};
}

Directional::Angle VonMisesFisher::draw_angle(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor drawn = math::sample_scalars(fisher_angle, like(shape),
                                            {concentration(), at::scalar_tensor(size(), options())}, generator);
  const auto slope = [d = size()](size_t, const std::vector<Tensor>& in, const Tensor& angle) {
    const Tensor k = in[0].to(at::kDouble);
    const Tensor mean_gap = 1 - k * resultant_per_concentration(k, d);
    return math::map_scalars(fisher_angle_slope,
                             {angle.to(at::kDouble), k, at::scalar_tensor(d, k.options()), mean_gap})
        .type_as(angle);
  };
  const Tensor angle = math::with_gradient(drawn, {concentration()}, slope);
  return {angle.cos(), angle.sin()};
}

Tensor VonMisesFisher::log_density(const Tensor& value) const {
  return multivariate::where_on_sphere(value, [&](const Tensor& x) {
    // 1 - m'x = |x - m|^2 / 2, which does not cancel.
    return peak_log_density().type_as(x) -
           0.5 * concentration() * multivariate::sum_of_squares(x - mean_direction(), 1);
  });
}

}  // namespace credence::dist
