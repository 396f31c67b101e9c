#pragma once

#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <credence/core/tensor.h>

#include <cstring>

// For small tensors the dispatcher would take longer than a whole replay; for large ones ATen uses threads.
namespace credence::replay {

inline bool is_flat(const Tensor& tensor) {
  return tensor.is_cpu() && tensor.is_contiguous() && !tensor.is_neg() && tensor.numel() > 0;
}

inline bool is_large(const Tensor& tensor) { return tensor.nbytes() > 65536; }

/// `to` is contiguous, and has the same shape and dtype.
inline void copy_into(const Tensor& to, const Tensor& from) {
  if (is_flat(from) && !is_large(from)) {
    std::memcpy(to.data_ptr(), from.const_data_ptr(), from.nbytes());
  } else {
    to.detach().copy_(from.detach());
  }
}

inline Tensor fresh_copy(const Tensor& tensor) {
  if (!tensor.defined() || !is_flat(tensor)) return tensor.defined() ? tensor.clone() : tensor;
  Tensor copy = at::detail::empty_cpu(tensor.sizes(), tensor.scalar_type());
  copy_into(copy, tensor);
  return copy;
}

}  // namespace credence::replay
