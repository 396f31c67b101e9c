#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/triangular.cpp"
#include <hwy/foreach_target.h>

#include "simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

/// Forward substitution, a few rows at a time, for a panel of right-hand sides.
template <class T, bool kUnitDiagonal>
struct Substitution {
  const Loop& loop;
  T* out;
  const T* a;
  const T* b;

  template <int kRows, int kVectors, bool kPartial>
  HWY_INLINE void solve(int64_t row, int64_t col, int64_t count) const {
    const auto [out_step, a_step, b_step, unused] = loop.strides;
    Block<T, kRows, kVectors, kPartial> block(count);
    block.read(b + row * b_step.row + col, b_step.row);
    block.template add_product<true>(a + row * a_step.row, a_step, out + col, out_step.row, row);
    const T* corner = a + row * (a_step.row + a_step.depth);
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if constexpr (!kUnitDiagonal) {
        const Vector<T> inverse = hn::Set(Tag<T>(), 1 / corner[r * (a_step.row + a_step.depth)]);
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

  template <int kVectors, bool kPartial>
  HWY_NOINLINE void run(int64_t col, int64_t count) const {
    // Single rows come first, where the sums are short.
    int64_t row = 0;
    for (; row < loop.rows % 4; ++row) solve<1, kVectors, kPartial>(row, col, count);
    for (; row < loop.rows; row += 4) solve<4, kVectors, kPartial>(row, col, count);
  }
};

template <class T, bool kUnitDiagonal>
void solve(const Loop& loop, void* const* data, bool /*accumulate*/) {
  const Substitution<T, kUnitDiagonal> substitution{loop, static_cast<T*>(data[0]), static_cast<const T*>(data[1]),
                                                    static_cast<const T*>(data[2])};
  // A block has only four rows, so where a panel is two vectors there are registers for a third. Such wide panels stop
  // before they would leave a single vector, which runs the worst.
  constexpr int kVectors = HWY_MAX(kPanelVectors, 3);
  constexpr int64_t kWide = kVectors * kLanes<T>;
  const int64_t left = loop.cols % kWide;
  const bool leaves_one = kVectors > kPanelVectors && loop.cols > kWide && left > 0 && left <= kLanes<T>;
  const int64_t wide = leaves_one ? loop.cols - left - kWide : loop.cols;
  for_each_panel<T, kVectors>(substitution, 0, wide);
  for_each_panel<T>(substitution, wide, loop.cols);
}

/// Turns column j of the matrix into that of its factor: l[i, j] = (a[i, j] - sum_k l[i, k] l[j, k]) / l[j, j].
template <class T>
struct Column {
  T* factor;
  int64_t step;
  int64_t j;
  T& pivot;

  template <int kVectors, bool kPartial>
  HWY_INLINE void run(int64_t i, int64_t count) const {
    const Tag<T> d;
    Block<T, 1, kVectors, kPartial> block(count);
    block.read(factor + j * step + i, 0);
    block.template add_product<true>(factor + j, {.depth = step}, factor + i, step, j);
    if (i <= j) {  // the first vector holds the diagonal, and entries above it that must stay zero
      pivot = std::sqrt(hn::ExtractLane(block.values[0][0], static_cast<size_t>(j - i)));
      block.values[0][0] = hn::IfThenZeroElse(hn::FirstN(d, static_cast<size_t>(j - i)), block.values[0][0]);
    }
    const Vector<T> inverse = hn::Set(d, 1 / pivot);
    CREDENCE_UNROLL
    for (int v = 0; v < kVectors; ++v) block.values[0][v] = hn::Mul(block.values[0][v], inverse);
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
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t i = 0; i < j; ++i) factor[j * step + i] = 0;
    for (int64_t i = j; i < size; ++i) factor[j * step + i] = matrix[i * from.row + j * from.depth];
  }
  error = 0;
  for (int64_t j = 0; j < size && error == 0; ++j) {
    T pivot = 0;
    for_each_panel<T, 4>(Column<T>{factor, step, j, pivot}, j - j % kLanes<T>, size);
    if (!(pivot > 0)) error = static_cast<int32_t>(j + 1);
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
