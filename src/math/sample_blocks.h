#pragma once

#include <credence/math/scalar_functions.h>

#include <span>

namespace credence::math {

/// Gives a draw for each set of arguments.
using BlockSampler = void (*)(ScalarRandom& random, std::span<const Scalars> arguments, std::span<double> draws);

/// Like sample_scalars(), for a sampler that works on many elements at a time, as with vector kernels.
Tensor sample_blocks(BlockSampler function, const Tensor& like, const std::vector<Tensor>& arguments,
                     const Generator& generator);

}  // namespace credence::math
