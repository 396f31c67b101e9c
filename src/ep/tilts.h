#pragma once

namespace credence::propagation {

/// log Z = log E p(y | f) for f ~ N(mean, variance), with derivatives in the mean. The distribution of f, tilted by
/// p(y | f), has the mean `mean + variance slope` and the variance `variance (1 - variance curvature)`.
struct Tilt {
  double log_mass;
  double slope;
  double curvature;  ///< minus the second derivative
};

// For y = 1. They hold for any mean and variance, to about 1e-9.
Tilt probit_tilt(double mean, double variance);
Tilt logistic_tilt(double mean, double variance);

}  // namespace credence::propagation
