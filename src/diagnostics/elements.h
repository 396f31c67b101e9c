#pragma once

#include <credence/core/tensor.h>

#include <functional>

#include "diagnostics/chain_statistics.h"

namespace credence::diagnostics {

/// Detached, on the CPU, float64 and contiguous. It copies only if it must.
inline Tensor plain_doubles(const Tensor& tensor) { return tensor.detach().to(at::kCPU, at::kDouble).contiguous(); }

/// Calls `visit`, on several threads, with the statistics and the index of each element of draws [chain, draw, ...].
void for_each_element(const Tensor& draws, std::span<const double> scores,
                      const std::function<void(ChainStatistics&, int64_t)>& visit);

/// The indices, from 0, of an element of a contiguous tensor.
Shape indices_of(int64_t element, at::IntArrayRef shape);

/// Such as "factor[1, 0]", or the bare name for a scalar.
std::string element_name(std::string_view name, int64_t element, at::IntArrayRef shape);

}  // namespace credence::diagnostics
