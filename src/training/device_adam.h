#pragma once

#include <credence/core/tensor.h>

#include "simd/kernels.h"

namespace credence {

/// Gathers parameters on devices, and updates those that take the same step in one kernel. The host does not wait.
class DeviceAdam {
 public:
  /// Whether the device has the kernel. The first call for it compiles that.
  static bool runs_on(at::Device device);

  void add(const Tensor& parameter, const simd::AdamStep& step, const simd::AdamArrays& arrays);
  void finish();

 private:
  static constexpr int kMostTensors = 64;
  /// The kernel's source has the same struct.
  struct Argument {
    simd::AdamStep step;
    std::array<simd::AdamArrays, kMostTensors> arrays;
    std::array<int64_t, kMostTensors> counts;
    std::array<int64_t, kMostTensors> block_ends;
  };

  std::optional<Argument> argument_;
  int tensors_ = 0;
  at::Device device_ = at::kCPU;
  at::ScalarType dtype_ = at::kFloat;
};

}  // namespace credence
