#pragma once

#include "simd/kernels.h"

// Calls to the kernels from plain loops, where a call to ATen would cost more than the work.
namespace credence::simd {

/// The results come first among the operands.
template <class... Pointers>
void run_kernel(Kernel kernel, const Loop& loop, bool accumulate, const Pointers*... operands) {
  const std::array<void*, kMaxOperands> data{const_cast<Pointers*>(operands)...};
  kernel(loop, data.data(), accumulate);
}

/// out [rows, cols] = a [rows, depth] b [depth, cols]
struct Product {
  int64_t rows, depth, cols;
  int64_t out_step;  ///< from one row to the next
  Strides a_steps;
  int64_t b_step;
  Triangle wanted = Triangle::kFull;   ///< of out
  Triangle nonzero = Triangle::kFull;  ///< of a

  void operator()(double* out, const double* a, const double* b, bool accumulate = false) const {
    const Loop loop{.rows = rows,
                    .depth = depth,
                    .cols = cols,
                    .strides = {{{out_step, 0, 1}, a_steps, {0, b_step, 1}}},
                    .row_depth = nonzero,
                    .row_col = wanted};
    run_kernel(matmul_kernel(Type::kDouble), loop, accumulate, out, a, b);
  }
};

/// out [cols, rows] = in', for in [rows, cols]. The steps lead from one row of each to the next.
inline void transpose_into(double* out, int64_t out_step, const double* in, int64_t in_step, int64_t rows,
                           int64_t cols) {
  run_kernel(transpose_kernel(Type::kDouble),
             {.rows = cols, .cols = rows, .strides = {{{out_step, 0, 1}, {1, 0, in_step}}}}, false, out, in);
}

/// Applies a map of one input.
inline void map_in_place(Map op, double* values, int64_t count) {
  run_kernel(map_kernel(Type::kDouble, op, 0), {.cols = count}, false, values, values);
}

}  // namespace credence::simd
