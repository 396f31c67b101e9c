#pragma once

#include "mcmc/ellipsoid.h"
#include "mcmc/windows.h"

// Metrics that minimise the Fisher divergence between the transformed posterior and a standard normal. They solve
// M Cov(gradient) M = Cov(position), so for a normal posterior any D + 1 points in general position give its
// covariance.
namespace credence::mcmc {

/// The diagonal one. Where the window tells nothing of a coordinate, it keeps its `present` scale.
std::vector<double> fisher_scales(const Windows& window, std::vector<double> present);

/// With every direction that the window's draws and gradients span.
Ellipsoid dense_metric(const Windows& window, const std::vector<double>& scales);

/// With the directions that stand out from the noise, if they promise cheaper effective draws than `scales` alone.
Ellipsoid automatic_metric(const Windows& window, const std::vector<double>& scales);

/// About as many leapfrog steps of a cheap model as take the time of one of those two.
double steps_per_estimate(int64_t draws, int64_t dimension);

}  // namespace credence::mcmc
