#pragma once

#include <credence/joint/values.h>

namespace credence {

using PointFunction = std::function<Values(const Values&)>;

/// Calls `function` on each slice of the inputs, whose first dimensions are `leading`, and gathers the results under
/// the same dimensions. There are no gradients. It is replayed; if a check of that fails, all is done again eagerly.
/// The function must not draw, since points may be taken in lockstep.
Values for_each_point(const PointFunction& function, const Values& inputs, at::IntArrayRef leading);

/// The same for a function that may draw: one point after another.
Values draw_at_each_point(const PointFunction& function, const Values& inputs, at::IntArrayRef leading);

}  // namespace credence
