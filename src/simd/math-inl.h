// Elementary functions on the whole real line, with ATen's results for NaN, infinities and arguments out of range.
#if defined(CREDENCE_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CREDENCE_SIMD_MATH_INL_H
#undef CREDENCE_SIMD_MATH_INL_H
#else
#define CREDENCE_SIMD_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <limits>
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

// In these two NaN stays NaN, since x86 gives the second operand if either is.
template <class V>
HWY_INLINE V at_least(V x, double low) {
  return HWY_ARCH_X86 ? hn::Max(splat(x, low), x) : maximum(splat(x, low), x);
}

template <class V>
HWY_INLINE V at_most(V x, double high) {
  return HWY_ARCH_X86 ? hn::Min(splat(x, high), x) : minimum(splat(x, high), x);
}

template <class V>
HWY_INLINE auto bits_of(V x) {
  return hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), x);
}

template <class V, class Bits>
HWY_INLINE V from_bits(Bits bits) {
  return hn::BitCast(hn::DFromV<V>(), bits);
}

/// exp(x) as 2^n (1 + excess), where n is the whole number nearest to x / log(2).
template <class V>
struct ExpParts {
  using T = hn::TFromV<V>;

  V excess;
  V shifted;  // holds the biased exponent of 2^(n - 1) in its low bits

  HWY_INLINE explicit ExpParts(V x) {
    // Chebyshev fits to (exp(r) - 1 - r) / r^2.
    static constexpr std::array kSingle = {0.00139262508, 0.00836323288, 0.0416665542, 0.166665767, 0.5};
    static constexpr std::array kDouble = {2.5100472505694996e-08, 2.7620201591031547e-07, 2.7557268276905696e-06,
                                           2.4801521057868204e-05, 0.00019841269863171557, 0.0013888888917367081,
                                           0.008333333333330039,   0.041666666666623824,   0.16666666666666669,
                                           0.5000000000000001};
    constexpr double kLog2High = 0.693359375;  // has few bits, so that n times it is exact
    constexpr double kLog2Low = -2.121944400546905827679e-4;
    const V rounder = splat(x, (1.5 * hwy::MantissaEnd<T>()) + (hwy::MaxExponentField<T>() >> 1) - 1);
    shifted = hn::MulAdd(x, splat(x, std::numbers::log2e), rounder);
    const V n = hn::Sub(shifted, rounder);
    const V r = hn::NegMulAdd(n, splat(x, kLog2Low), hn::NegMulAdd(n, splat(x, kLog2High), x));
    excess = hn::MulAdd(sizeof(T) == 4 ? polynomial_in_halves(r, kSingle) : polynomial_in_halves(r, kDouble),
                        hn::Mul(r, r), r);
  }

  /// 2^(n - 1), with the bits of `lift` added to its own.
  [[nodiscard]] HWY_INLINE V half_power(V lift) const {
    return from_bits<V>(hn::Add(hn::ShiftLeft<hwy::MantissaBits<T>()>(bits_of(shifted)), bits_of(lift)));
  }

  /// A product that underflows takes a slow path through the processor. So for negative x the exponent is lifted, and
  /// then lowered as an integer. Adding the lift as a number moves a subnormal result's digits into place.
  [[nodiscard]] HWY_INLINE V value(V lift) const {
    const V power = half_power(lift);
    const V half = hn::MulAdd(excess, power, power);
    return from_bits<V>(hn::Sub(bits_of(hn::Add(half, hn::Max(half, lift))), bits_of(lift)));
  }

  static constexpr double kLift = sizeof(T) == 4 ? 0x1p-63 : 0x1p-959;  // an exponent field of 64
  static constexpr double kLeast = sizeof(T) == 4 ? -104 : -746;        // gives zero
  static constexpr double kMost = sizeof(T) == 4 ? 88.9 : 709.9;        // gives infinity
};

/// Highway's own has a limited range and takes twice as long.
template <class V>
HWY_INLINE V exp(V x) {
  using Parts = ExpParts<V>;
  x = at_most(at_least(x, Parts::kLeast), Parts::kMost);
  return Parts(x).value(hn::IfThenElseZero(hn::Lt(x, splat(x, 0)), splat(x, Parts::kLift)));
}

/// Whether exp_of_moderate() is right for all of these. As integers, sizes keep their order, and NaN is the largest.
template <class V, size_t kCount>
HWY_INLINE bool are_moderate(const V (&x)[kCount]) {
  const hn::DFromV<V> d;
  const hn::Repartition<int32_t, hn::DFromV<V>> words;
  auto most = hn::BitCast(words, hn::Abs(x[0]));
  CREDENCE_UNROLL
  for (size_t i = 1; i < kCount; ++i) most = hn::Max(most, hn::BitCast(words, hn::Abs(x[i])));
  return hn::AllTrue(d, hn::Lt(hn::BitCast(d, most), splat(x[0], sizeof(hn::TFromV<V>) == 4 ? 85 : 706)));
}

/// The same digits as exp(), sooner, where the result is far from overflow and underflow.
template <class V>
HWY_INLINE V exp_of_moderate(V x) {
  const ExpParts<V> parts(x);
  const V power = parts.half_power(splat(x, 0));
  const V half = hn::MulAdd(parts.excess, power, power);
  return hn::Add(half, half);
}

/// exp(-|x|)
template <class V>
HWY_INLINE V decay(V x) {
  using Parts = ExpParts<V>;
  x = at_least(hn::Or(x, splat(x, -0.0)), Parts::kLeast);
  // Lowering the exponent would make a number of NaN.
  return hn::IfThenElse(hn::IsNaN(x), x, Parts(x).value(splat(x, Parts::kLift)));
}

/// log(1 + f) is 2 atanh(s) with s = f / (2 + f). The terms fit (atanh(s) / s - 1) / s^2, in s^2.
template <class V, size_t kCount>
HWY_INLINE V log1p_by_atanh(V f, V s, const std::array<double, kCount>& terms) {
  const V square = hn::Mul(s, s);
  return hn::NegMulAdd(s, hn::NegMulAdd(hn::Add(square, square), polynomial_in_halves(square, terms), f), f);
}

/// For positive normal numbers: x = 2^n m, with m within a factor of sqrt(2) of 1.
template <class V>
HWY_INLINE V log_of_normal(V x) {
  using T = hn::TFromV<V>;
  static constexpr std::array kSingle = {0.147900231, 0.199943892, 0.333333425};
  static constexpr std::array kDouble = {0.07308288210822193, 0.07665855673336498, 0.09091444716878758,
                                         0.11111105565280363, 0.14285714313000714, 0.19999999999949725,
                                         0.3333333333333335};
  const auto least = bits_of(splat(x, std::numbers::sqrt2 / 2));
  const auto moved = hn::Add(bits_of(x), hn::Sub(bits_of(splat(x, 1)), least));
  const V whole = splat(x, hwy::MantissaEnd<T>());
  const V n = hn::Sub(from_bits<V>(hn::Or(hn::ShiftRight<hwy::MantissaBits<T>()>(moved), bits_of(whole))),
                      splat(x, hwy::MantissaEnd<T>() + (hwy::MaxExponentField<T>() >> 1)));
  const V m =
      from_bits<V>(hn::Add(hn::And(moved, hn::Set(hn::DFromV<decltype(moved)>(), hwy::MantissaMask<T>())), least));
  const V f = hn::Sub(m, splat(x, 1));
  const V s = hn::Div(f, hn::Add(m, splat(x, 1)));
  return hn::MulAdd(n, splat(x, std::numbers::ln2),
                    sizeof(T) == 4 ? log1p_by_atanh(f, s, kSingle) : log1p_by_atanh(f, s, kDouble));
}

template <class V>
HWY_INLINE V log(V x) {
  const hn::DFromV<V> d;
  const auto is_large = hn::Ge(x, splat(x, std::numeric_limits<hn::TFromV<V>>::min()));
  const auto is_finite = hn::Lt(x, hn::Inf(d));
  if (HWY_LIKELY(hn::AllTrue(d, hn::And(is_large, is_finite)))) return log_of_normal(x);
  const V inside = hn::Sub(log_of_normal(hn::IfThenElse(is_large, x, hn::Mul(x, splat(x, 0x1p64)))),
                           hn::IfThenZeroElse(is_large, splat(x, 64 * std::numbers::ln2)));
  const V zero = hn::Zero(d);
  const V outside =
      hn::IfThenElse(hn::Eq(x, zero), hn::Neg(hn::Inf(d)), hn::IfThenElse(hn::Lt(x, zero), hn::NaN(d), x));
  return hn::IfThenElse(hn::And(hn::Gt(x, zero), is_finite), inside, outside);
}

/// log(1 + x), corrected to first order for the rounding of 1 + x.
template <class V>
HWY_INLINE V log1p(V x) {
  const V one = splat(x, 1);
  const V sum = hn::Add(x, one);
  const V correction = hn::Div(hn::Sub(x, hn::Sub(sum, one)), sum);
  return hn::Add(log(sum), hn::IfThenElseZero(hn::IsFinite(correction), correction));
}

/// log(1 + x) for x in [0, 1].
template <class V>
HWY_INLINE V log1p_of_fraction(V x) {
  static constexpr std::array kSingle = {0.134257490, 0.141183099, 0.200037803, 0.333333202};
  static constexpr std::array kDouble = {
      0.08082022805971766, 0.04400369243072337, 0.06000536404795356, 0.06657072104827468, 0.07692785032479312,
      0.09090894718066429, 0.11111111358713932, 0.1428571428355438,  0.20000000000007292, 0.3333333333333333};
  // Below this the result is x, and zero keeps the powers of s from the slow path of subnormal numbers.
  constexpr double kLeast = hwy::Epsilon<hn::TFromV<V>>() / 2;
  const V s = hn::Div(hn::IfThenZeroElse(hn::Lt(x, splat(x, kLeast)), x), hn::Add(x, splat(x, 2)));
  return sizeof(hn::TFromV<V>) == 4 ? log1p_by_atanh(x, s, kSingle) : log1p_by_atanh(x, s, kDouble);
}

template <class V>
HWY_INLINE V expm1(V x) {
  const V one = splat(x, 1);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), one), hn::Expm1(hn::DFromV<V>(), x), hn::Sub(exp(x), one));
}

/// e / (e + 2) for e = exp(2 |x|) - 1.
template <class V>
HWY_INLINE V tanh(V x) {
  const ExpParts<V> parts(at_most(hn::Abs(hn::Add(x, x)), 40));
  const V power = parts.half_power(splat(x, 0));
  const V half_e = hn::MulAdd(parts.excess, power, hn::Sub(power, splat(x, 0.5)));
  return hn::CopySignToAbs(hn::Div(half_e, hn::Add(half_e, splat(x, 1))), x);
}

template <class V>
HWY_INLINE V sigmoid(V x) {
  const V one = splat(x, 1);
  return hn::Div(one, hn::Add(one, exp(hn::Neg(x))));
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
