#pragma once

#include <credence/core/tensor.h>

// A device that computes on the CPU but keeps CUDA's rules: its tensors and generators do not mix with the CPU's, and
// a graph runs nothing while it is captured, refuses to wait, and later repeats its kernels on the same memory with
// the host's values as they were. LibTorch allows one kind of accelerator, so it is missing where there is a GPU.
namespace credence::test::mock {

inline const at::Device kDevice(at::kPrivateUse1, 0);

/// Runs it now, or adds it to the graph that is being captured.
void enqueue(std::function<void()> kernel);

/// How often the host has waited for the device.
int64_t waits();
/// How often a graph has been replayed.
int64_t launches();
/// How often a kernel has failed inside a graph. On a GPU that ends all use of the device.
int64_t faults();

}  // namespace credence::test::mock
