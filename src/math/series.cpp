#include <ATen/ATen.h>
#include <credence/math/series.h>
#include <credence/replay/primitives.h>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "math/power_series.h"

namespace credence::math {
namespace {

/// series(x) for |x| < radius, and else formula(x). Each sees only its own side, so neither spoils the gradient.
template <class Series, class Plain>
Tensor series_near_zero(const Tensor& x, double radius, const Series& series, const Plain& formula) {
  const Tensor near = x.abs() < radius;
  return at::where(near, series(at::where(near, x, 0)), formula(at::where(near, radius, x)));
}

/// Where a cubic is good to rounding.
double cubic_radius(const Tensor& x) { return std::pow(epsilon_of(x), 0.25); }

constexpr double kExprelRadius = 0.25;
constexpr double kAsymptoticShape = 50;
constexpr double kQuotientRadius = 0.04;

/// zeta(2), zeta(3), ..., for lgamma(1 - c) = egamma c + the sum of zeta(k) c^k / k.
constexpr std::array kZeta = {1.6449340668482264, 1.2020569031595942, 1.0823232337111381, 1.0369277551433700,
                              1.0173430619844492, 1.0083492773819229, 1.0040773561979444, 1.0020083928260821,
                              1.0009945751278180, 1.0004941886041194, 1.0002460865533080, 1.0001227133475785};

/// Then a quotient by c needs no series: its derivative in c errs by at most 20 roundings of x.
bool is_clear_of_zero(const Tensor& c) { return replay::surely(c.detach().abs() > 0.05); }

}  // namespace

Tensor power_series(const Tensor& x, const std::vector<double>& coefficients) {
  Tensor sum = x * coefficients.back();
  for (size_t k = coefficients.size() - 2; k > 0; --k) sum = (sum + coefficients[k]) * x;
  return sum + coefficients.front();
}

double epsilon_of(const Tensor& x) {
  return x.scalar_type() == at::kDouble ? std::numeric_limits<double>::epsilon()
                                        : std::numeric_limits<float>::epsilon();
}

double tiny_of(const Tensor& x) {
  return x.scalar_type() == at::kDouble ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
}

Tensor log1p_over(const Tensor& c, const Tensor& x) {
  const Tensor u = c * x;
  if (is_clear_of_zero(c)) return u.clamp_min((epsilon_of(u) / 2) - 1).log1p() / c;
  const auto series = [](const Tensor& t) { return power_series(t, {1, -1.0 / 2, 1.0 / 3, -1.0 / 4}); };
  const auto plain = [](const Tensor& t) { return t.clamp_min((epsilon_of(t) / 2) - 1).log1p() / t; };
  return x * series_near_zero(u, cubic_radius(u), series, plain);
}

Tensor expm1_over(const Tensor& c, const Tensor& x) {
  const Tensor u = c * x;
  if (is_clear_of_zero(c)) return u.expm1() / c;
  const auto series = [](const Tensor& t) { return power_series(t, {1, 1.0 / 2, 1.0 / 6, 1.0 / 24}); };
  return x * series_near_zero(u, cubic_radius(u), series, [](const Tensor& t) { return t.expm1() / t; });
}

Tensor log_exprel(const Tensor& x) {
  const auto series = [](const Tensor& t) {
    return t / 2 + power_series(t * t, {0, 1.0 / 24, -1.0 / 2880, 1.0 / 181'440, -1.0 / 9'676'800});
  };
  return series_near_zero(x, kExprelRadius, series, [](const Tensor& t) {
    const Tensor negative = -t.abs();
    return t.clamp_min(0) + (negative.expm1() / negative).log();
  });
}

Tensor log_exprel_slope(const Tensor& x) {
  const auto series = [](const Tensor& t) {
    return 0.5 + t * power_series(t * t, {1.0 / 12, -1.0 / 720, 1.0 / 30'240, -1.0 / 1'209'600, 1.0 / 47'900'160});
  };
  return series_near_zero(x, kExprelRadius, series, [](const Tensor& t) {
    return t.clamp_max(0).exp() / -(-t.abs()).expm1() * t.sign() - 1 / t;
  });
}

Tensor log_exprel_curvature(const Tensor& x) {
  const auto series = [](const Tensor& t) {
    return power_series(t * t, {1.0 / 12, -1.0 / 240, 1.0 / 6048, -1.0 / 172'800, 1.0 / 5'322'240});
  };
  return series_near_zero(x, kExprelRadius, series, [](const Tensor& t) {
    const Tensor negative = -t.abs();
    return 1 / (t * t) - negative.exp() / negative.expm1().square();
  });
}

Tensor lgamma_half_step(const Tensor& a) {
  const Tensor small = a < kAsymptoticShape;
  Tensor plain = (a + 0.5).lgamma() - a.lgamma();
  // Densities call this, so the usual case skips the series.
  if (replay::surely(small)) return plain;
  const Tensor r = a.clamp_min(kAsymptoticShape).reciprocal();
  return at::where(small, plain, r * power_series(r * r, {-1.0 / 8, 1.0 / 192, -1.0 / 640}) - 0.5 * r.log());
}

Tensor digamma_half_step(const Tensor& a) {
  const Tensor r = a.clamp_min(kAsymptoticShape).reciprocal();
  return at::where(a < kAsymptoticShape, (a + 0.5).digamma() - a.digamma(),
                   r / 2 + power_series(r * r, {0, 1.0 / 8, -1.0 / 64, 1.0 / 128}));
}

Tensor lgamma_first_quotient(const Tensor& c) {
  std::vector<double> terms = {std::numbers::egamma};
  for (int k = 2; const double zeta : kZeta) terms.push_back(zeta / k++);
  return series_near_zero(
      c, kQuotientRadius, [&](const Tensor& t) { return power_series(t, terms); },
      [](const Tensor& t) { return (1 - t).lgamma() / t; });
}

Tensor lgamma_second_quotient(const Tensor& c) {
  std::vector<double> terms;
  for (int k = 2; k < std::ssize(kZeta) + 2; ++k) terms.push_back(kZeta[k - 2] * (std::exp2(k) - 2) / k);
  return series_near_zero(
      c, kQuotientRadius, [&](const Tensor& t) { return power_series(t, terms); },
      [](const Tensor& t) { return ((1 - 2 * t).lgamma() - 2 * (1 - t).lgamma()) / (t * t); });
}

}  // namespace credence::math
