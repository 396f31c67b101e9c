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

}  // namespace credence::diagnostics
