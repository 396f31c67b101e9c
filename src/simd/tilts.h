#pragma once

#include <cstdint>

// The integrals of expectation propagation for a binary target.
namespace credence::simd {

enum class Link : uint8_t { kProbit, kLogistic };

/// For each f ~ N(mean, variance): log Z = log E p(y = 1 | f), with derivatives in the mean. The distribution of f,
/// tilted by p(y = 1 | f), has the mean `mean + variance slope` and the variance `variance (1 - variance curvature)`.
struct Tilts {
  double* log_mass;  ///< may be null
  double* slope;
  double* curvature;  ///< minus the second derivative
};

/// They hold for any mean and variance, to about 1e-9.
void tilt(Link link, const double* mean, const double* variance, int64_t count, const Tilts& out);

}  // namespace credence::simd
