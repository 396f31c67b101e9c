// Trigonometric, error, Bessel and gamma functions. A vector with an unusual argument may go lane by lane.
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

/// exp(x^2) erfc(|x|). Times 1 + 2 |x| it is nearly flat in q = (|x| - 4) / (|x| + 4); these are Chebyshev fits to
/// that.
template <class V>
HWY_INLINE V scaled_erfc(V x) {
  static constexpr std::array kSingle = {
      0.0001166079966, -0.0002486322974, -0.0007163394719, 0.005082809154, -0.01622227456, 0.0371399169, -0.06632325954,
      0.09374044379,   -0.1010399508,    0.06809613205,    0.01537968365,  -0.1396210843,  1.232995119};
  static constexpr std::array kDouble = {
      1.6403183696752708e-09,  -6.984021100158542e-09,  -1.673812797437216e-08, 9.290772873032215e-08,
      7.202517584836005e-08,   -8.019174684327191e-07,  2.968409172531307e-07,  5.6894090899650724e-06,
      -1.1224122281497544e-05, -2.4387691264306046e-05, 0.00015062257137043143, -0.0001992610018544279,
      -0.0007577735257382458,  0.005031971017234254,    -0.016197734020451597,  0.03716751538360477,
      -0.06633036581541651,    0.0937328350110569,      -0.10103906603618064,   0.06809705425420673,
      0.015379652102618402,    -0.139621116840557,      1.2329951186255526};
  const V size = hn::Abs(x);
  const V q = hn::Sub(splat(x, 1), hn::Div(splat(x, 8), hn::Add(size, splat(x, 4))));
  const V flat = sizeof(hn::TFromV<V>) == 4 ? polynomial(q, kSingle) : polynomial(q, kDouble);
  return hn::Div(hn::Mul(flat, splat(x, 0.5)), hn::Add(size, splat(x, 0.5)));
}

template <class V>
HWY_INLINE V erf(V x) {
  static constexpr auto kSeries = [] {  // of erf(x) / x, in x^2
    std::array<double, sizeof(hn::TFromV<V>) == 4 ? 7 : 13> terms{};
    double term = 2 * std::numbers::inv_sqrtpi;
    for (size_t k = 0; k < terms.size(); ++k) {
      terms[terms.size() - 1 - k] = term / static_cast<double>(2 * k + 1);
      term /= -static_cast<double>(k + 1);
    }
    return terms;
  }();
  const V square = hn::Mul(x, x);
  const V far = hn::NegMulAdd(scaled_erfc(x), exp(hn::Neg(square)), splat(x, 1));
  return hn::IfThenElse(hn::Lt(square, splat(x, 0.25)), hn::Mul(x, polynomial(square, kSeries)), hn::CopySign(far, x));
}

/// The z for which P(Z > z) = p, for a small p: Newton's method on the logarithm, from the asymptotic form.
template <class V>
HWY_NOINLINE V far_normal_quantile(V p) {
  const V t = hn::Mul(log(p), splat(p, -2));
  V z = hn::Sqrt(hn::Sub(t, log(hn::Mul(t, splat(p, 2 * std::numbers::pi)))));
  for (int step = 0; step < (sizeof(hn::TFromV<V>) == 4 ? 2 : 4); ++step) {
    const V scaled = hn::Mul(scaled_erfc(hn::Mul(z, splat(p, 1 / std::numbers::sqrt2))), splat(p, 0.5));
    const V excess = hn::MulAdd(hn::NegMulAdd(z, z, t), splat(p, 0.5), log(scaled));
    z = hn::MulAdd(excess, hn::Mul(scaled, splat(p, 2.5066282746310005024)), z);  // sqrt(2 pi)
  }
  return z;
}

/// Over 2 p - 1 the quantile is smooth in w = -log(4 p (1 - p)); these are Chebyshev fits in w - 3, for w below 6.
template <class V>
HWY_INLINE V normal_quantile(V p) {
  static constexpr std::array kSingle = {1.001181114e-09,  -7.688596448e-09, -2.851775451e-08, 6.331296785e-07,
                                         -2.491375055e-06, -1.796620479e-05, 0.0002758891835,  -0.001182571402,
                                         -0.008114962474,  0.3417170096,     2.296035125};
  static constexpr std::array kDouble = {
      6.132752489702978e-21,   -1.4437111134670953e-20, -5.538268791289832e-19,  2.88659229663533e-18,
      1.8207157364353655e-17,  -2.298766358977981e-16,  3.8757848610227776e-16,  8.964703158085323e-15,
      -7.485392850906112e-14,  8.755087129864631e-15,   3.816913233925058e-12,   -2.4506254490801235e-11,
      -4.4442440825155594e-11, 1.5709047809438021e-09,  -7.73175866740353e-09,   -3.350091795919779e-08,
      6.363754915517761e-07,   -2.472048272214037e-06,  -1.7983737360546913e-05, 0.0002758583704803522,
      -0.0011825396095143893,  -0.008114948652277377,   0.34171699465347344,     2.2960351246249897};
  const V rest = hn::Sub(splat(p, 1), p);
  const V centred = hn::MulSub(p, splat(p, 2), splat(p, 1));
  const V product = hn::Mul(hn::Mul(p, rest), splat(p, 4));
  const V offset = hn::Sub(splat(p, -3), log_of_normal(product));
  const V z = hn::Mul(centred, sizeof(hn::TFromV<V>) == 4 ? polynomial_in_halves(offset, kSingle)
                                                          : polynomial_in_halves(offset, kDouble));
  const auto is_usual = hn::Gt(product, splat(p, 0.0025));
  if (HWY_LIKELY(hn::AllTrue(hn::DFromV<V>(), is_usual))) return z;
  // The spare lanes of a partial vector hold zeros, which must not cost a search.
  const V tail = minimum(p, rest);
  const auto is_end = hn::Eq(tail, splat(p, 0));
  const V far = hn::AllTrue(hn::DFromV<V>(), hn::Or(is_usual, is_end)) ? tail : far_normal_quantile(tail);
  return hn::IfThenElse(is_usual, z, hn::CopySign(hn::IfThenElse(is_end, hn::Inf(hn::DFromV<V>()), far), centred));
}

/// exp(-|x|) I(x) of order 0 or 1, by the power series near zero and the asymptotic one beyond.
template <int kOrder, class V>
HWY_INLINE V scaled_bessel(V x) {
  constexpr bool kSingle = sizeof(hn::TFromV<V>) == 4;
  constexpr auto kTerms = [](auto ratio) {
    std::array<double, kSingle ? 16 : 34> terms{};
    double term = 1;
    for (size_t k = 1; k <= terms.size(); term *= ratio(static_cast<double>(k++))) terms[terms.size() - k] = term;
    return terms;
  };
  static constexpr auto kNear = kTerms([](double k) { return 1 / (4 * k * (k + kOrder)); });  // in x^2
  static constexpr auto kFar = kTerms([](double k) { return ((2 * k - 1) * (2 * k - 1) - 4 * kOrder) / (8 * k); });
  const hn::DFromV<V> d;
  const V size = hn::Abs(x);
  const auto is_near = hn::Lt(size, splat(x, kSingle ? 8.5 : 18));
  V value = size;
  if (!hn::AllFalse(d, is_near)) {
    value = hn::Mul(polynomial_in_halves(hn::Mul(x, x), kNear), exp(hn::Neg(size)));
    if constexpr (kOrder == 1) value = hn::Mul(value, hn::Mul(size, splat(x, 0.5)));
  }
  if (!hn::AllTrue(d, is_near)) {
    const V series = hn::Mul(polynomial_in_halves(hn::Div(splat(x, 1), size), kFar), splat(x, 0.39894228040143267794));
    value = hn::IfThenElse(is_near, value, hn::Div(series, hn::Sqrt(size)));  // over sqrt(2 pi |x|)
  }
  return kOrder == 1 ? hn::CopySign(value, x) : value;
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
  const Raised<V> raised(x);
  const V inverse = hn::Div(splat(x, 1), raised.y);
  const V stirling = hn::MulAdd(hn::Sub(raised.y, splat(x, 0.5)), hn::Sub(log_of_normal(raised.y), splat(x, 1)),
                                splat(x, 0.41893853320467274178));
  const V value = hn::MulAdd(Raised<V>::template series<true>(hn::Mul(inverse, inverse)), inverse,
                             hn::Sub(stirling, log(raised.product)));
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
                                     hn::NegMulAdd(splat(x, 0.5), inverse, log_of_normal(raised.y)));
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
