#pragma once

#include <ATen/ATen.h>
#include <credence/core/tensor.h>
#include <sys/mman.h>

#include <memory>

namespace credence {

/// Faulting a large result in, 4 kB at a time, can take as long as computing it.
inline Tensor empty_on_huge_pages(at::IntArrayRef shape, const at::TensorOptions& options) {
  Tensor tensor = at::empty(shape, options);
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20U;
  void* start = tensor.data_ptr();
  size_t bytes = tensor.nbytes();
  if (tensor.is_cpu() && std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return tensor;
}

}  // namespace credence
