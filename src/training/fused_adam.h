#pragma once

#include <credence/core/tensor.h>
#include <torch/optim/optimizer.h>

#include <span>

namespace credence {

/// Whether the optimizer is exactly LibTorch's Adam or AdamW, with options and parameters that fused_adam_step()
/// covers.
bool can_fuse_adam(torch::optim::Optimizer& optimizer);

/// What optimizer.step() would do, in one pass over each parameter. The state stays in the optimizer. `gradients`
/// are contiguous, and follow the parameters that require one; an undefined one is skipped.
void fused_adam_step(torch::optim::Optimizer& optimizer, std::span<const Tensor> gradients);

}  // namespace credence
