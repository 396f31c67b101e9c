#include "simd/tilts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/tilts.cpp"
#include <hwy/foreach_target.h>

#include "simd/special-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

using V = Vector<double>;

constexpr double kNormalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

HWY_INLINE V all(double value) { return hn::Set(Tag<double>(), value); }

/// Z is mass exp(exponent), which leaves the logarithm to those who need it.
struct Tilt {
  V mass, exponent, slope, curvature;
};

template <class M>
HWY_INLINE Tilt either(M first, const Tilt& a, const Tilt& b) {
  return {hn::IfThenElse(first, a.mass, b.mass), hn::IfThenElse(first, a.exponent, b.exponent),
          hn::IfThenElse(first, a.slope, b.slope), hn::IfThenElse(first, a.curvature, b.curvature)};
}

/// Of Z = Phi(mean unit).
HWY_NOINLINE Tilt probit(V mean, V unit) {
  const V z = mean * unit;
  const V exponent = z * z * all(-0.5);
  const V height = exp(exponent);
  const V scaled = scaled_erfc(z * all(1 / std::numbers::sqrt2)) * all(0.5);
  const auto is_left = hn::Lt(z, all(0));
  const V mass = hn::IfThenElse(is_left, scaled, all(1) - scaled * height);
  const V ratio = all(kNormalPeak) * hn::IfThenElse(is_left, all(1), height) / mass;  // phi(z) / Phi(z)
  V excess = z + ratio;
  if (const auto cancels = hn::Lt(z, all(-10)); !hn::AllFalse(Tag<double>(), cancels)) {
    V fraction = all(0);  // Laplace's
    for (int term = 16; term > 0; --term) fraction = all(term) / (fraction - z);
    excess = hn::IfThenElse(cancels, fraction, excess);
  }
  return {mass, hn::IfThenElseZero(is_left, exponent), ratio * unit, ratio * excess * unit * unit};
}

/// The trapezoid rule over f. Its error falls exponentially in the distance to the sigmoid's poles, ±pi i, over the
/// step. On an even grid, the normal density and exp(-f) each follow from the node before by products.
HWY_INLINE Tilt logistic_over_normal(V mean, V variance) {
  constexpr double kReach = 8;
  const V spread = hn::Sqrt(variance);
  const V step = all(0.75) / hn::Sqrt(hn::MulAdd(variance, all(1.3), all(1)));
  const V first = hn::IfThenElseZero(hn::Lt(mean, all(0)), hn::Neg(mean) / spread) - all(kReach);  // about the mode
  const V density_decay = exp(hn::Neg(step * step));
  const V odds_decay = exp(hn::Neg(spread * step));
  V density = exp(first * first * all(-0.5));
  V density_ratio = exp(step * (step * all(-0.5) - first));
  V odds = exp(hn::NegMulSub(spread, first, mean));
  V mass = all(0);
  V misses = all(0);  // the integrals of 1 - sigmoid and of its square
  V squares = all(0);
  for (auto nodes = static_cast<int>(2 * kReach / hn::ReduceMin(Tag<double>(), step)) + 2; nodes > 0; --nodes) {
    const V hit = all(1) / (all(1) + odds);
    const V miss = odds * hit;
    const V weight = density * hit;
    mass += weight;
    misses += weight * miss;
    squares = hn::MulAdd(weight * miss, miss, squares);
    density *= density_ratio;
    density_ratio *= density_decay;
    odds *= odds_decay;
  }
  const V slope = misses / mass;
  return {mass * step * all(kNormalPeak), all(0), slope, slope * (all(1) + slope) - all(2) * squares / mass};
}

/// For a wide normal the roles change: sigmoid(f) = P(L < f) for a logistic L, so Z is the mean over L of a probit.
HWY_NOINLINE Tilt logistic_over_threshold(V mean, V variance) {
  constexpr int kSide = 80;
  constexpr double kStep = 0.7;
  const V unit = all(1) / hn::Sqrt(variance);
  Tilt tilts[2 * kSide + 1];
  Tilt peak{all(1), all(-HUGE_VAL), all(0), all(0)};
  for (int node = -kSide; Tilt& tilt : tilts) {
    const double threshold = kStep * node++;
    const double odds = std::exp(-std::abs(threshold));
    tilt = probit(mean - all(threshold), unit);
    tilt.mass *= all(kStep / ((1 + odds) * (1 + odds)));
    tilt.exponent -= all(std::abs(threshold));
    peak = either(hn::Gt(tilt.exponent, peak.exponent), tilt, peak);
  }
  V mass = all(0);
  V offset = all(0);  // of the slope from the peak's
  V curvature = all(0);
  for (const Tilt& tilt : tilts) {
    const V weight = tilt.mass * exp(tilt.exponent - peak.exponent);
    const V gap = tilt.slope - peak.slope;
    mass += weight;
    offset += weight * gap;
    curvature += weight * (tilt.curvature - gap * gap);
  }
  offset = offset / mass;
  return {mass, peak.exponent, peak.slope + offset, curvature / mass + offset * offset};
}

HWY_INLINE Tilt logistic(V mean, V variance) {
  constexpr double kWide = 64;
  const Tag<double> d;
  // sigmoid(f) = exp(f) sigmoid(-f), and exp(f) only shifts a normal. So the far left mirrors the right.
  const V excess = hn::MulAdd(variance, all(0.5), mean);
  const auto is_mirrored = hn::Lt(excess, all(0));
  const V centre = hn::IfThenElse(is_mirrored, hn::Neg(mean + variance), mean);
  const auto is_narrow = hn::Le(hn::Abs(variance), all(kWide));
  Tilt tilt = logistic_over_normal(hn::IfThenElseZero(is_narrow, centre), hn::IfThenElseZero(is_narrow, variance));
  if (!hn::AllTrue(d, is_narrow)) tilt = either(is_narrow, tilt, logistic_over_threshold(centre, variance));
  tilt = either(is_mirrored, {tilt.mass, tilt.exponent + excess, all(1) - tilt.slope, tilt.curvature}, tilt);
  return either(hn::IsFinite(excess), tilt, {hn::NaN(d), hn::NaN(d), hn::NaN(d), hn::NaN(d)});
}

}  // namespace

void tilt_all(Link link, const double* mean, const double* variance, int64_t count, const Tilts& out) {
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const bool partial = count - i < kLanes<double>;
    const V m = load(mean + i, partial, count - i);
    const V v = load(variance + i, partial, count - i);
    const Tilt tilt = link == Link::kProbit ? probit(m, all(1) / hn::Sqrt(v + all(1))) : logistic(m, v);
    if (out.log_mass != nullptr) store(log(tilt.mass) + tilt.exponent, out.log_mass + i, partial, count - i);
    store(tilt.slope, out.slope + i, partial, count - i);
    store(tilt.curvature, out.curvature + i, partial, count - i);
  }
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(tilt_all);

void tilt(Link link, const double* mean, const double* variance, int64_t count, const Tilts& out) {
  HWY_DYNAMIC_DISPATCH(tilt_all)(link, mean, variance, count, out);
}

}  // namespace credence::simd
#endif
