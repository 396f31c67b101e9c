// What every kernel file shares. Highway includes it once for each instruction set.
#if defined(CREDENCE_SIMD_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CREDENCE_SIMD_VECTOR_INL_H
#undef CREDENCE_SIMD_VECTOR_INL_H
#else
#define CREDENCE_SIMD_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include "simd/kernels.h"

// Arrays of vectors stay in registers only if the loops over them are unrolled.
#define CREDENCE_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int64_t kLanes = HWY_MAX_LANES_D(Tag<T>);

/// How many vectors of columns a kernel keeps in registers for each row.
inline constexpr int kPanelVectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;

template <class V>
HWY_INLINE V splat(V /*like*/, double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

/// A whole vector, or if `partial` its first `count` lanes.
template <class T>
HWY_INLINE Vector<T> load(const T* from, bool partial = false, int64_t count = 0) {
  return partial ? hn::LoadN(Tag<T>(), from, static_cast<size_t>(count)) : hn::LoadU(Tag<T>(), from);
}

template <class T>
HWY_INLINE void store(Vector<T> value, T* to, bool partial = false, int64_t count = 0) {
  if (partial) {
    hn::StoreN(value, Tag<T>(), to, static_cast<size_t>(count));
  } else {
    hn::StoreU(value, Tag<T>(), to);
  }
}

/// A whole vector of a row, from this column.
template <class T>
struct Whole {
  int64_t col;

  [[nodiscard]] HWY_INLINE Vector<T> read(const T* row) const { return load(row + col); }
  HWY_INLINE void write(Vector<T> value, T* row) const { store(value, row + col); }
  [[nodiscard]] static HWY_INLINE Vector<T> choose(Vector<T> inside, Vector<T> /*outside*/) { return inside; }
};

/// What is left of a row after its whole vectors. A processor without masks moves a part of a vector in pieces, so
/// there it is the row's last vector, if it has one: writing it then also writes the columns before the rest.
template <class T>
class Rest {
 public:
  HWY_INLINE explicit Rest(int64_t cols)
      : count_(cols & (kLanes<T> - 1)),
        overlaps_(HWY_MEM_OPS_MIGHT_FAULT && cols > kLanes<T>),
        col_(cols - (overlaps_ ? kLanes<T> : count_)) {}

  [[nodiscard]] HWY_INLINE int64_t count() const { return count_; }
  [[nodiscard]] HWY_INLINE Vector<T> read(const T* row) const { return load(row + col_, !overlaps_, count_); }
  HWY_INLINE void write(Vector<T> value, T* row) const { store(value, row + col_, !overlaps_, count_); }

  /// The lanes of `inside` that belong to the rest, and the others of `outside`.
  [[nodiscard]] HWY_INLINE Vector<T> choose(Vector<T> inside, Vector<T> outside) const {
    const Tag<T> d;
    return hn::IfThenElse(overlaps_ ? hn::Not(hn::FirstN(d, static_cast<size_t>(kLanes<T> - count_)))
                                    : hn::FirstN(d, static_cast<size_t>(count_)),
                          inside, outside);
  }

 private:
  int64_t count_;
  bool overlaps_;
  int64_t col_;
};

/// Calls body.run<vectors, partial>(col, lanes in the last vector) once, for `width` columns from `col`.
template <class T, int kVectors, class Body>
HWY_INLINE void run_panel(const Body& body, int64_t col, int64_t width) {
  if constexpr (kVectors > 1) {
    if (width <= (kVectors - 1) * kLanes<T>) return run_panel<T, kVectors - 1>(body, col, width);
  }
  if (width == kVectors * kLanes<T>) return body.template run<kVectors, false>(col, kLanes<T>);
  body.template run<kVectors, true>(col, width - (kVectors - 1) * kLanes<T>);
}

/// Covers the columns [begin, end) with panels of at most kVectors vectors.
template <class T, int kVectors = kPanelVectors, class Body>
HWY_INLINE void for_each_panel(const Body& body, int64_t begin, int64_t end) {
  for (int64_t col = begin; col < end; col += kVectors * kLanes<T>) {
    run_panel<T, kVectors>(body, col, HWY_MIN(end - col, kVectors * kLanes<T>));
  }
}

// Like ATen's, and unlike the processor's, these give NaN if either side is NaN.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::IsEitherNaN(a, b), hn::NaN(hn::DFromV<V>()), hn::Max(a, b));
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::IsEitherNaN(a, b), hn::NaN(hn::DFromV<V>()), hn::Min(a, b));
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
