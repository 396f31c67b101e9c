// Trigonometric and gamma functions. A vector with an argument outside the usual range goes lane by lane.
#if defined(CREDENCE_SIMD_SPECIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CREDENCE_SIMD_SPECIAL_INL_H
#undef CREDENCE_SIMD_SPECIAL_INL_H
#else
#define CREDENCE_SIMD_SPECIAL_INL_H
#endif

#include <cmath>

#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {

/// `usual` where `is_usual`, and elsewhere rare(x, usual).
template <class V, class M>
HWY_NOINLINE V mend_lanes(V x, V usual, M is_usual, double (*rare)(double, double)) {
  using T = hn::TFromV<V>;
  T arguments[kLanes<T>];
  T values[kLanes<T>];
  store(x, arguments);
  store(usual, values);
  for (int64_t i = 0; i < kLanes<T>; ++i) values[i] = static_cast<T>(rare(arguments[i], values[i]));
  return hn::IfThenElse(is_usual, usual, load(values));
}

template <class V, class M>
HWY_INLINE V mended(V x, V usual, M is_usual, double (*rare)(double, double)) {
  return HWY_LIKELY(hn::AllTrue(hn::DFromV<V>(), is_usual)) ? usual : mend_lanes(x, usual, is_usual, rare);
}

template <class V>
HWY_INLINE V sin(V x) {
  return mended(x, hn::Sin(hn::DFromV<V>(), x), hn::Lt(hn::Abs(x), splat(x, 100)),
                [](double a, double) { return std::sin(a); });
}

template <class V>
HWY_INLINE V cos(V x) {
  return mended(x, hn::Cos(hn::DFromV<V>(), x), hn::Lt(hn::Abs(x), splat(x, 100)),
                [](double a, double) { return std::cos(a); });
}

template <class V>
HWY_INLINE V atan(V x) {
  return mended(x, hn::Atan(hn::DFromV<V>(), x), hn::IsFinite(x), [](double a, double) { return std::atan(a); });
}

/// A positive x, moved up by Gamma(x + 1) = x Gamma(x) to where the asymptotic series converge.
template <class V>
struct Raised {
  static constexpr bool kSingle = sizeof(hn::TFromV<V>) == 4;
  static constexpr int kSteps = kSingle ? 4 : 8;
  static constexpr int kTerms = kSingle ? 4 : 9;

  V y;
  V product;     // Gamma(y) / Gamma(x)
  V derivative;  // of the product

  HWY_INLINE explicit Raised(V x) : y(x), product(x), derivative(splat(x, 1)) {
    const auto is_small = hn::Lt(x, splat(x, kSteps));
    CREDENCE_UNROLL
    for (int i = 1; i < kSteps; ++i) {
      derivative = hn::MulAdd(derivative, hn::Add(x, splat(x, i)), product);
      product = hn::Mul(product, hn::Add(x, splat(x, i)));
    }
    y = hn::IfThenElse(is_small, hn::Add(x, splat(x, kSteps)), x);
    product = hn::IfThenElse(is_small, product, splat(x, 1));
    derivative = hn::IfThenElseZero(is_small, derivative);
  }

  /// The sum over k >= 1 of B_2k r^(k - 1) / (2 k), each term also divided by 2 k - 1 for the log of Gamma.
  template <bool kForLog>
  static HWY_INLINE V series(V r) {
    constexpr std::array kBernoulli = {1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,    5.0 / 66,
                                       -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798};
    V sum = splat(r, 0);
    CREDENCE_UNROLL
    for (int k = kTerms; k >= 1; --k)
      sum = hn::MulAdd(sum, r, splat(r, kBernoulli[k - 1] / (2 * k * (kForLog ? 2 * k - 1 : 1))));
    return sum;
  }
};

template <class V>
HWY_INLINE auto is_positive_and_finite(V x) {
  return hn::And(hn::Gt(x, splat(x, 0)), hn::IsFinite(x));
}

template <class V>
HWY_INLINE V lgamma(V x) {
  const hn::DFromV<V> d;
  const Raised<V> raised(x);
  const V inverse = hn::Div(splat(x, 1), raised.y);
  const V stirling = hn::MulAdd(hn::Sub(raised.y, splat(x, 0.5)), hn::Sub(hn::Log(d, raised.y), splat(x, 1)),
                                splat(x, 0.41893853320467274178));
  const V value = hn::MulAdd(Raised<V>::template series<true>(hn::Mul(inverse, inverse)), inverse,
                             hn::Sub(stirling, hn::Log(d, raised.product)));
  // Counts meet the two zeros often, and exactly.
  const auto is_zero = hn::Or(hn::Eq(x, splat(x, 1)), hn::Eq(x, splat(x, 2)));
  return mended(x, hn::IfThenZeroElse(is_zero, value), is_positive_and_finite(x), [](double a, double) {
    int sign = 0;
    return lgamma_r(a, &sign);
  });
}

template <class V>
HWY_INLINE V digamma(V x) {
  const Raised<V> raised(hn::IfThenElse(hn::Gt(x, splat(x, 0)), x, hn::Sub(splat(x, 1), x)));
  const V inverse = hn::Div(splat(x, 1), raised.y);
  const V r = hn::Mul(inverse, inverse);
  const V asymptotic = hn::NegMulAdd(Raised<V>::template series<false>(r), r,
                                     hn::NegMulAdd(splat(x, 0.5), inverse, hn::Log(hn::DFromV<V>(), raised.y)));
  return mended(x, hn::Sub(asymptotic, hn::Div(raised.derivative, raised.product)), is_positive_and_finite(x),
                [](double a, double reflected) {
                  if (a == 0) return std::copysign(HUGE_VAL, -a);
                  if (a > 0) return a;
                  return a == std::trunc(a)
                             ? std::nan("")
                             : reflected - (std::numbers::pi / std::tan(std::numbers::pi * std::fmod(a, 1)));
                });
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
