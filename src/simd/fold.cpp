#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/fold.cpp"
#include <hwy/foreach_target.h>

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

/// Terms are summed from zero in stretches, since each one added to a large total loses digits.
constexpr int64_t kStretch = 512;

enum class Second : uint8_t { kAbsent, kFixed, kVarying };

template <class T, Fold kOp>
HWY_INLINE Vector<T> identity() {
  const Tag<T> d;
  return kOp == Fold::kSum ? hn::Zero(d) : kOp == Fold::kMin ? hn::Inf(d) : hn::Neg(hn::Inf(d));
}

template <Fold kOp, class V>
HWY_INLINE V combine(V a, V b) {
  return kOp == Fold::kSum ? hn::Add(a, b) : kOp == Fold::kMin ? minimum(a, b) : maximum(a, b);
}

template <class T, Fold kOp, Second kSecond>
HWY_INLINE Vector<T> absorb(Vector<T> total, const T* a, const T* b, int64_t col, bool partial, int64_t count) {
  const Tag<T> d;
  const Vector<T> first = load(a + col, partial, count);
  Vector<T> next;
  if constexpr (kSecond == Second::kAbsent) {
    next = combine<kOp>(total, first);
  } else {
    next = hn::MulAdd(first, kSecond == Second::kFixed ? hn::Set(d, *b) : load(b + col, partial, count), total);
  }
  return partial ? hn::IfThenElse(hn::FirstN(d, static_cast<size_t>(count)), next, total) : next;
}

/// Keeps the columns: each lane has its own total.
template <class T, Fold kOp, Second kSecond>
struct OverDepth {
  const Loop& loop;
  void* const* data;
  bool accumulate;

  template <int kVectors, bool kPartial>
  void run(int64_t col, int64_t count) const {
    const auto [out_step, a_step, b_step, unused] = loop.strides;
    const int64_t depth = loop.depth;
    const bool resume = accumulate;
    T* out = static_cast<T*>(data[0]) + col;
    const T* a_row = static_cast<const T*>(data[1]);
    const T* b_row = static_cast<const T*>(data[kSecond == Second::kAbsent ? 1 : 2]);
    for (int64_t rows = loop.rows; rows > 0; --rows, out += out_step.row, a_row += a_step.row, b_row += b_step.row) {
      const T* a = a_row;
      const T* b = b_row;
      for (int64_t done = 0; done < depth; done += kStretch) {
        Vector<T> totals[kVectors];
        CREDENCE_UNROLL
        for (int v = 0; v < kVectors; ++v) totals[v] = identity<T, kOp>();
        for (int64_t k = HWY_MIN(kStretch, depth - done); k > 0; --k, a += a_step.depth, b += b_step.depth) {
          CREDENCE_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            totals[v] =
                absorb<T, kOp, kSecond>(totals[v], a, b, col + v * kLanes<T>, kPartial && v == kVectors - 1, count);
          }
        }
        CREDENCE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const bool partial = kPartial && v == kVectors - 1;
          if (resume || done > 0) totals[v] = combine<kOp>(totals[v], load(out + v * kLanes<T>, partial, count));
          store(totals[v], out + v * kLanes<T>, partial, count);
        }
      }
    }
  }
};

template <class T, Fold kOp, Second kSecond>
void fold_depth(const Loop& loop, void* const* data, bool accumulate) {
  for_each_panel<T, 4>(OverDepth<T, kOp, kSecond>{loop, data, accumulate}, 0, loop.cols);
}

template <class T, Fold kOp>
HWY_INLINE T across_lanes(Vector<T> totals) {
  const Tag<T> d;
  if constexpr (kOp == Fold::kSum) return hn::ReduceSum(d, totals);
  if (HWY_UNLIKELY(!hn::AllFalse(d, hn::IsNaN(totals)))) return hn::GetLane(hn::NaN(d));
  return kOp == Fold::kMin ? hn::ReduceMin(d, totals) : hn::ReduceMax(d, totals);
}

template <class T, Fold kOp, Second kSecond>
void fold_cols(const Loop& loop, void* const* data, bool accumulate) {
  constexpr int64_t kStep = kLanes<T>;
  const auto [out_step, a_step, b_step, unused] = loop.strides;
  const int64_t depth = loop.depth;
  const int64_t rest = loop.cols % kStep;
  const int64_t whole = loop.cols - rest;
  const int64_t unrolled = whole - whole % (4 * kStep);
  T* out = static_cast<T*>(data[0]);
  const T* a_row = static_cast<const T*>(data[1]);
  const T* b_row = static_cast<const T*>(data[kSecond == Second::kAbsent ? 1 : 2]);
  for (int64_t rows = loop.rows; rows > 0; --rows, out += out_step.row, a_row += a_step.row, b_row += b_step.row) {
    const Vector<T> start = identity<T, kOp>();
    Vector<T> totals[4] = {start, start, start, start};
    Vector<T> earlier = start;
    const T* a = a_row;
    const T* b = b_row;
    for (int64_t k = 0; k < depth; ++k, a += a_step.depth, b += b_step.depth) {
      int64_t col = 0;
      while (col < unrolled) {
        CREDENCE_UNROLL
        for (int v = 0; v < 4; ++v, col += kStep) totals[v] = absorb<T, kOp, kSecond>(totals[v], a, b, col, false, 0);
      }
      for (; col < whole; col += kStep) totals[0] = absorb<T, kOp, kSecond>(totals[0], a, b, col, false, 0);
      if (rest != 0) totals[1] = absorb<T, kOp, kSecond>(totals[1], a, b, col, true, rest);
      if (HWY_UNLIKELY(k % kStretch == kStretch - 1)) {
        CREDENCE_UNROLL
        for (int v = 0; v < 4; ++v) earlier = combine<kOp>(earlier, totals[v]), totals[v] = start;
      }
    }
    Vector<T> total = combine<kOp>(combine<kOp>(totals[0], totals[1]), combine<kOp>(totals[2], totals[3]));
    if (depth >= kStretch) total = combine<kOp>(total, earlier);
    if (accumulate)
      total = combine<kOp>(total, hn::IfThenElse(hn::FirstN(Tag<T>(), 1), hn::Set(Tag<T>(), *out), start));
    *out = across_lanes<T, kOp>(total);
  }
}

template <class T, Fold kOp, Second kSecond = Second::kAbsent>
Kernel along(bool over_cols) {
  return over_cols ? &fold_cols<T, kOp, kSecond> : &fold_depth<T, kOp, kSecond>;
}

template <class T>
Kernel find(Fold op, int inputs, bool second_fixed, bool over_cols) {
  if (op == Fold::kMax) return along<T, Fold::kMax>(over_cols);
  if (op == Fold::kMin) return along<T, Fold::kMin>(over_cols);
  if (inputs == 1) return along<T, Fold::kSum>(over_cols);
  return second_fixed ? along<T, Fold::kSum, Second::kFixed>(over_cols)
                      : along<T, Fold::kSum, Second::kVarying>(over_cols);
}

}  // namespace

Kernel find_fold(Type type, Fold op, int inputs, bool second_fixed, bool over_cols) {
  return type == Type::kFloat ? find<float>(op, inputs, second_fixed, over_cols)
                              : find<double>(op, inputs, second_fixed, over_cols);
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(find_fold);

Kernel fold_kernel(Type type, Fold op, int inputs, bool second_fixed, bool over_cols) {
  return HWY_DYNAMIC_DISPATCH(find_fold)(type, op, inputs, second_fixed, over_cols);
}

}  // namespace credence::simd
#endif
