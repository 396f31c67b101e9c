#pragma once

#include "replay/checkpoint.h"
#include "replay/execute/program.h"
#include "replay/record/tensor_map.h"

namespace credence::replay {

/// An ill-conditioned step, such as a solve against a kernel matrix in float32, magnifies rounding, in the eager step
/// as much as in the replay. To see by how much, this replays with the last digit of each parameter changed.
///
/// `program` has just given `results` from `start`, and does so again before this returns. Gives the `eager` results,
/// each moved towards the replayed one by as much as rounding explains.
std::vector<Tensor> without_rounding_noise(const Program& program, const Checkpoint& start,
                                           std::span<const Watch> inputs, const std::vector<Tensor>& results,
                                           std::vector<Tensor> eager);

}  // namespace credence::replay
