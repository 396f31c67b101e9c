#include "mcmc/bends.h"

#include <algorithm>
#include <cmath>

namespace credence::mcmc {
namespace {

/// For each coordinate, the share of its gradient's variance that a line in that coordinate leaves.
std::vector<double> misfits(const Cloud& cloud) {
  const std::vector<double> both = column_covariances(cloud.positions, cloud.gradients, cloud.count);
  const std::vector<double> positions = column_covariances(cloud.positions, cloud.positions, cloud.count);
  std::vector<double> shares = column_covariances(cloud.gradients, cloud.gradients, cloud.count);
  for (size_t i = 0; i < shares.size(); ++i) shares[i] = 1 - both[i] / positions[i] * both[i] / shares[i];
  return shares;
}

}  // namespace

Bends::Bends(int64_t dimension)
    : centres_(padded_size(dimension), 0), widths_(padded_size(dimension), 1), skews_(padded_size(dimension), 0) {}

std::optional<Bends> Bends::fit(const Cloud& cloud) {
  constexpr int64_t kLeastDraws = 50;
  constexpr double kMostLeft = 0.85;  // of the misfit
  if (cloud.count < kLeastDraws) return std::nullopt;
  const int64_t dimension = cloud.dimension();
  const std::vector<double> deviations = column_deviations(cloud.positions, cloud.count);
  Bends trial(dimension);
  for (int64_t i = 0; i < dimension; ++i) {
    for (int64_t row = 0; row < cloud.count; ++row)
      trial.centres_[i] += cloud.positions[row * dimension + i] / static_cast<double>(cloud.count);
    if (std::isnormal(deviations[i] * deviations[i])) trial.widths_[i] = deviations[i];
  }

  // Chance explains little of a gradient that depends on other coordinates, so correlations are left straight.
  std::vector<double> least = misfits(cloud);
  for (double& misfit : least) misfit *= kMostLeft;
  std::optional<Bends> best;
  for (const double skew : {-0.6, -0.4, -0.2, 0.2, 0.4, 0.6}) {
    std::fill_n(trial.skews_.begin(), dimension, skew);
    const std::vector<double> found = misfits(trial.straightened(cloud));
    for (int64_t i = 0; i < dimension; ++i) {
      if (!(found[i] < least[i])) continue;
      least[i] = found[i];
      if (!best) best = Bends(dimension);
      best->centres_[i] = trial.centres_[i];
      best->widths_[i] = trial.widths_[i];
      best->skews_[i] = trial.skews_[i];
    }
  }
  return best;
}

Cloud Bends::straightened(const Cloud& cloud) const {
  const int64_t dimension = cloud.dimension();
  Cloud straight = cloud;
  Padded position(skews_.size(), 0), gradient(skews_.size(), 0);
  for (int64_t first = 0; first < cloud.count * dimension; first += dimension) {
    std::copy_n(&cloud.positions[first], dimension, position.data());
    std::copy_n(&cloud.gradients[first], dimension, gradient.data());
    simd::straighten(bending(), position.data(), position.data());
    simd::straighten_gradient(bending(), position.data(), gradient.data(), gradient.data());
    std::copy_n(position.data(), dimension, &straight.positions[first]);
    std::copy_n(gradient.data(), dimension, &straight.gradients[first]);
  }
  return straight;
}

}  // namespace credence::mcmc
