#include "simd/matmul.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/matmul.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>

#include "simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

constexpr int64_t kPanelBytes = 32768;   // of b, so that it stays in the first-level cache while a streams past
constexpr int64_t kBlockBytes = 196608;  // of a, so that it stays in the second while the groups take turns
constexpr int64_t kRowsWorthPacking = 48;
constexpr int64_t kWorkWorthSampling = 16384;  // multiplications of vectors, before the factors are searched for zeros

constexpr int64_t kDepthWorthPrefetching = 96;  // long enough to hide a miss on the result

template <class T>
constexpr int64_t kDeepest = kPanelBytes / (kPanelVectors * kLanes<T> * sizeof(T));

/// Whether rows of `width` elements, `step` apart, start on whole vectors and fall evenly on the cache's sets.
template <class T>
HWY_INLINE bool spreads_over_cache(const T* first, int64_t step, int64_t width) {
  const auto start = static_cast<int64_t>(reinterpret_cast<uintptr_t>(first) / sizeof(T));
  const int64_t stride_alignment = step & -step;
  return start % kLanes<T> == 0 && stride_alignment >= kLanes<T> && stride_alignment <= width && step <= 8 * width;
}

/// A few rows of a product. Their blocks all have the same depth, so that little is done between them.
template <class T>
struct Strip {
  T* out;
  const T* a;
  const T* b;
  int64_t out_step;
  Strides a_step;
  int64_t b_step;
  int64_t depth;
  Triangle diagonal;  // a's triangle, if the depth ends with these rows' part of its diagonal, or for kUpper starts so
  bool accumulate;

  template <int kRows, int kVectors, bool kPartial>
  HWY_INLINE void run(int64_t col, int64_t count) const {
    T* corner = out + col;
    if (depth >= kDepthWorthPrefetching) {
      const T* row = corner;
      CREDENCE_UNROLL
      for (int r = 0; r < kRows; ++r, row += out_step) {
        CREDENCE_UNROLL
        for (int v = 0; v <= kVectors; ++v) hwy::Prefetch(row + v * kLanes<T> - (v == kVectors));
      }
    }
    Block<T, kRows, kVectors, kPartial> block(count);
    constexpr bool kHasCorner = kRows == 4 || kRows == 6;
    const int64_t whole = kHasCorner && diagonal != Triangle::kFull ? depth - (kRows - 1) : depth;
    const T* left = a;
    const T* right = b + col;
    if (kHasCorner && diagonal == Triangle::kUpper) {
      block.template add_corner<false>(left, a_step, right, b_step);
      left += (kRows - 1) * a_step.depth, right += (kRows - 1) * b_step;
    }
    block.template add_product<false>(left, a_step, right, b_step, whole);
    if (kHasCorner && diagonal == Triangle::kLower)
      block.template add_corner<true>(left + whole * a_step.depth, a_step, right + whole * b_step, b_step);
    if (accumulate) block.add(corner, out_step);  // last, since each term added to a large total loses digits
    block.write(corner, out_step);
  }

  HWY_INLINE void multiply(int64_t rows, int64_t cols) const {
    if (rows == 6) return for_each_block<T, 6>(*this, cols);
    if (rows == 4) return for_each_block<T, 4>(*this, cols);
    if (rows == 5) return for_each_block<T, 5>(*this, cols);
    if (rows == 3) return for_each_block<T, 3>(*this, cols);
    rows == 2 ? for_each_block<T, 2>(*this, cols) : for_each_block<T, 1>(*this, cols);
  }
};

/// What one slab of the depth, [begin, end), contributes to the rows [top, bottom) of some of the batches.
template <class T>
struct Slab {
  const Loop& loop;
  T* out;
  const T* a;
  const T* b;
  int64_t begin;
  int64_t end;
  int64_t top;
  int64_t bottom;
  int64_t batches;
  bool accumulate;

  /// The columns [left, right) of b. Its row k, in [first, last), starts at data + (k - first) step.
  struct Group {
    const T* data;
    int64_t step, first, last, left, right;
  };

  void run() const {
    // A triangle in b gives each panel its own depth.
    const int64_t depth = loop.depth_col == Triangle::kFull ? end - begin : kDeepest<T>;
    for_each_group<T>(loop.cols, depth, [&](int64_t left, int64_t right) HWY_ATTR {
      const int64_t first = loop.depth_col == Triangle::kLower ? HWY_MAX(begin, left) : begin;
      const int64_t last = loop.depth_col == Triangle::kUpper ? HWY_MIN(end, right) : end;
      const int64_t step = loop.strides[2].depth;
      const Group group{b + first * step + left, step, first, last, left, right};
      // Rows that lie far apart would evict each other, so they are gathered when enough rows of a will reuse them.
      const bool is_dense = step == right - left && step % kLanes<T> == 0;
      const bool packs = batches * (bottom - top) >= kRowsWorthPacking && right - left >= kLanes<T> && !is_dense &&
                         !spreads_over_cache(group.data, step, right - left);
      packs ? pack_and_multiply(group) : multiply(group);
    });
  }

  HWY_NOINLINE void pack_and_multiply(Group group) const {
    HWY_ALIGN T packed[2 * kPanelBytes / sizeof(T)];
    const int64_t cols = group.right - group.left;
    const int64_t step = hwy::DivCeil(cols, kLanes<T>) * kLanes<T>;
    for (int64_t k = 0; k < group.last - group.first; ++k) {
      const T* from = group.data + k * group.step;
      T* to = packed + k * step;
      for (int64_t col = 0; col < cols - kLanes<T>; col += kLanes<T>) store(load(from + col), to + col);
      store(load(from + cols - kLanes<T>), to + cols - kLanes<T>);
    }
    group.data = packed;
    group.step = step;
    multiply(group);
  }

  /// Fewer than four rows cannot keep the multipliers busy.
  [[nodiscard]] HWY_INLINE static int64_t strip_height(int64_t rows_left, bool prefers_four) {
    if (rows_left <= 6) return rows_left;
    if (prefers_four) return rows_left % 4 == 0 || rows_left == 7 ? 4 : 5 + (rows_left % 4 > 1);
    return rows_left == 7 || rows_left == 8 ? 4 : rows_left == 9 || rows_left == 13 ? 5 : 6;
  }

  HWY_NOINLINE void multiply(const Group& group) const {
    const Strides a_step = loop.strides[1];
    const int64_t out_step = loop.strides[0].row;
    const int64_t vectors = hwy::DivCeil(group.right - group.left, kLanes<T>);
    // Blocks of four rows are three vectors wide, and waste less beside a diagonal.
    const bool has_diagonal =
        loop.row_col != Triangle::kFull || (loop.row_depth != Triangle::kFull && vectors % 3 == 0);
    const bool prefers_four = block_vectors(4) > block_vectors(6) && vectors > 2 && (vectors % 2 == 1 || has_diagonal);
    Strip<T> strip{nullptr, nullptr, nullptr, out_step, a_step, group.step, 0, Triangle::kFull, accumulate};
    for (int64_t batch = 0; batch < batches; ++batch) {
      for (int64_t row = top, rows = 0; row < bottom; row += rows) {
        rows = strip_height(bottom - row, prefers_four);
        const int64_t first = loop.row_depth == Triangle::kUpper ? HWY_MAX(group.first, row) : group.first;
        const int64_t last = loop.row_depth == Triangle::kLower ? HWY_MIN(group.last, row + rows) : group.last;
        T* line = out + batch * loop.out_batch + row * out_step;
        int64_t left = group.left;
        int64_t right = group.right;
        if (loop.row_col != Triangle::kFull) {
          // Only whole vectors are shed on the far side of the result's diagonal.
          if (loop.row_col == Triangle::kUpper) left = HWY_MIN(right, HWY_MAX(left, row & -kLanes<T>));
          if (loop.row_col == Triangle::kLower)
            right = HWY_MAX(left, HWY_MIN(right, (row + rows + kLanes<T> - 1) & -kLanes<T>));
          if (!accumulate) clear(line, rows, group.left, left), clear(line, rows, right, group.right);
        }
        if (left == right || (last <= first && accumulate)) continue;
        strip.out = line + left;
        strip.a = a + batch * loop.a_batch + row * a_step.row + first * a_step.depth;
        strip.b = group.data + (first - group.first) * group.step + (left - group.left);
        strip.depth = last - first;
        const bool has_corner =
            last - first >= rows && (loop.row_depth == Triangle::kLower ? last == row + rows : first == row);
        strip.diagonal = has_corner ? loop.row_depth : Triangle::kFull;
        strip.multiply(rows, right - left);
      }
    }
  }

  HWY_INLINE void clear(T* line, int64_t rows, int64_t left, int64_t right) const {
    for (int64_t col = left; col < right; col += kLanes<T>) {
      for (int64_t r = 0; r < rows; ++r)
        store(hn::Zero(Tag<T>()), line + r * loop.strides[0].row + col, col + kLanes<T> > right, right - col);
    }
  }
};

template <class T>
void matmul(const Loop& loop, void* const* data, bool accumulate) {
  const bool is_full =
      loop.row_depth == Triangle::kFull && loop.depth_col == Triangle::kFull && loop.row_col == Triangle::kFull;
  if (is_full && loop.batches * loop.rows * loop.depth * loop.cols >= kWorkWorthSampling * kLanes<T> &&
      try_sparse_matmul(sizeof(T) == 4 ? Type::kFloat : Type::kDouble, loop, data, accumulate))
    return;

  const int64_t thickness = even_part(loop.depth, kDeepest<T>);
  constexpr auto kBlockElements = static_cast<int64_t>(kBlockBytes / sizeof(T));
  const bool is_small = loop.batches * loop.rows * thickness <= kBlockElements;  // too small to spare a division
  const int64_t most_rows = is_small ? loop.batches * loop.rows : kBlockElements / thickness;
  const int64_t height = even_part(loop.rows, most_rows, 12);
  const int64_t batches = loop.batches == 1 ? 1 : HWY_MAX(most_rows / loop.rows, 1);
  for (int64_t batch = 0; batch < loop.batches; batch += batches) {
    for (int64_t top = 0; top < loop.rows; top += height) {
      for (int64_t begin = 0; begin < loop.depth; begin += thickness) {
        const Slab<T> slab{loop,
                           static_cast<T*>(data[0]) + batch * loop.out_batch,
                           static_cast<const T*>(data[1]) + batch * loop.a_batch,
                           static_cast<const T*>(data[2]),
                           begin,
                           HWY_MIN(begin + thickness, loop.depth),
                           top,
                           HWY_MIN(top + height, loop.rows),
                           HWY_MIN(batches, loop.batches - batch),
                           accumulate || begin > 0};
        slab.run();
      }
    }
  }
}

}  // namespace

Kernel find_matmul(Type type) { return type == Type::kFloat ? &matmul<float> : &matmul<double>; }

int64_t find_panel_width(Type type) { return kPanelVectors * (type == Type::kFloat ? kLanes<float> : kLanes<double>); }

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(find_matmul);
HWY_EXPORT(find_panel_width);

Kernel matmul_kernel(Type type) { return HWY_DYNAMIC_DISPATCH(find_matmul)(type); }

int64_t panel_width(Type type) { return HWY_DYNAMIC_DISPATCH(find_panel_width)(type); }

}  // namespace credence::simd
#endif
