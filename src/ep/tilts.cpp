#include "ep/tilts.h"

#include <credence/math/functions.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace credence::propagation {
namespace {

/// The trapezoid rule over f. Its error falls exponentially in the distance to the sigmoid's poles, ±pi i, over the
/// step. On an even grid, the normal density and exp(-f) each follow from the node before by products.
Tilt logistic_over_normal(double mean, double variance) {
  constexpr double kReach = 8;
  const double spread = std::sqrt(variance);
  const double step = 0.75 / std::sqrt(1 + (1.3 * variance));
  const double first = (mean < 0 ? -mean / spread : 0) - kReach;  // centred near the tilted mode
  const double density_decay = std::exp(-step * step);
  const double odds_decay = std::exp(-spread * step);
  double density = std::exp(-first * first / 2);
  double density_ratio = std::exp(-step * (first + (step / 2)));
  double odds = std::exp(-mean - (spread * first));
  double mass = 0;
  double misses = 0;  // the integrals of 1 - sigmoid and of its square
  double squares = 0;
  for (auto nodes = static_cast<int>(2 * kReach / step) + 2; nodes > 0; --nodes) {
    const double hit = 1 / (1 + odds);
    const double miss = odds * hit;
    const double weight = density * hit;
    mass += weight;
    misses += weight * miss;
    squares += weight * miss * miss;
    density *= density_ratio;
    density_ratio *= density_decay;
    odds *= odds_decay;
  }
  const double slope = misses / mass;
  return {std::log(mass * step) - (math::kLogTwoPi / 2), slope, slope * (1 + slope) - (2 * squares / mass)};
}

/// For a wide normal the roles change: sigmoid(f) = P(L < f) for a logistic L, so Z is the mean over L of a probit.
Tilt logistic_over_threshold(double mean, double variance) {
  constexpr int kSide = 80;
  constexpr double kStep = 0.7;
  std::array<Tilt, (2 * kSide) + 1> tilts{};
  for (int node = -kSide; Tilt& tilt : tilts) {
    const double threshold = kStep * node++;
    tilt = probit_tilt(mean - threshold, variance - 1);
    tilt.log_mass -= std::abs(threshold) + (2 * std::log1p(std::exp(-std::abs(threshold))));
  }
  const Tilt peak = std::ranges::max(tilts, {}, &Tilt::log_mass);
  double mass = 0;
  double offset = 0;  // of the slope from the peak's
  double curvature = 0;
  for (const Tilt& tilt : tilts) {
    const double weight = std::exp(tilt.log_mass - peak.log_mass);
    const double gap = tilt.slope - peak.slope;
    mass += weight;
    offset += weight * gap;
    curvature += weight * (tilt.curvature - (gap * gap));
  }
  offset /= mass;
  return {peak.log_mass + std::log(mass * kStep), peak.slope + offset, (curvature / mass) + (offset * offset)};
}

}  // namespace

Tilt probit_tilt(double mean, double variance) {
  const double unit = 1 / std::sqrt(1 + variance);
  const double z = mean * unit;
  const double log_density = -((z * z) + math::kLogTwoPi) / 2;
  if (z > -10) {
    const double lesser = std::erfc(std::abs(z) / std::numbers::sqrt2) / 2;
    const double ratio = std::exp(log_density) / (z < 0 ? lesser : 1 - lesser);
    return {z < 0 ? std::log(lesser) : std::log1p(-lesser), ratio * unit, ratio * (z + ratio) * unit * unit};
  }
  // Laplace's continued fraction gives z + phi(z) / Phi(z), which would cancel.
  double excess = 0;
  for (int term = 16; term > 0; --term) excess = term / (excess - z);
  const double ratio = excess - z;
  return {log_density - std::log(ratio), ratio * unit, ratio * excess * unit * unit};
}

Tilt logistic_tilt(double mean, double variance) {
  constexpr double kWide = 64;
  if (!std::isfinite(mean + variance)) return {NAN, NAN, NAN};
  const auto rule = variance > kWide ? logistic_over_threshold : logistic_over_normal;
  if (mean >= -variance / 2) return rule(mean, variance);
  // sigmoid(f) = exp(f) sigmoid(-f), and exp(f) only shifts a normal. So the far left mirrors the right.
  const Tilt mirror = rule(-mean - variance, variance);
  return {mean + (variance / 2) + mirror.log_mass, 1 - mirror.slope, mirror.curvature};
}

}  // namespace credence::propagation
