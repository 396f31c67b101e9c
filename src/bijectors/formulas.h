#pragma once

#include <ATen/ATen.h>
#include <credence/bijectors/scalar_transform.h>

#include <numbers>

#include "bijectors/events.h"

// Shorthand for the formulas of scalar bijectors.
namespace credence::bijectors {

using In = const Tensor&;
using With = const ScalarTransform::Parameters&;

/// NaN for a negative number, to which an integer power would give a finite value.
inline Tensor not_negative(In x) { return events::nan_unless(x >= 0, x); }

inline Tensor log_cosh(In x) { return at::logaddexp(x, -x) - std::numbers::ln2; }

inline void require_nonzero(std::string_view owner, std::string_view name, In value) {
  require_all(value.isfinite().logical_and(value != 0), owner, name, value, "it must be finite and not zero");
}

}  // namespace credence::bijectors
