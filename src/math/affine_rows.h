#pragma once

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/core/tensor.h>

#include "simd/calls.h"

namespace credence::math {

/// out = shift + rows matrix', for many short rows, on which a BLAS is slow. All are float64 on the CPU: out and rows
/// are [n, D] and out is contiguous, matrix is [D, D] or a diagonal [D, 1], and shift has D elements or is undefined.
inline void affine_rows(Tensor out, const Tensor& rows, const Tensor& matrix, const Tensor& shift = {}) {
  const int64_t width = rows.size(1);
  const Tensor start = shift.defined() ? shift.reshape(-1).contiguous() : shift;
  if (matrix.size(1) == 1) {
    start.defined() ? at::addcmul_out(out, start, rows, matrix.t()) : at::mul_out(out, rows, matrix.t());
    return;
  }
  constexpr int64_t kTileElements = 4096;
  constexpr int64_t kLeastProductsForThread = 1 << 17;
  const Tensor right = matrix.t().contiguous();
  const simd::Kernel copy = simd::copy_kernel(simd::Type::kDouble, simd::Type::kDouble);
  const int64_t tile = std::max<int64_t>(kTileElements / width, 96);
  const int64_t grain = kLeastProductsForThread / (width * std::max<int64_t>(width, 8));
  at::parallel_for(0, rows.size(0), grain, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += tile) {
      const int64_t count = std::min(tile, end - first);
      double* const part = out.data_ptr<double>() + (first * width);
      if (start.defined()) {
        simd::run_kernel(copy, {.rows = count, .cols = width, .strides = {{{width, 0, 1}, {0, 0, 1}}}}, false, part,
                         start.const_data_ptr<double>());
      }
      simd::Product{count, width, width, width, {rows.stride(0), rows.stride(1), 0}, width}(
          part, rows.const_data_ptr<double>() + (first * rows.stride(0)), right.const_data_ptr<double>(),
          /*accumulate=*/start.defined());
    }
  });
}

}  // namespace credence::math
