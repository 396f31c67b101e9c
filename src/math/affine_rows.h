#pragma once

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/core/tensor.h>

#include "simd/kernels.h"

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
  const simd::Kernel multiply = simd::matmul_kernel(simd::Type::kDouble);
  const int64_t tile = std::max<int64_t>(kTileElements / width, 96);
  const int64_t grain = kLeastProductsForThread / (width * std::max<int64_t>(width, 8));
  at::parallel_for(0, rows.size(0), grain, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += tile) {
      simd::Loop loop{.rows = std::min(tile, end - first), .cols = width};
      loop.strides = {{{.row = width, .col = 1}, {.col = 1}, {.depth = width, .col = 1}, {}}};
      std::array<void*, simd::kMaxOperands> data = {out.data_ptr<double>() + (first * width)};
      if (start.defined()) {
        data[1] = start.data_ptr();
        copy(loop, data.data(), false);
      }
      loop.depth = width;
      loop.strides[1] = {.row = rows.stride(0), .depth = rows.stride(1)};
      data[1] = rows.data_ptr<double>() + (first * rows.stride(0));
      data[2] = right.data_ptr();
      multiply(loop, data.data(), /*accumulate=*/start.defined());
    }
  });
}

}  // namespace credence::math
