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

/// Transposes a square of vectors by log2(lanes) perfect shuffles.
template <class T, bool kPartial>
HWY_INLINE void transpose_square(T* out, int64_t out_step, const T* in, int64_t in_step, int64_t rows, int64_t cols) {
  constexpr int kSide = kLanes<T>;
  const Tag<T> d;
  Vector<T> lines[kSide];
  CREDENCE_UNROLL
  for (int i = 0; i < kSide; ++i)
    lines[i] = !kPartial || i < cols ? load(in + i * in_step, kPartial, rows) : hn::Zero(d);
  CREDENCE_UNROLL
  for (int round = 0; round < static_cast<int>(hwy::CeilLog2(kSide)); ++round) {
    Vector<T> next[kSide];
    CREDENCE_UNROLL
    for (int i = 0; i < kSide; i += 2) {
      next[i] = hn::InterleaveWholeLower(d, lines[i / 2], lines[(i + kSide) / 2]);
      next[i + 1] = hn::InterleaveWholeUpper(d, lines[i / 2], lines[(i + kSide) / 2]);
    }
    CREDENCE_UNROLL
    for (int i = 0; i < kSide; ++i) lines[i] = next[i];
  }
  CREDENCE_UNROLL
  for (int i = 0; i < kSide; ++i) {
    if (!kPartial || i < rows) store(lines[i], out + i * out_step, kPartial, cols);
  }
}

template <class T>
void transpose(const Loop& loop, void* const* data, bool /*accumulate*/) {
  constexpr int64_t kSide = kLanes<T>;
  const int64_t out_step = loop.strides[0].row;
  const int64_t in_step = loop.strides[1].col;
  for (int64_t row = 0; row < loop.rows; row += kSide) {
    for (int64_t col = 0; col < loop.cols; col += kSide) {
      T* out = static_cast<T*>(data[0]) + row * out_step + col;
      const T* in = static_cast<const T*>(data[1]) + col * in_step + row;
      const int64_t rows = HWY_MIN(kSide, loop.rows - row);
      const int64_t cols = HWY_MIN(kSide, loop.cols - col);
      if (rows == kSide && cols == kSide) {
        transpose_square<T, false>(out, out_step, in, in_step, rows, cols);
      } else {
        transpose_square<T, true>(out, out_step, in, in_step, rows, cols);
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
