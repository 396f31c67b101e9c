// Combining the totals of a fold, lane by lane and across lanes.
#if defined(CREDENCE_SIMD_ACROSS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CREDENCE_SIMD_ACROSS_INL_H
#undef CREDENCE_SIMD_ACROSS_INL_H
#else
#define CREDENCE_SIMD_ACROSS_INL_H
#endif

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {

template <class T, Fold kOp>
HWY_INLINE Vector<T> identity() {
  const Tag<T> d;
  return kOp == Fold::kMin ? hn::Inf(d) : kOp == Fold::kMax ? hn::Neg(hn::Inf(d)) : hn::Zero(d);
}

template <Fold kOp, class V>
HWY_INLINE V combine(V a, V b) {
  return kOp == Fold::kMin ? minimum(a, b) : kOp == Fold::kMax ? maximum(a, b) : hn::Add(a, b);
}

template <Fold kOp, class V>
HWY_INLINE V combine(const V (&totals)[4]) {
  return combine<kOp>(combine<kOp>(totals[0], totals[1]), combine<kOp>(totals[2], totals[3]));
}

template <Fold kOp, class T>
HWY_INLINE T combine_numbers(T a, T b) {
  const hn::CappedTag<T, 1> d;
  return hn::GetLane(combine<kOp>(hn::Set(d, a), hn::Set(d, b)));
}

/// Combines the halves of a vector until 16 bytes are left.
template <Fold kOp, class V>
HWY_INLINE auto across_blocks(V totals) {
  if constexpr (sizeof(V) <= 16) {
    return totals;
  } else {
    const hn::Half<hn::DFromV<V>> half;
    return across_blocks<kOp>(combine<kOp>(hn::LowerHalf(half, totals), hn::UpperHalf(half, totals)));
  }
}

/// Within each 16 bytes, half as many totals of a and of b, alternating.
template <Fold kOp, class V>
HWY_INLINE V halve_pair(V a, V b) {
  const hn::DFromV<V> d;
  return combine<kOp>(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
}

template <Fold kOp, class V>
HWY_INLINE hn::TFromV<V> across_lanes(V totals) {
  auto block = across_blocks<kOp>(totals);
  if constexpr (sizeof(hn::TFromV<V>) == 4) block = halve_pair<kOp>(block, block);
  return hn::GetLane(halve_pair<kOp>(block, block));
}

template <Fold kOp, class T>
HWY_INLINE void across_lanes(const Vector<T> (&totals)[4], T (&results)[4]) {
  const hn::Full128<T> block;
  if constexpr (sizeof(T) == 4) {
    const Vector<T> all = halve_pair<kOp>(halve_pair<kOp>(totals[0], totals[2]), halve_pair<kOp>(totals[1], totals[3]));
    hn::StoreU(across_blocks<kOp>(all), block, results);
  } else {
    hn::StoreU(across_blocks<kOp>(halve_pair<kOp>(totals[0], totals[1])), block, results);
    hn::StoreU(across_blocks<kOp>(halve_pair<kOp>(totals[2], totals[3])), block, results + 2);
  }
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
