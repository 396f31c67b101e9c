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

/// kRows by kVectors vectors of a matrix. With kPartial, the last vector of each row has only `count` lanes of its own.
/// It then overlaps the one before, if there is one, since a processor without masks moves a part of a vector in
/// pieces.
template <class T, int kRows, int kVectors, bool kPartial>
struct Block {
  Vector<T> values[kRows][kVectors];
  int64_t count;

  static constexpr bool kIsMasked = kPartial && kVectors == 1;

  HWY_INLINE explicit Block(int64_t last_lanes) : count(last_lanes) {
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) values[r][v] = hn::Zero(Tag<T>());
    }
  }

  [[nodiscard]] HWY_INLINE int64_t start(int v) const {
    return kPartial && v > 0 && v == kVectors - 1 ? ((v - 1) * kLanes<T>)+count : v * kLanes<T>;
  }

  HWY_INLINE void read(const T* from, int64_t row_stride) {
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r, from += row_stride) {
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) values[r][v] = load(from + start(v), kIsMasked, count);
    }
  }

  HWY_INLINE void add(const T* from, int64_t row_stride) {
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r, from += row_stride) {
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) values[r][v] = hn::Add(values[r][v], load(from + start(v), kIsMasked, count));
    }
  }

  /// Where two vectors overlap, the earlier one's lanes are kept.
  HWY_INLINE void write(T* to, int64_t row_stride) const {
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r, to += row_stride) {
      CREDENCE_UNROLL
      for (int v = kVectors - 1; v >= 0; --v) store(values[r][v], to + start(v), kIsMasked, count);
    }
  }

  /// Adds, or subtracts, the product of a [kRows, depth] and b [depth, this block's columns].
  template <bool kSubtract>
  HWY_INLINE void add_product(const T* a, Strides a_step, const T* b, int64_t b_step, int64_t depth) {
    for (; depth > 0; --depth, a += a_step.depth, b += b_step) add_term<kSubtract>(a, a_step.row, b, 0, kRows);
  }

  /// Adds such a product of depth kRows - 1, where a[r, k] is zero for k >= r with kLower, and otherwise for k < r.
  template <bool kLower>
  HWY_INLINE void add_corner(const T* a, Strides a_step, const T* b, int64_t b_step) {
    CREDENCE_UNROLL
    for (int k = 1; k < kRows; ++k, a += a_step.depth, b += b_step)
      add_term<false>(a, a_step.row, b, kLower ? k : 0, kLower ? kRows : k);
  }

 private:
  template <bool kSubtract>
  HWY_INLINE void add_term(const T* a, int64_t a_step, const T* b, int top, int bottom) {
    Vector<T> right[kVectors];
    CREDENCE_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = load(b + start(v), kIsMasked, count);
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (r < top || r >= bottom) continue;
      const Vector<T> left = hn::Set(Tag<T>(), a[r * a_step]);
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        values[r][v] =
            kSubtract ? hn::NegMulAdd(left, right[v], values[r][v]) : hn::MulAdd(left, right[v], values[r][v]);
      }
    }
  }
};

/// The vectors in a block of this many rows: fewer rows leave registers for more.
constexpr int block_vectors(int rows) { return rows > 4 ? kPanelVectors : rows > 2 ? HWY_MAX(kPanelVectors, 3) : 4; }

/// Covers kRows by `cols` with blocks, through strip.run<rows, vectors, partial>(col, lanes in the last vector).
/// Narrower blocks come first, and none is a single vector if that can be helped, since that runs the worst.
template <class T, int kRows, int kVectors = block_vectors(kRows), class Strip>
HWY_NOINLINE void for_each_block(const Strip& strip, int64_t cols) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  int64_t col = 0;
  if constexpr (kVectors > 1) {
    col = static_cast<int64_t>(hwy::DivCeil(static_cast<size_t>(cols), size_t{kLanes<T>}) % kVectors) * kLanes<T>;
    if (kVectors > 2 && col == kLanes<T>) col += kWidth;
    if (col > 0) for_each_block<T, kRows, kVectors - 1>(strip, HWY_MIN(col, cols));
  }
  for (; col + kWidth <= cols; col += kWidth) strip.template run<kRows, kVectors, false>(col, kLanes<T>);
  if (col < cols) strip.template run<kRows, kVectors, true>(col, cols - col - (kWidth - kLanes<T>));
}

/// Calls body(left, right) for groups of the columns, each of which stays in the first-level cache at this depth.
/// A group holds at most twice kGroupBytes, or a panel and a vector.
template <class T, class Body>
HWY_INLINE void for_each_group(int64_t cols, int64_t depth, const Body& body) {
  constexpr int64_t kGroupBytes = 24576;
  constexpr int64_t kPanel = kPanelVectors * kLanes<T>;
  constexpr int64_t kUnit = 6 * kLanes<T>;  // suits blocks of two vectors, and of three
  constexpr auto kElements = static_cast<int64_t>(kGroupBytes / sizeof(T));
  if (cols * depth <= kElements) return body(0, cols);
  const int64_t most = kElements / depth;
  const int64_t width = kPanelVectors == 2 && most >= kUnit ? most / kUnit * kUnit : HWY_MAX(most & -kPanel, kPanel);
  const int64_t sliver = most < kPanel ? kLanes<T> : kPanel;  // joins the group before it
  for (int64_t left = 0, right = 0; left < cols; left = right) {
    right = left + width + sliver < cols ? left + width : cols;
    body(left, right);
  }
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
