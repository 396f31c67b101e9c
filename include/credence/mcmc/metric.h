#pragma once

#include <cstdint>

namespace credence {

/// What a sampler learns, during warm-up, of the posterior's shape in unconstrained space.
enum class Metric : uint8_t {
  kAuto,      ///< the scales, and those correlations and skews for which the warm-up draws give evidence
  kDiagonal,  ///< the scale of each coordinate
  kDense,     ///< the scales and all correlations
  kIdentity,  ///< nothing
};

}  // namespace credence
