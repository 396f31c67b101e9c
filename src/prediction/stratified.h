#pragma once

#include <credence/core/random.h>
#include <credence/core/scalar_random.h>

namespace credence {

/// Fills `noise`, [samples, ...]. Each element gets one draw from each of `samples` equally likely intervals, in its
/// own order: a Latin hypercube, which has less error than independent draws.
void fill_stratified(NoiseSource::Kind kind, const Tensor& noise, ScalarRandom& random);

}  // namespace credence
