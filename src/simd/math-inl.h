// Elementary functions on the whole real line, with ATen's results for NaN, infinities and arguments out of range.
#if defined(CREDENCE_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CREDENCE_SIMD_MATH_INL_H
#undef CREDENCE_SIMD_MATH_INL_H
#else
#define CREDENCE_SIMD_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {

/// The terms of exp's series from r^kFrom to r^kTo, divided by r^kFrom, in Horner's form in r^2.
template <int kFrom, int kTo, class V>
HWY_INLINE V alternate_terms(V r_squared) {
  constexpr double kCoefficient = [] {
    double factorial = 1;
    for (int k = 2; k <= kFrom; ++k) factorial *= k;
    return 1 / factorial;
  }();
  if constexpr (kFrom + 2 > kTo) {
    return splat(r_squared, kCoefficient);
  } else {
    return hn::MulAdd(alternate_terms<kFrom + 2, kTo>(r_squared), r_squared, splat(r_squared, kCoefficient));
  }
}

/// x 2^n for a whole number n of up to twice the exponent's range.
template <class V>
HWY_INLINE V scale_by_power_of_two(V x, V n) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return hn::MulByFloorPow2(x, n);
#else
  using T = hn::TFromV<V>;
  const hn::RebindToUnsigned<Tag<T>> bits;
  // Adding 2^mantissa leaves the biased exponent in the low bits, from where a shift moves it into place.
  const V bias = splat(x, hwy::MantissaEnd<T>() + (hwy::MaxExponentField<T>() >> 1));
  const V first = hn::MulAdd(n, splat(x, 0.5), bias);
  const V second = hn::Add(hn::Sub(n, hn::Sub(first, bias)), bias);
  x = hn::Mul(x, hn::BitCast(Tag<T>(), hn::ShiftLeft<hwy::MantissaBits<T>()>(hn::BitCast(bits, first))));
  return hn::Mul(x, hn::BitCast(Tag<T>(), hn::ShiftLeft<hwy::MantissaBits<T>()>(hn::BitCast(bits, second))));
#endif
}

/// exp(x) = 2^n exp(r) with |r| <= log(2) / 2. Highway's own has a limited range and takes twice as long.
template <class V>
HWY_INLINE V exp(V x) {
  constexpr bool kSingle = sizeof(hn::TFromV<V>) == 4;
  constexpr int kDegree = kSingle ? 7 : 13;
  constexpr double kLog2High = 0.693359375;  // has few bits, so that n times it is exact
  constexpr double kLog2Low = -2.121944400546905827679e-4;
  // Multiplying down to zero takes a slow path through the processor, so those lanes compute exp(0) and are cleared.
  const auto vanishes = hn::Lt(x, splat(x, kSingle ? -104 : -746));
  const V limit = splat(x, kSingle ? 110 : 750);
  x = hn::IfThenZeroElse(vanishes, hn::IfThenElse(hn::Gt(x, limit), limit, x));
  const V n = hn::Round(hn::Mul(x, splat(x, std::numbers::log2e)));
  const V r = hn::NegMulAdd(n, splat(x, kLog2Low), hn::NegMulAdd(n, splat(x, kLog2High), x));
  const V r_squared = hn::Mul(r, r);
  const V series = hn::MulAdd(alternate_terms<1, kDegree>(r_squared), r, alternate_terms<0, kDegree>(r_squared));
  return hn::IfThenZeroElse(vanishes, scale_by_power_of_two(series, n));
}

template <class V>
HWY_INLINE V log(V x) {
  const hn::DFromV<V> d;
  const V zero = hn::Zero(d);
  const V outside =
      hn::IfThenElse(hn::Eq(x, zero), hn::Neg(hn::Inf(d)), hn::IfThenElse(hn::Lt(x, zero), hn::NaN(d), x));
  return hn::IfThenElse(hn::And(hn::Gt(x, zero), hn::Lt(x, hn::Inf(d))), hn::Log(d, x), outside);
}

/// log(1 + x), corrected to first order for the rounding of 1 + x.
template <class V>
HWY_INLINE V log1p(V x) {
  const V one = splat(x, 1);
  const V sum = hn::Add(x, one);
  const V correction = hn::Div(hn::Sub(x, hn::Sub(sum, one)), sum);
  return hn::Add(log(sum), hn::IfThenElseZero(hn::IsFinite(correction), correction));
}

/// 1 / kFrom + u / (kFrom + 4) + u^2 / (kFrom + 8) + ..., with divisors up to kTo.
template <int kFrom, int kTo, class V>
HWY_INLINE V alternate_reciprocals(V u) {
  if constexpr (kFrom + 4 > kTo) {
    return splat(u, 1.0 / kFrom);
  } else {
    return hn::MulAdd(alternate_reciprocals<kFrom + 4, kTo>(u), u, splat(u, 1.0 / kFrom));
  }
}

/// max(x, 0) + log(1 + e) for e = exp(-|x|). That logarithm is 2 atanh(s) with s = e / (2 + e), at most a third.
template <class V>
HWY_INLINE V softplus(V x) {
  constexpr int kDegree = sizeof(hn::TFromV<V>) == 4 ? 13 : 31;
  const V e = exp(hn::Neg(hn::Abs(x)));
  const V twice_s = hn::Div(e, hn::MulAdd(e, splat(x, 0.5), splat(x, 1)));
  // The floor changes nothing, but keeps the powers from the slow path of subnormal numbers.
  const V s = hn::Max(hn::Mul(twice_s, splat(x, 0.5)), splat(x, 2e-9));
  const V square = hn::Mul(s, s);
  const V fourth = hn::Mul(square, square);
  const V series =
      hn::MulAdd(alternate_reciprocals<3, kDegree>(fourth), square, alternate_reciprocals<1, kDegree>(fourth));
  return hn::MulAdd(twice_s, series, hn::ZeroIfNegative(x));
}

template <class V>
HWY_INLINE V expm1(V x) {
  const V one = splat(x, 1);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), one), hn::Expm1(hn::DFromV<V>(), x), hn::Sub(exp(x), one));
}

template <class V>
HWY_INLINE V tanh(V x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(hn::DFromV<V>(), x));
}

template <class V>
HWY_INLINE V sigmoid(V x) {
  const V one = splat(x, 1);
  return hn::Div(one, hn::Add(one, exp(hn::Neg(x))));
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
