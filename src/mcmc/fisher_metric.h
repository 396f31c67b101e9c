#pragma once

#include "mcmc/ellipsoid.h"
#include "mcmc/windows.h"

// Metrics that minimise the Fisher divergence between the transformed posterior and a standard normal. They solve
// M Cov(gradient) M = Cov(position), so for a normal posterior any D + 1 points in general position give its
// covariance.
namespace credence::mcmc {

/// The diagonal one. Where the window tells nothing of a coordinate, it keeps its `present` scale.
std::vector<double> fisher_scales(const Cloud& window, std::vector<double> present);

/// What a window's draws and gradients show beyond the scales.
class FisherFit {
 public:
  FisherFit(const Cloud& window, std::vector<double> scales);

  /// With every direction that they span.
  [[nodiscard]] Ellipsoid dense() const;
  /// With as many directions as make effective draws cheapest, which may be none.
  [[nodiscard]] Ellipsoid automatic() const;
  /// About the share of the gradient's variance that is not linear in the position: 0 for a normal posterior.
  [[nodiscard]] double nonlinearity() const { return nonlinearity_; }

  /// How many leapfrog steps of a cheap model take about as long as dense() or automatic().
  static double cost_in_steps(int64_t draws, int64_t dimension);

 private:
  std::vector<double> scales_;
  Tensor pairs_;
  double nonlinearity_ = 0;
};

}  // namespace credence::mcmc
