#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// What log_prob() measures. A mass and a density cannot be added, and only a density takes a Jacobian.
enum class Masses : uint8_t {
  kNone,     // a density
  kWhole,    // on whole numbers
  kListed,   // on other numbers, which the family holds
  kMoved,    // on the images of whole numbers under a bijector
  kPartial,  // a few masses beside a density
};

Masses masses_of(const Distribution& d);

}  // namespace credence::dist
