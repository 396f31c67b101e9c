#include "state_space/scan/matrix.h"

#include <cmath>
#include <new>

namespace credence::state_space::scan {

Matrix::Matrix(int64_t rows, int64_t cols, Fill fill) : rows_(padded(rows)), stride_(padded(cols)) {
  if (rows_ * stride_ == 0) return;
  data_ = hwy::AllocateAligned<double>(rows_ * stride_);
  if (!data_) throw std::bad_alloc();
  if (fill == Fill::kZeros) clear();
}

Matrix Matrix::clone() const {
  Matrix other(rows_, stride_, Fill::kNothing);
  std::copy_n(data_.get(), rows_ * stride_, other.data_.get());
  return other;
}

void copy(Rows out, Rows from, int64_t count, int64_t width) {
  if (out.stride == width && from.stride == width) {
    std::copy_n(from.data, count * width, out.data);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    // A constant size saves a call for the commonest rows.
    width == simd::kRowUnit ? std::copy_n(from[i], simd::kRowUnit, out[i]) : std::copy_n(from[i], width, out[i]);
  }
}

double largest(Rows a, int64_t count, int64_t width) {
  double most = 0;
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < width; ++j) most = std::max(most, std::abs(a[i][j]));
  }
  return most;
}

void cross_out(Rows a, int64_t index, int64_t size) {
  for (int64_t j = 0; j < size; ++j) a[index][j] = a[j][index] = 0;
}

void read_symmetric(Rows out, const Array& array, int64_t t, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) out[i][j] = out[j][i] = 0.5 * (array(t, i, j) + array(t, j, i));
  }
}

void multiply(Product mode, Rows out, Factor a, Rows b, int64_t count, int64_t depth, int64_t width) {
  if (count == 0 || depth == 0 || width == 0) return;
  const bool adds = mode == Product::kAdd || mode == Product::kAddLower;
  constexpr int64_t kMostUnblocked = 512;
  if (count * depth * width <= kMostUnblocked && width == padded(width)) {
    return simd::row_kernels().dense_product(out, {a.data, a.row}, a.col, b, adds ? out : Rows(), count, depth, width);
  }
  simd::Loop loop{.rows = count, .depth = depth, .cols = width};
  loop.strides[0] = {.row = out.stride, .col = 1};
  loop.strides[1] = {.row = a.row, .depth = a.col};
  loop.strides[2] = {.depth = b.stride, .col = 1};
  if (mode == Product::kSetLower || mode == Product::kAddLower) loop.row_col = simd::Triangle::kLower;
  const std::array<void*, 3> data = {out.data, a.data, b.data};
  simd::matmul_kernel(simd::Type::kDouble)(loop, data.data(), adds);
}

Operator::Operator(const Array& array, int64_t rows, int64_t cols)
    : array_(array),
      rows_(rows),
      cols_(cols),
      dense_(rows, cols),
      starts_(rows + 1),
      columns_(rows * cols),
      values_(rows * cols),
      half_(rows, cols),
      half_transposed_(cols, rows) {}

void Operator::load(int64_t t) {
  constexpr int64_t kLeastDense = 10;  // below this size, setting up a blocked product costs more than it saves
  int64_t count = 0;
  for (int64_t i = 0; i < rows_; ++i) {
    for (int64_t j = 0; j < cols_; ++j) {
      const double value = dense_[i][j] = values_[count] = array_(t, i, j);
      columns_[count] = j;
      count += value != 0 ? 1 : 0;
    }
    starts_[i + 1] = count;
  }
  is_dense_ = std::min(rows_, cols_) >= kLeastDense && 2 * count > rows_ * cols_;
  step_ = t;
}

void Operator::apply(Product mode, Rows out, Rows b, int64_t width, Rows add) const {
  if (!is_dense_)
    return kernels_.sparse_product(out, {rows_, starts_.data(), columns_.data(), values_.data()}, b, add, width);
  if (add.data != nullptr) copy(out, add, rows_, width);
  const Product fresh = mode == Product::kAdd ? Product::kSet : Product::kSetLower;
  multiply(add.data == nullptr ? fresh : mode, out, dense_, b, rows_, cols_, width);
}

void Operator::sandwich(Rows out, Rows b, Rows add) {
  apply(half_, b, padded(cols_));
  kernels_.transpose(half_transposed_, half_, padded(rows_), padded(cols_));
  apply(Product::kAddLower, out, half_transposed_, padded(rows_), add);
  kernels_.mirror(out, padded(rows_));
}

}  // namespace credence::state_space::scan
