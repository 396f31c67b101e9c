#pragma once

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/tensor.h>

#include "partitions/loops/partition.h"

// Between tensors and the arrays of the samplers' loops.
namespace credence::partitions {

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  const Tensor flat = tensor.to(at::kCPU, c10::CppTypeToScalarType<T>::value).contiguous();
  return {flat.const_data_ptr<T>(), flat.const_data_ptr<T>() + flat.numel()};
}

inline void require_labels(std::string_view caller, std::string_view name, const Tensor& labels) {
  require(labels.defined(), "{}: {} is an undefined tensor", caller, name);
  require(at::isIntegralType(labels.scalar_type(), /*includeBool=*/true), "{}: {} has dtype {}, but must hold integers",
          caller, name, c10::toString(labels.scalar_type()));
  require(labels.dim() >= 1 && labels.numel() > 0, "{}: {} has shape {}, but must be [..., N] and not empty", caller,
          name, labels.sizes());
}

/// From any integers [N].
inline Partition to_partition(const Tensor& labels) {
  const Tensor wide = labels.to(at::kCPU, at::kLong);
  const bool is_small = wide.min().item<int64_t>() >= 0 && wide.max().item<int64_t>() < wide.numel();
  return Partition::of(to_vector<int32_t>(is_small ? wide : std::get<1>(at::_unique(wide, true, true))));
}

/// At most `count` of the rows, evenly spaced.
inline Tensor evenly_spaced(const Tensor& rows, int64_t count) {
  if (count >= rows.size(0)) return rows;
  return rows.index_select(0, at::arange(count, rows.options().dtype(at::kLong)).mul(rows.size(0)).floor_divide(count));
}

}  // namespace credence::partitions
