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
constexpr int64_t kBlockBytes = 196608;  // of a, so that it stays in the second while the panels take turns
constexpr int64_t kRowsWorthPacking = 48;
constexpr int64_t kWorkWorthSampling = 16384;  // multiplications of vectors, before the factors are searched for zeros

constexpr int64_t kDepthWorthPrefetching = 32;  // long enough to hide a miss on the result

/// Whether rows of `width` elements, `step` apart, start on whole vectors and fall evenly on the cache's sets.
template <class T>
HWY_INLINE bool spreads_over_cache(const T* first, int64_t step, int64_t width) {
  const auto start = static_cast<int64_t>(reinterpret_cast<uintptr_t>(first) / sizeof(T));
  const int64_t stride_alignment = step & -step;
  return start % kLanes<T> == 0 && stride_alignment >= kLanes<T> && stride_alignment <= width && step <= 8 * width;
}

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

  /// A panel of b, whose row k starts at data + (k - first) step.
  struct Panel {
    const T* data;
    int64_t step, first, last, col, count;
  };

  HWY_INLINE T* at(int64_t row, int64_t col) const { return out + row * loop.strides[0].row + col; }

  template <int kRows, int kVectors, bool kPartial>
  HWY_NOINLINE void narrower(const Panel& panel, int64_t row) const {
    multiply<kRows, kVectors, kPartial>(panel, row);
  }

  template <int kRows, int kVectors, bool kPartial>
  HWY_INLINE void multiply(const Panel& panel, int64_t row) const {
    const int64_t first = loop.row_depth == Triangle::kUpper ? HWY_MAX(panel.first, row) : panel.first;
    const int64_t last = loop.row_depth == Triangle::kLower ? HWY_MIN(panel.last, row + kRows) : panel.last;
    if constexpr (kVectors > 1) {
      // A block that the diagonal of a triangular result cuts sheds the vectors on the far side of it.
      constexpr int64_t kRest = (kVectors - 1) * kLanes<T>;
      if (loop.row_col == Triangle::kLower && panel.col + kRest >= row + kRows) {
        if (!accumulate)
          Block<T, kRows, 1, kPartial>(panel.count).write(at(row, panel.col + kRest), loop.strides[0].row);
        return narrower<kRows, kVectors - 1, false>(panel, row);
      }
      if (loop.row_col == Triangle::kUpper && panel.col + kLanes<T> <= row) {
        if (!accumulate) Block<T, kRows, 1, false>(0).write(at(row, panel.col), loop.strides[0].row);
        Panel rest = panel;
        rest.data += kLanes<T>;
        rest.col += kLanes<T>;
        return narrower<kRows, kVectors - 1, kPartial>(rest, row);
      }
    }
    const bool unwanted = (loop.row_col == Triangle::kLower && panel.col >= row + kRows) ||
                          (loop.row_col == Triangle::kUpper && panel.col + kLanes<T> <= row);
    const int64_t depth = unwanted ? 0 : last - first;
    if (depth <= 0 && accumulate) return;
    const Strides a_step = loop.strides[1];
    const int64_t out_step = loop.strides[0].row;
    T* corner = at(row, panel.col);
    if (depth >= kDepthWorthPrefetching) {
      CREDENCE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        CREDENCE_UNROLL
        for (int v = 0; v <= kVectors; ++v) hwy::Prefetch(corner + r * out_step + v * kLanes<T> - (v == kVectors));
      }
    }
    Block<T, kRows, kVectors, kPartial> block(panel.count);
    block.template add_product<false>(a + row * a_step.row + first * a_step.depth, a_step,
                                      panel.data + (first - panel.first) * panel.step, panel.step, depth);
    if (accumulate) block.add(corner, out_step);  // last, since each term added to a large total loses digits
    block.write(corner, out_step);
  }

  template <int kVectors, bool kPartial>
  HWY_NOINLINE void run(int64_t col, int64_t count) const {
    constexpr int64_t kWidth = kVectors * kLanes<T>;
    const int64_t first = loop.depth_col == Triangle::kLower ? HWY_MAX(begin, col) : begin;
    const int64_t last = loop.depth_col == Triangle::kUpper ? HWY_MIN(end, col + kWidth) : end;
    const int64_t step = loop.strides[2].depth;
    Panel panel{b + first * step + col, step, first, last, col, count};

    // Rows that lie far apart would evict each other, so they are gathered when enough rows of a will reuse them.
    HWY_ALIGN T packed[kPanelBytes / sizeof(T)];
    if (batches * (bottom - top) >= kRowsWorthPacking && step != kWidth &&
        !spreads_over_cache(panel.data, step, kWidth)) {
      Block<T, 1, kVectors, kPartial> line(count);
      for (int64_t k = 0; k < last - first; ++k) {
        line.read(panel.data + k * step, 0);
        CREDENCE_UNROLL
        for (int v = 0; v < kVectors; ++v) store(line.values[0][v], packed + k * kWidth + v * kLanes<T>);
      }
      panel.data = packed;
      panel.step = kWidth;
    }

    for (int64_t batch = 0; batch < batches; ++batch) {
      Slab one = *this;
      one.out += batch * loop.out_batch;
      one.a += batch * loop.a_batch;
      one.multiply_rows<kVectors, kPartial>(panel);
    }
  }

  template <int kVectors, bool kPartial>
  HWY_INLINE void multiply_rows(const Panel& panel) const {
    int64_t row = top;
    // These go as fives and fours, since fewer rows than that cannot keep the multipliers busy.
    const auto splits = [](int64_t rows) { return rows == 8 || rows == 9 || rows == 13; };
    for (; row + 6 <= bottom && !splits(bottom - row); row += 6) multiply<6, kVectors, kPartial>(panel, row);
    if (row + 5 <= bottom && (bottom - row) % 2 == 1) {
      multiply<5, kVectors, kPartial>(panel, row);
      row += 5;
    }
    for (; row + 4 <= bottom; row += 4) multiply<4, kVectors, kPartial>(panel, row);
    for (; row + 2 <= bottom; row += 2) multiply<2, kVectors, kPartial>(panel, row);
    if (row < bottom) multiply<1, kVectors, kPartial>(panel, row);
  }
};

template <class T>
void matmul(const Loop& loop, void* const* data, bool accumulate) {
  const bool is_full =
      loop.row_depth == Triangle::kFull && loop.depth_col == Triangle::kFull && loop.row_col == Triangle::kFull;
  if (is_full && loop.batches * loop.rows * loop.depth * loop.cols >= kWorkWorthSampling * kLanes<T> &&
      try_sparse_matmul(sizeof(T) == 4 ? Type::kFloat : Type::kDouble, loop, data, accumulate))
    return;

  constexpr int64_t kDeepest = kPanelBytes / (kPanelVectors * kLanes<T> * sizeof(T));
  const int64_t thickness = even_part(loop.depth, kDeepest);
  const int64_t most_rows = kBlockBytes / static_cast<int64_t>(sizeof(T)) / thickness;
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
        for_each_panel<T>(slab, 0, loop.cols);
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
