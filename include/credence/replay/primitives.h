#pragma once

#include <credence/core/tensor.h>

// What a formula needs beyond ATen to run the same eagerly, replayed and exported.
namespace credence::replay {

/// Whether every element of a boolean tensor is true. Branch on this, not on item(): a recorded step keeps the
/// answer as a guard, and runs eagerly whenever the answer changes.
bool holds(const Tensor& condition);

/// Whether low < x < high for every element. It answers as holds() would, several times sooner.
bool all_between(const Tensor& x, double low, double high);

/// Standard normal noise with the shape, dtype and device of `like`, whose values are not read.
Tensor normal_like(const Tensor& like, const Generator& generator = {});

/// The same for uniform noise in (0, 1).
Tensor uniform_like(const Tensor& like, const Generator& generator = {});

/// 64 random bits, to seed another generator. A recording does not see this.
uint64_t draw_seed(const Generator& generator = {});

}  // namespace credence::replay
