#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::flows {

/// A rational-quadratic spline on [low, high], which the widths and the heights each fill.
struct Spline {
  Tensor widths;                      ///< [..., K]
  Tensor heights;                     ///< [..., K]
  Tensor raw_slopes;                  ///< [..., K - 1]
  Tensor (*to_slope)(const Tensor&);  ///< takes 0 to 1; it is applied only to the two knots that a point needs
  Tensor low;
  Tensor high;
};

/// The spline or its inverse at each element, with the log of its slope there.
Mapped evaluate(const Spline& spline, const Tensor& point, bool invert);

}  // namespace credence::flows
