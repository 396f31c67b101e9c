// The register block on which matrix products, triangular solves and the Cholesky factorisation are built.
#if defined(CREDENCE_SIMD_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CREDENCE_SIMD_BLOCK_INL_H
#undef CREDENCE_SIMD_BLOCK_INL_H
#else
#define CREDENCE_SIMD_BLOCK_INL_H
#endif

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {

/// Cuts `length` into the fewest parts of about `most` at most, and gives their length. All but the last are whole
/// units.
HWY_INLINE int64_t even_part(int64_t length, int64_t most, int64_t unit = 1) {
  return length <= most ? length : hwy::DivCeil(length, hwy::DivCeil(length, most) * unit) * unit;
}

/// kRows by kVectors vectors of a matrix. With kPartial, the last vector of each row has only `count` lanes.
template <class T, int kRows, int kVectors, bool kPartial>
struct Block {
  Vector<T> values[kRows][kVectors];
  int64_t count;

  static constexpr bool partial(int v) { return kPartial && v == kVectors - 1; }

  HWY_INLINE explicit Block(int64_t last_lanes) : count(last_lanes) {
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) values[r][v] = hn::Zero(Tag<T>());
    }
  }

  HWY_INLINE void read(const T* from, int64_t row_stride) {
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) values[r][v] = load(from + r * row_stride + v * kLanes<T>, partial(v), count);
    }
  }

  HWY_INLINE void add(const T* from, int64_t row_stride) {
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v)
        values[r][v] = hn::Add(values[r][v], load(from + r * row_stride + v * kLanes<T>, partial(v), count));
    }
  }

  HWY_INLINE void write(T* to, int64_t row_stride) const {
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) store(values[r][v], to + r * row_stride + v * kLanes<T>, partial(v), count);
    }
  }

  /// Adds, or subtracts, the product of a [kRows, depth] and b [depth, this block's columns].
  template <bool kSubtract>
  HWY_INLINE void add_product(const T* a, Strides a_step, const T* b, int64_t b_step, int64_t depth) {
    for (; depth > 0; --depth, a += a_step.depth, b += b_step) {
      Vector<T> right[kVectors];
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) right[v] = load(b + v * kLanes<T>, partial(v), count);
      CREDENCE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Vector<T> left = hn::Set(Tag<T>(), a[r * a_step.row]);
        CREDENCE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          values[r][v] =
              kSubtract ? hn::NegMulAdd(left, right[v], values[r][v]) : hn::MulAdd(left, right[v], values[r][v]);
        }
      }
    }
  }
};

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
