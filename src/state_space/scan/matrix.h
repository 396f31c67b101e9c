#pragma once

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <vector>

#include "simd/kernels.h"
#include "simd/rows.h"
#include "state_space/scan/problem.h"

namespace credence::state_space::scan {

using simd::Rows;

constexpr int64_t padded(int64_t size) { return (size + simd::kRowUnit - 1) / simd::kRowUnit * simd::kRowUnit; }

/// Has room for whole units of rows and of columns. The kernels run over that padding, so it is kept at zero.
class Matrix {
 public:
  enum class Fill : bool { kZeros, kNothing };

  Matrix() = default;
  Matrix(int64_t rows, int64_t cols, Fill fill = Fill::kZeros);

  double* operator[](int64_t row) const { return data_.get() + (row * stride_); }
  operator Rows() const { return {data_.get(), stride_}; }
  [[nodiscard]] Rows from(int64_t row, int64_t col = 0) const { return {(*this)[row] + col, stride_}; }
  [[nodiscard]] int64_t stride() const { return stride_; }
  [[nodiscard]] Matrix clone() const;
  void clear() const { std::fill_n(data_.get(), rows_ * stride_, 0.0); }

 private:
  hwy::AlignedFreeUniquePtr<double[]> data_;
  int64_t rows_ = 0;
  int64_t stride_ = 0;
};

/// A padded vector.
inline std::vector<double> zeros(int64_t size) { return std::vector<double>(padded(size)); }

inline double dot(const double* a, const double* b, int64_t size) {
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

void copy(Rows out, Rows from, int64_t count, int64_t width);
double largest(Rows a, int64_t count, int64_t width);
/// Sets row and column `index` of a square matrix to zero.
void cross_out(Rows a, int64_t index, int64_t size);
/// The symmetric part of a matrix of the array.
void read_symmetric(Rows out, const Array& array, int64_t t, int64_t size);

/// The left factor of a product, which may be transposed.
struct Factor {
  Factor(Rows rows) : data(rows.data), row(rows.stride) {}
  Factor(const Matrix& matrix) : Factor(Rows(matrix)) {}
  [[nodiscard]] Factor transposed() const {
    Factor other = *this;
    std::swap(other.row, other.col);
    return other;
  }

  double* data;
  int64_t row;
  int64_t col = 1;
};

/// The lower kinds leave the upper triangle undefined.
enum class Product : uint8_t { kSet, kAdd, kSetLower, kAddLower };

/// The product of a [count, depth] and b [depth, width].
void multiply(Product mode, Rows out, Factor a, Rows b, int64_t count, int64_t depth, int64_t width);

/// A matrix of the system, which multiplies from the left in the way that its zeros make quickest.
class Operator {
 public:
  Operator(const Array& array, int64_t rows, int64_t cols);

  /// Takes its value at this step.
  void move_to(int64_t t) {
    if (step_ < 0 || (array_.step != 0 && step_ != t)) load(t);
  }
  [[nodiscard]] const double* row(int64_t index) const { return dense_[index]; }

  /// out = this b + add, where add may be null.
  void apply(Rows out, Rows b, int64_t width, Rows add = {}) const { apply(Product::kAdd, out, b, width, add); }
  /// out = this b this' + add, exactly symmetric; `out` may be the symmetric b.
  void sandwich(Rows out, Rows b, Rows add = {});
  /// this b and its transpose, as the last sandwich() left them.
  [[nodiscard]] Rows half() const { return half_; }
  [[nodiscard]] Rows half_transposed() const { return half_transposed_; }

 private:
  void load(int64_t t);
  void apply(Product mode, Rows out, Rows b, int64_t width, Rows add) const;

  const simd::RowKernels& kernels_ = simd::row_kernels();
  Array array_;
  int64_t rows_;
  int64_t cols_;
  int64_t step_ = -1;
  bool is_dense_ = false;
  Matrix dense_;
  std::vector<int64_t> starts_;
  std::vector<int64_t> columns_;
  std::vector<double> values_;
  Matrix half_;
  Matrix half_transposed_;
};

}  // namespace credence::state_space::scan
