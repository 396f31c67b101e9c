#pragma once

#include <credence/core/tensor.h>

// What a formula needs beyond ATen to run the same eagerly, replayed and exported.
namespace credence::replay {

/// Whether every element of a boolean tensor is true. Branch on this, not on item(): a recorded step keeps the
/// answer as a guard, and runs eagerly whenever the answer changes.
bool holds(const Tensor& condition);

/// The same where going on as if the answer were false is always right, as in a loop that may stop early. A recorded
/// step then needs a guard only if it was true.
bool is_done(const Tensor& condition);

/// Whether a quick path that needs all of `condition` may be taken, where the other path is right for any values. It
/// is is_done(), but false in a trace, which would keep the answer, and on a GPU, which would have to be waited for.
bool surely(const Tensor& condition);
/// surely(low < x && x < high), several times sooner.
bool surely_between(const Tensor& x, double low, double high);

/// Standard normal noise with the shape, dtype and device of `like`, whose values are not read.
Tensor normal_like(const Tensor& like, const Generator& generator = {});

/// The same for uniform noise in (0, 1).
Tensor uniform_like(const Tensor& like, const Generator& generator = {});

/// 64 random bits, to seed another generator. A recording does not see this.
uint64_t draw_seed(const Generator& generator = {});

}  // namespace credence::replay
