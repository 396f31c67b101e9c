#pragma once

#include <credence/core/tensor.h>

#include <span>

namespace credence {

/// The elements of a contiguous float64 tensor on the CPU.
inline std::span<double> numbers_in(const Tensor& tensor) {
  return {tensor.data_ptr<double>(), static_cast<size_t>(tensor.numel())};
}

}  // namespace credence
