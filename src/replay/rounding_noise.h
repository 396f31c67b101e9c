#pragma once

#include "replay/checkpoint.h"
#include "replay/execute/program.h"
#include "replay/record/tensor_map.h"

namespace credence::replay {

/// The tensors whose last digit is changed to find the noise: those that gradients are taken of.
std::vector<Tensor> parameters_among(std::span<const Watch> inputs);

/// Like agree(), with an allowance. An ill-conditioned step, such as a solve against a kernel matrix in float32,
/// magnifies rounding, in the eager step as much as in the replay. If the results differ, this replays with the last
/// digit of each parameter changed, to see by how much.
///
/// `program` has just given `results` from `start`, and does so again before this returns.
bool agree_within_rounding_noise(const Program& program, const Checkpoint& start, std::span<const Tensor> parameters,
                                 const std::vector<Tensor>& results, const std::vector<Tensor>& eager, bool is_single);

}  // namespace credence::replay
