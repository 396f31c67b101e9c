#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/triangular.cpp"
#include <hwy/foreach_target.h>

#include "simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

/// Forward substitution for a few rows, given the solution's rows above them.
template <class T, bool kUnitDiagonal>
struct Substitution {
  const Loop& loop;
  T* out;
  const T* a;
  const T* b;
  int64_t row = 0;
  T inverses[4] = {};  // of the diagonal

  template <int kRows, int kVectors, bool kPartial>
  HWY_INLINE void run(int64_t col, int64_t count) const {
    const auto [out_step, a_step, b_step, unused] = loop.strides;
    Block<T, kRows, kVectors, kPartial> block(count);
    block.read(b + row * b_step.row + col, b_step.row);
    block.template add_product<true>(a + row * a_step.row, a_step, out + col, out_step.row, row);
    const T* corner = a + row * (a_step.row + a_step.depth);
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if constexpr (!kUnitDiagonal) {
        const Vector<T> inverse = hn::Set(Tag<T>(), inverses[r]);
        CREDENCE_UNROLL
        for (int v = 0; v < kVectors; ++v) block.values[r][v] = hn::Mul(block.values[r][v], inverse);
      }
      CREDENCE_UNROLL
      for (int below = r + 1; below < kRows; ++below) {
        const Vector<T> factor = hn::Set(Tag<T>(), corner[below * a_step.row + r * a_step.depth]);
        CREDENCE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          block.values[below][v] = hn::NegMulAdd(factor, block.values[r][v], block.values[below][v]);
        }
      }
    }
    block.write(out + row * out_step.row + col, out_step.row);
  }

  template <int kRows>
  HWY_INLINE void solve_next(int64_t cols) {
    if constexpr (!kUnitDiagonal) {
      const int64_t step = loop.strides[1].row + loop.strides[1].depth;
      CREDENCE_UNROLL
      for (int r = 0; r < kRows; ++r) inverses[r] = 1 / a[(row + r) * step];
    }
    for_each_block<T, kRows>(*this, cols);
    row += kRows;
  }
};

template <class T, bool kUnitDiagonal>
void solve(const Loop& loop, void* const* data, bool /*accumulate*/) {
  for_each_group<T>(loop.cols, loop.rows, [&](int64_t left, int64_t right) HWY_ATTR {
    Substitution<T, kUnitDiagonal> substitution{loop, static_cast<T*>(data[0]) + left, static_cast<const T*>(data[1]),
                                                static_cast<const T*>(data[2]) + left};
    // Single rows come first, where the sums are short.
    while (substitution.row < loop.rows % 4) substitution.template solve_next<1>(right - left);
    while (substitution.row < loop.rows) substitution.template solve_next<4>(right - left);
  });
}

/// Turns column j of the matrix into that of its factor: l[i, j] = (a[i, j] - sum_k l[i, k] l[j, k]) / l[j, j].
template <class T>
struct Column {
  T* factor;
  int64_t step;
  const T* column;
  int64_t j;
  T& pivot;  // l[j, j]^2
  T& inverse;

  template <int kVectors, bool kPartial>
  HWY_INLINE void run(int64_t i, int64_t count) const {
    const Tag<T> d;
    Block<T, 1, kVectors, kPartial> block(count);
    block.read(column + i, 0);
    block.template add_product<true>(factor + j, {.depth = step}, factor + i, step, j);
    if (i <= j) {  // the first vector holds the diagonal, and entries above it that must stay zero
      pivot = hn::ExtractLane(block.values[0][0], static_cast<size_t>(j - i));
      inverse = 1 / std::sqrt(pivot);
      block.values[0][0] = hn::IfThenZeroElse(hn::FirstN(d, static_cast<size_t>(j - i)), block.values[0][0]);
    }
    CREDENCE_UNROLL
    for (int v = 0; v < kVectors; ++v) block.values[0][v] = hn::Mul(block.values[0][v], hn::Set(d, inverse));
    block.write(factor + j * step + i, 0);
  }
};

template <class T>
void cholesky(const Loop& loop, void* const* data, bool /*accumulate*/) {
  T* factor = static_cast<T*>(data[0]);
  auto& error = *static_cast<int32_t*>(data[1]);
  const T* matrix = static_cast<const T*>(data[2]);
  const int64_t size = loop.rows;
  const int64_t step = loop.strides[0].depth;
  const Strides from = loop.strides[2];
  error = 0;
  for (int64_t j = 0; j < size; ++j) {
    T* own = factor + j * step;
    const T* column = matrix + j * from.depth;
    const int64_t top = j & -kLanes<T>;
    for (int64_t i = 0; i < top; i += kLanes<T>) store(hn::Zero(Tag<T>()), own + i);
    if (from.row != 1) {
      for (int64_t i = top; i < size; ++i) own[i] = column[i * from.row];
      column = own;
    }
    T pivot = 0;
    T inverse = 0;
    for_each_panel<T, 4>(Column<T>{factor, step, column, j, pivot, inverse}, top, size);
    if (!(pivot > 0) && error == 0) error = static_cast<int32_t>(j + 1);
  }
}

}  // namespace

Kernel find_solve(Type type, bool unit_diagonal) {
  if (type == Type::kFloat) return unit_diagonal ? &solve<float, true> : &solve<float, false>;
  return unit_diagonal ? &solve<double, true> : &solve<double, false>;
}

Kernel find_cholesky(Type type) { return type == Type::kFloat ? &cholesky<float> : &cholesky<double>; }

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(find_solve);
HWY_EXPORT(find_cholesky);

Kernel solve_kernel(Type type, bool unit_diagonal) { return HWY_DYNAMIC_DISPATCH(find_solve)(type, unit_diagonal); }

Kernel cholesky_kernel(Type type) { return HWY_DYNAMIC_DISPATCH(find_cholesky)(type); }

}  // namespace credence::simd
#endif
