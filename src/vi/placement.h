#pragma once

#include <credence/vi/surrogate.h>

namespace credence::surrogates {

inline constexpr double kStartingSpread = 0.1;

/// Where a surrogate starts: centre and units are [D].
struct Placement {
  Tensor centre;
  Tensor units;
  bool has_converged;
};

/// A rough mean-field fit if the surrogate has a spread, and otherwise the mode and its curvature.
Placement search_placement(const Posterior& posterior, bool has_spread, const StartOptions& options);

}  // namespace credence::surrogates
