#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/copy.cpp"
#include <hwy/foreach_target.h>

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

template <class To, class From>
HWY_INLINE void copy_row(To* out, int64_t out_step, const From* in, int64_t in_step, int64_t count) {
  if constexpr (std::is_same_v<To, From> && std::is_floating_point_v<To>) {
    if (out_step == 1 && (in_step == 0 || in_step == 1) && count >= kLanes<To>) {
      const Vector<To> first = hn::Set(Tag<To>(), *in);
      const int64_t last = count - kLanes<To>;  // the final vector overlaps the one before it
      for (int64_t i = 0; i < last; i += kLanes<To>) store(in_step == 0 ? first : load(in + i), out + i);
      return store(in_step == 0 ? first : load(in + last), out + last);
    }
  } else if constexpr (std::is_floating_point_v<To> && std::is_floating_point_v<From>) {
    if (out_step == 1 && in_step == 1 && count >= kLanes<double>) {
      const hn::Rebind<float, Tag<double>> half;
      for (int64_t next = 0; next < count; next += kLanes<double>) {
        const int64_t i = HWY_MIN(next, count - kLanes<double>);
        if constexpr (std::is_same_v<To, float>) {
          hn::StoreU(hn::DemoteTo(half, load(in + i)), half, out + i);
        } else {
          store(hn::PromoteTo(Tag<double>(), hn::LoadU(half, in + i)), out + i);
        }
      }
      return;
    }
  }
  for (int64_t i = 0; i < count; ++i) out[i * out_step] = static_cast<To>(in[i * in_step]);
}

template <class To, class From>
void copy(const Loop& loop, void* const* data, bool /*accumulate*/) {
  const Strides to = loop.strides[0];
  const Strides from = loop.strides[1];
  const int64_t cols = loop.cols;
  auto* out = static_cast<To*>(data[0]);
  const auto* in = static_cast<const From*>(data[1]);
  for (int64_t rows = loop.rows; rows > 0; --rows, out += to.row, in += from.row)
    copy_row(out, to.col, in, from.col, cols);
}

/// Transposes squares of kSide by log2(kSide) perfect shuffles: one square, or with kInBlocks one in each 16 bytes.
template <bool kInBlocks, class V, int kSide>
HWY_INLINE void shuffle_squares(V (&lines)[kSide]) {
  const hn::DFromV<V> d;
  CREDENCE_UNROLL
  for (int round = 0; round < static_cast<int>(hwy::CeilLog2(kSide)); ++round) {
    V next[kSide];
    CREDENCE_UNROLL
    for (int i = 0; i < kSide; i += 2) {
      const V low = lines[i / 2];
      const V high = lines[(i + kSide) / 2];
      next[i] = kInBlocks ? hn::InterleaveLower(d, low, high) : hn::InterleaveWholeLower(d, low, high);
      next[i + 1] = kInBlocks ? hn::InterleaveUpper(d, low, high) : hn::InterleaveWholeUpper(d, low, high);
    }
    CREDENCE_UNROLL
    for (int i = 0; i < kSide; ++i) lines[i] = next[i];
  }
}

/// At most a vector each way.
template <class T>
HWY_INLINE void transpose_corner(T* out, int64_t out_step, const T* in, int64_t in_step, int64_t rows, int64_t cols) {
  constexpr int kSide = kLanes<T>;
  Vector<T> lines[kSide];
  CREDENCE_UNROLL
  for (int i = 0; i < kSide; ++i) lines[i] = i < cols ? load(in + i * in_step, true, rows) : hn::Zero(Tag<T>());
  shuffle_squares<false>(lines);
  CREDENCE_UNROLL
  for (int i = 0; i < kSide; ++i) {
    if (i < rows) store(lines[i], out + i * out_step, true, cols);
  }
}

/// A vector whose blocks of 16 bytes come from `step` apart.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* from, int64_t step) {
  if constexpr (HWY_MAX_LANES_D(D) * sizeof(T) <= 16) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + half.MaxBlocks() * step, step), load_blocks(half, from, step));
  }
}

/// Shuffles between blocks are slow, so the loads put the blocks in place.
template <class T, int kRows>
HWY_INLINE void transpose_strip(T* out, int64_t out_step, const T* in, int64_t in_step) {
  Vector<T> lines[kRows];
  CREDENCE_UNROLL
  for (int i = 0; i < kRows; ++i) lines[i] = load_blocks(Tag<T>(), in + i * in_step, kRows * in_step);
  shuffle_squares<true>(lines);
  CREDENCE_UNROLL
  for (int i = 0; i < kRows; ++i) store(lines[i], out + i * out_step);
}

template <class T>
void transpose(const Loop& loop, void* const* data, bool /*accumulate*/) {
  constexpr int64_t kSide = kLanes<T>;
  constexpr int64_t kStrip = 16 / sizeof(T);
  constexpr int64_t kLine = 64 / sizeof(T);
  auto* out = static_cast<T*>(data[0]);
  const auto* in = static_cast<const T*>(data[1]);
  const int64_t out_step = loop.strides[0].row;
  const int64_t in_step = loop.strides[1].col;
  const int64_t rows = loop.rows;
  const int64_t cols = loop.cols;
  if (rows < kStrip || cols < kSide) {
    for (int64_t row = 0; row < rows; row += kSide) {
      for (int64_t col = 0; col < cols; col += kSide) {
        transpose_corner(out + row * out_step + col, out_step, in + col * in_step + row, in_step,
                         HWY_MIN(kSide, rows - row), HWY_MIN(kSide, cols - col));
      }
    }
    return;
  }
  // The last strip each way overlaps the one before it.
  for (int64_t top = 0; top < rows; top += kLine) {
    for (int64_t left = 0; left < cols; left += kSide) {
      const int64_t col = HWY_MIN(left, cols - kSide);
      for (int64_t next = top; next < HWY_MIN(top + kLine, rows); next += kStrip) {
        const int64_t row = HWY_MIN(next, rows - kStrip);
        transpose_strip<T, kStrip>(out + row * out_step + col, out_step, in + col * in_step + row, in_step);
      }
    }
  }
}

template <class T>
void gather(const Loop& loop, void* const* data, bool /*accumulate*/) {
  const auto [to, from, indices, unused] = loop.strides;
  const int64_t rows = loop.rows;
  const int64_t cols = loop.cols;
  auto* out = static_cast<T*>(data[0]);
  const auto* in = static_cast<const T*>(data[1]);
  const auto* index = static_cast<const int64_t*>(data[2]);
  if (cols < 8) {
    for (int64_t col = 0; col < cols; ++col, out += to.col, in += from.col) {
      for (int64_t row = 0; row < rows; ++row)
        out[row * to.row] = in[row * from.row + index[row * indices.row] * from.depth];
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    // The rows of a minibatch lie anywhere in a large table, where the hardware cannot foresee them.
    if (constexpr int64_t kAhead = 12; row + kAhead < rows && from.col == 1) {
      const T* next = in + (row + kAhead) * from.row + index[(row + kAhead) * indices.row] * from.depth;
      const int64_t length = HWY_MIN(cols, static_cast<int64_t>(512 / sizeof(T)));
      for (int64_t col = 0; col < length; col += 64 / sizeof(T)) __builtin_prefetch(next + col);
      __builtin_prefetch(next + length - 1);
    }
    copy_row(out + row * to.row, to.col, in + row * from.row + index[row * indices.row] * from.depth, from.col, cols);
  }
}

template <class T>
void scatter_add(const Loop& loop, void* const* data, bool /*accumulate*/) {
  const auto [to, from, indices, unused] = loop.strides;
  const auto* index = static_cast<const int64_t*>(data[2]);
  for (int64_t row = 0; row < loop.rows; ++row) {
    T* out = static_cast<T*>(data[0]) + row * to.row + index[row * indices.row] * to.depth;
    const T* in = static_cast<const T*>(data[1]) + row * from.row;
    for (int64_t col = 0; col < loop.cols; ++col) out[col * to.col] += in[col * from.col];
  }
}

// Tables in the order of Type.
template <class To>
constexpr std::array<Kernel, 5> kCopiesTo = {&copy<To, float>, &copy<To, double>, &copy<To, int32_t>,
                                             &copy<To, int64_t>, &copy<To, bool>};
constexpr std::array kCopies = {kCopiesTo<float>, kCopiesTo<double>, kCopiesTo<int32_t>, kCopiesTo<int64_t>,
                                kCopiesTo<bool>};
constexpr std::array<Kernel, 5> kGathers = {&gather<float>, &gather<double>, &gather<int32_t>, &gather<int64_t>,
                                            &gather<bool>};

}  // namespace

Kernel find_copy(Type to, Type from) { return kCopies[static_cast<size_t>(to)][static_cast<size_t>(from)]; }
Kernel find_transpose(Type type) { return type == Type::kFloat ? &transpose<float> : &transpose<double>; }
Kernel find_gather(Type type) { return kGathers[static_cast<size_t>(type)]; }
Kernel find_scatter_add(Type type) { return type == Type::kFloat ? &scatter_add<float> : &scatter_add<double>; }

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(find_copy);
HWY_EXPORT(find_transpose);
HWY_EXPORT(find_gather);
HWY_EXPORT(find_scatter_add);

Kernel copy_kernel(Type to, Type from) { return HWY_DYNAMIC_DISPATCH(find_copy)(to, from); }
Kernel transpose_kernel(Type type) { return HWY_DYNAMIC_DISPATCH(find_transpose)(type); }
Kernel gather_kernel(Type type) { return HWY_DYNAMIC_DISPATCH(find_gather)(type); }
Kernel scatter_add_kernel(Type type) { return HWY_DYNAMIC_DISPATCH(find_scatter_add)(type); }

}  // namespace credence::simd
#endif
