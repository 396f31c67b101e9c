#pragma once

#include "core/numbers.h"
#include "simd/kernels.h"

// The vector kernels on plain doubles, where a call to ATen would cost more than the work.
namespace credence::propagation {

template <class... Pointers>
void run_kernel(simd::Kernel kernel, const simd::Loop& loop, bool accumulate, const Pointers*... operands) {
  const std::array<void*, simd::kMaxOperands> data{const_cast<Pointers*>(operands)...};
  kernel(loop, data.data(), accumulate);
}

/// out [rows, cols] = a [rows, depth] b [depth, cols]
struct Product {
  int64_t rows, depth, cols;
  int64_t out_step;  ///< from one row to the next
  simd::Strides a_steps;
  int64_t b_step;
  simd::Triangle wanted = simd::Triangle::kFull;   ///< of out
  simd::Triangle nonzero = simd::Triangle::kFull;  ///< of a

  void operator()(double* out, const double* a, const double* b, bool accumulate = false) const {
    const simd::Loop loop{.rows = rows,
                          .depth = depth,
                          .cols = cols,
                          .strides = {{{out_step, 0, 1}, a_steps, {0, b_step, 1}}},
                          .row_depth = nonzero,
                          .row_col = wanted};
    run_kernel(simd::matmul_kernel(simd::Type::kDouble), loop, accumulate, out, a, b);
  }
};

/// out [cols, rows] = in', for in [rows, cols]. The steps lead from one row of each to the next.
inline void transpose(double* out, int64_t out_step, const double* in, int64_t in_step, int64_t rows, int64_t cols) {
  run_kernel(simd::transpose_kernel(simd::Type::kDouble),
             {.rows = cols, .cols = rows, .strides = {{{out_step, 0, 1}, {1, 0, in_step}}}}, false, out, in);
}

}  // namespace credence::propagation
