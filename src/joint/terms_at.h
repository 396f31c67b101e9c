#pragma once

#include <credence/joint/evaluator.h>

namespace credence {

/// The elements of a contiguous float64 tensor on the CPU.
inline std::span<double> numbers_in(const Tensor& tensor) {
  return {tensor.data_ptr<double>(), static_cast<size_t>(tensor.numel())};
}

/// At points [n, D] of that kind. If a check of the replay fails, all is done again without it. `threads` is as in
/// Evaluator::Wanted.
LogTerms terms_at(const Posterior& posterior, const Tensor& points, int64_t threads = 0);

}  // namespace credence
