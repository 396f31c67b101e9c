#pragma once

#include <credence/replay/step.h>

// Each read of a device waits for it, so all that the host wants to know of a run travels in one tensor.
namespace credence::replay {

/// Whether there are tensors, and all lie on one device that is not the CPU. Undefined ones do not count.
bool share_a_device(std::span<const Tensor> tensors);

/// Whether all `guards` are true, whether all `results` are finite, and each real result that has one element.
Tensor pack_digest(std::span<const Tensor> results, std::vector<Tensor> guards = {});

/// Reads what pack_digest() made of `results`. Nothing if a guard was false.
std::optional<Digest> read_digest(const Tensor& packed, std::span<const Tensor> results);

}  // namespace credence::replay
