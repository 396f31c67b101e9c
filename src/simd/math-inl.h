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

/// The coefficients start with that of the highest power.
template <class V, size_t kCount>
HWY_INLINE V polynomial(V x, const std::array<double, kCount>& coefficients) {
  V sum = splat(x, coefficients[0]);
  _Pragma("GCC unroll 32") for (size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, x, splat(x, coefficients[i]));
  return sum;
}

/// Every second term of such a polynomial, from coefficient kFirst on, in the square of its argument.
template <size_t kFirst, class V, size_t kCount>
HWY_INLINE V alternate_terms(V square, const std::array<double, kCount>& coefficients) {
  V sum = splat(square, coefficients[kFirst]);
  CREDENCE_UNROLL
  for (size_t i = kFirst + 2; i < kCount; i += 2) sum = hn::MulAdd(sum, square, splat(square, coefficients[i]));
  return sum;
}

/// The same polynomial in two chains, which the processor can overlap.
template <class V, size_t kCount>
HWY_INLINE V polynomial_in_halves(V x, const std::array<double, kCount>& coefficients) {
  const V square = hn::Mul(x, x);
  return hn::MulAdd(alternate_terms<kCount % 2>(square, coefficients), x,
                    alternate_terms<1 - (kCount % 2)>(square, coefficients));
}

/// NaN stays NaN.
template <class V>
HWY_INLINE V clamp(V x, double low, double high) {
#if HWY_ARCH_X86  // which gives the second operand if either is NaN
  return hn::Min(splat(x, high), hn::Max(splat(x, low), x));
#else
  return minimum(splat(x, high), maximum(splat(x, low), x));
#endif
}

/// exp(x) = 2^n exp(r) with |r| <= log(2) / 2. Highway's own has a limited range and takes twice as long.
template <class V>
HWY_INLINE V exp(V x) {
  using T = hn::TFromV<V>;
  constexpr bool kSingle = sizeof(T) == 4;
  // 1 + r + r^2 q(r), where q is a Chebyshev fit.
  static constexpr std::array kSingleTerms = {0.00139262508, 0.00836323288, 0.0416665542, 0.166665767, 0.5, 1.0, 1.0};
  static constexpr std::array kDoubleTerms = {2.5100472505694996e-08,
                                              2.7620201591031547e-07,
                                              2.7557268276905696e-06,
                                              2.4801521057868204e-05,
                                              0.00019841269863171557,
                                              0.0013888888917367081,
                                              0.008333333333330039,
                                              0.041666666666623824,
                                              0.16666666666666669,
                                              0.5000000000000001,
                                              1.0,
                                              1.0};
  constexpr double kLog2High = 0.693359375;  // has few bits, so that n times it is exact
  constexpr double kLog2Low = -2.121944400546905827679e-4;
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  x = kSingle ? clamp(x, -104, 88.9) : clamp(x, -746, 709.9);
  // Adding this rounds to n, and leaves the biased exponent of 2^(n - 1) in the low bits.
  const V magic = splat(x, (1.5 * hwy::MantissaEnd<T>()) + (hwy::MaxExponentField<T>() >> 1) - 1);
  const V shifted = hn::MulAdd(x, splat(x, std::numbers::log2e), magic);
  const V n = hn::Sub(shifted, magic);
  const V r = hn::NegMulAdd(n, splat(x, kLog2Low), hn::NegMulAdd(n, splat(x, kLog2High), x));
  const V series = kSingle ? polynomial_in_halves(r, kSingleTerms) : polynomial_in_halves(r, kDoubleTerms);
  // A product that underflows takes a slow path through the processor. So for negative x the exponent is lifted, and
  // then lowered as an integer. Adding the lift, read as a number, moves a subnormal result's digits into place.
  const V lift = hn::IfThenElseZero(hn::Lt(x, hn::Zero(d)), splat(x, kSingle ? 0x1p-63 : 0x1p-959));
  const auto exponent =
      hn::Add(hn::ShiftLeft<hwy::MantissaBits<T>()>(hn::BitCast(bits, shifted)), hn::BitCast(bits, lift));
  const V half = hn::Mul(series, hn::BitCast(d, exponent));
  return hn::BitCast(d, hn::Sub(hn::BitCast(bits, hn::Add(half, hn::Max(half, lift))), hn::BitCast(bits, lift)));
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
