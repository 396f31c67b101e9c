#pragma once

#include <credence/core/tensor.h>

// The two things that a formula needs beyond ATen to run the same eagerly, replayed and exported.
namespace credence::replay {

/// Whether every element of a boolean tensor is true. Branch on this, not on item(): a recorded step keeps the
/// answer as a guard, and runs eagerly whenever the answer changes.
bool holds(const Tensor& condition);

/// Standard normal noise with the shape, dtype and device of `like`, whose values are not read.
Tensor normal_like(const Tensor& like, const Generator& generator = {});

}  // namespace credence::replay
