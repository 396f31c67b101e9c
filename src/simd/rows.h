#pragma once

#include <cstdint>

// Operations on the rows of small float64 matrices, for recursions that need several at each step.
namespace credence::simd {

/// Every `width` below is a multiple of this, and rows have room for it.
inline constexpr int64_t kRowUnit = 4;

struct Rows {
  double* data = nullptr;
  int64_t stride = 0;

  double* operator[](int64_t row) const { return data + (row * stride); }
};

/// Row i has the entries from starts[i] up to starts[i + 1].
struct SparseRows {
  int64_t count;
  const int64_t* starts;
  const int64_t* columns;
  const double* values;
};

struct RowKernels {
  /// out = a b + add, where add may be null.
  void (*sparse_product)(Rows out, const SparseRows& a, Rows b, Rows add, int64_t width);
  /// The same for a small a whose element (i, j) is a[i][j a_step].
  void (*dense_product)(Rows out, Rows a, int64_t a_step, Rows b, Rows add, int64_t count, int64_t depth,
                        int64_t width);
  /// out = weights' a. Wide rows are skipped where the weight is zero.
  void (*combine)(double* out, const double* weights, Rows a, int64_t count, int64_t width);
  /// out += scale column row', skipping the zeros of the column.
  void (*add_outer)(Rows out, double scale, const double* column, const double* row, int64_t count, int64_t width);
  /// out += scale (a b' + b a')
  void (*add_symmetric)(Rows out, double scale, const double* a, const double* b, int64_t count, int64_t width);
  /// out += a
  void (*add)(Rows out, Rows a, int64_t count, int64_t width);
  /// out = a row
  void (*dots)(double* out, Rows a, const double* row, int64_t count, int64_t width);
  /// out = a'. Here `count` is a multiple of the unit too.
  void (*transpose)(Rows out, Rows a, int64_t count, int64_t width);
  /// Copies the lower triangle of a square matrix to the upper one.
  void (*mirror)(Rows a, int64_t width);
  /// Folds `row`, an equation with this variance, into `count` others by Givens rotations without square roots
  /// (Gentleman 1973). Equation j has variances[j], and its leading 1 in column first + j. Gives the variance of what
  /// is left in `row`. The columns from `first` to each leading one are left with rounding errors, not zeros.
  double (*rotate)(double* row, double variance, Rows equations, double* variances, int64_t first, int64_t count,
                   int64_t width);
};

const RowKernels& row_kernels();

}  // namespace credence::simd
