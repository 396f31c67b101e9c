#include <credence/distributions/power_spherical.h>
#include <credence/math/special.h>

#include "distributions/multivariate.h"

namespace credence::dist {

// Throughout, (1 + m'x) / 2 is Beta(a, b), with b = (d - 1) / 2 and a = b + k.

Tensor PowerSpherical::peak_log_density() const {
  const double b = 0.5 * (size() - 1);
  const Tensor a = wide_concentration() + b;
  return (a + b).lgamma() - a.lgamma() - b * (2 * std::numbers::ln2 + multivariate::kLogPi);
}

Tensor PowerSpherical::entropy() const {
  const double b = 0.5 * (size() - 1);
  const Tensor k = wide_concentration();
  return over_batch((k * ((k + 2 * b).digamma() - (k + b).digamma()) - peak_log_density()).type_as(concentration()));
}

Directional::Moments PowerSpherical::moments() const {
  const double b = 0.5 * (size() - 1);
  const Tensor k = wide_concentration();
  const Tensor total = k + 2 * b;
  const Tensor across = 2 * (k + b) / (total * (total + 1));
  return {k / total, 2 * b * across / total, across};
}

Directional::Angle PowerSpherical::draw_angle(at::IntArrayRef shape, const Generator& generator) const {
  const double b = 0.5 * (size() - 1);
  const Tensor toward = math::gamma_noise(concentration() + b, like(shape), generator);
  const Tensor away = math::gamma_noise(at::scalar_tensor(b, options()), like(shape), generator);
  const Tensor total = toward + away;
  return {(toward - away) / total, 2 * toward.sqrt() * away.sqrt() / total};
}

Tensor PowerSpherical::log_density(const Tensor& value) const {
  return multivariate::where_on_sphere(value, [&](const Tensor& x) {
    // (1 + m'x) / 2 = 1 / (1 + near / far), which keeps its digits at both poles.
    const Tensor near = multivariate::sum_of_squares(x - mean_direction(), 1);
    const Tensor far = multivariate::sum_of_squares(x + mean_direction(), 1);
    const auto fall = [&](const Tensor& divisor) { return at::log1p(near / divisor); };
    const Tensor matters = (far != 0).logical_or(concentration() != 0);
    return peak_log_density().type_as(x) - concentration() * where_inside(matters, far, 1, fall, 0);
  });
}

}  // namespace credence::dist
