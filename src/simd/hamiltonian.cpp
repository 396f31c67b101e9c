#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/hamiltonian.cpp"
#include "simd/hamiltonian.h"

#include <hwy/foreach_target.h>

#include <cmath>

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

using Doubles = Vector<double>;
constexpr int64_t kWidth = kLanes<double>;
static_assert(kPhasePadding % kWidth == 0);

HWY_INLINE Doubles all(double value) { return hn::Set(Tag<double>(), value); }
HWY_INLINE double total(Doubles parts) { return hn::ReduceSum(Tag<double>(), parts); }

HWY_INLINE bool is_zero(Doubles v) { return hn::AllTrue(Tag<double>(), hn::Eq(v, all(0))); }

/// v += U' diag(stretches) U v. The directions are orthogonal, so a few at a time can be applied in place.
HWY_INLINE void stretch(const Scaling& a, double* v) {
  for (int64_t k = 0; k < a.rank; k += kRankPadding) {
    const double* u = a.directions + k * a.size;
    Doubles weights[kRankPadding];
    CREDENCE_UNROLL for (Doubles& weight : weights) weight = all(0);
    for (int64_t i = 0; i < a.size; i += kWidth) {
      CREDENCE_UNROLL for (int64_t j = 0; j < kRankPadding; ++j) {
        weights[j] = hn::MulAdd(load(u + j * a.size + i), load(v + i), weights[j]);
      }
    }
    CREDENCE_UNROLL for (int64_t j = 0; j < kRankPadding; ++j) weights[j] = all(total(weights[j]) * a.stretches[k + j]);
    for (int64_t i = 0; i < a.size; i += kWidth) {
      Doubles sum = load(v + i);
      CREDENCE_UNROLL for (int64_t j = 0; j < kRankPadding; ++j) {
        sum = hn::MulAdd(load(u + j * a.size + i), weights[j], sum);
      }
      store(sum, v + i);
    }
  }
}

}  // namespace

// The structs come by value so that the stores cannot alias them.
void run_displace(const Scaling a, double* direction, double step, double* position) {
  stretch(a, direction);
  for (int64_t i = 0; i < a.size; i += kWidth)
    store(hn::MulAdd(hn::Mul(load(a.scales + i), all(step)), load(direction + i), load(position + i)), position + i);
}

void run_begin_leapfrog(const Scaling& a, const Phase& phase, double kick, double drift) {
  const auto [position, gradient, momentum, force] = phase;
  for (int64_t i = 0, size = a.size; i < size; i += kWidth) {
    const Doubles kicked = hn::MulAdd(load(force + i), all(kick), load(momentum + i));
    store(kicked, momentum + i);
    store(kicked, force + i);
  }
  run_displace(a, force, drift, position);
}

double run_end_leapfrog(const Scaling& scaling, const Phase& phase, double kick) {
  const Scaling a = scaling;
  const auto [position, gradient, momentum, force] = phase;
  for (int64_t i = 0; i < a.size; i += kWidth) store(hn::Mul(load(a.scales + i), load(gradient + i)), force + i);
  stretch(a, force);
  Doubles squares = all(0);
  for (int64_t i = 0; i < a.size; i += kWidth) {
    const Doubles kicked = hn::MulAdd(load(force + i), all(kick), load(momentum + i));
    store(kicked, momentum + i);
    squares = hn::MulAdd(kicked, kicked, squares);
  }
  return total(squares) / 2;
}

void run_bend(const Bending& bending, const double* y, double* x) {
  const auto [size, centres, widths, skews] = bending;
  for (int64_t i = 0; i < size; i += kWidth) {
    const Doubles straight = load(y + i), skew = load(skews + i), width = load(widths + i);
    const Doubles radius = is_zero(skew) ? width : hn::Sqrt(hn::MulAdd(straight, straight, hn::Mul(width, width)));
    store(hn::MulAdd(skew, hn::Sub(radius, width), hn::Add(load(centres + i), straight)), x + i);
  }
}

void run_straighten(const Bending& bending, const double* x, double* y) {
  const auto [size, centres, widths, skews] = bending;
  for (int64_t i = 0; i < size; i += kWidth) {
    // The root of the quadratic (v - y)^2 = skew^2 (y^2 + width^2).
    const Doubles skew = load(skews + i), width = load(widths + i), rest = hn::NegMulAdd(skew, skew, all(1));
    const Doubles v = hn::MulAdd(skew, width, hn::Sub(load(x + i), load(centres + i)));
    const Doubles root = hn::Sqrt(hn::MulAdd(v, v, hn::Mul(rest, hn::Mul(width, width))));
    store(hn::Div(hn::NegMulAdd(skew, root, v), rest), y + i);
  }
}

double run_straighten_gradient(const Bending& bending, const double* y, const double* x_gradient, double* y_gradient) {
  constexpr int64_t kFactors = 256;  // the product of so many slopes cannot underflow
  const auto [size, centres, widths, skews] = bending;
  double log_slopes = 0;
  for (int64_t first = 0; first < size; first += kFactors) {
    Doubles slopes = all(1);
    for (int64_t i = first; i < HWY_MIN(first + kFactors, size); i += kWidth) {
      const Doubles straight = load(y + i), skew = load(skews + i), flat = hn::Mul(load(widths + i), load(widths + i));
      if (is_zero(skew)) {
        store(load(x_gradient + i), y_gradient + i);
        continue;
      }
      const Doubles square = hn::MulAdd(straight, straight, flat), radius = hn::Sqrt(square);
      const Doubles rise = hn::MulAdd(skew, straight, radius), slope = hn::Div(rise, radius);
      const Doubles of_log_slope = hn::Div(hn::Mul(skew, hn::Div(flat, square)), rise);
      store(hn::MulAdd(load(x_gradient + i), slope, of_log_slope), y_gradient + i);
      slopes = hn::Mul(slopes, slope);
    }
    double lanes[kWidth];
    store(slopes, lanes);
    for (int64_t lane = 1; lane < kWidth; ++lane) lanes[0] *= lanes[lane];
    log_slopes += std::log(lanes[0]);
  }
  return log_slopes;
}

bool run_join_turns(int64_t size, const Segment& segment, const Segment& next) {
  const Segment a = segment;
  const Segment b = next;
  Doubles products[6];
  CREDENCE_UNROLL for (Doubles& product : products) product = all(0);
  for (int64_t i = 0; i < size; i += kWidth) {
    const Doubles a_first = load(a.first + i), a_last = load(a.last + i), a_sum = load(a.sum + i);
    const Doubles b_first = load(b.first + i), b_last = load(b.last + i), b_sum = load(b.sum + i);
    const Doubles whole = hn::Add(a_sum, b_sum), a_onward = hn::Add(a_sum, b_first), b_back = hn::Add(b_sum, a_last);
    products[0] = hn::MulAdd(whole, a_first, products[0]);
    products[1] = hn::MulAdd(whole, b_last, products[1]);
    products[2] = hn::MulAdd(a_onward, a_first, products[2]);
    products[3] = hn::MulAdd(a_onward, b_first, products[3]);
    products[4] = hn::MulAdd(b_back, a_last, products[4]);
    products[5] = hn::MulAdd(b_back, b_last, products[5]);
    store(whole, a.sum + i);
    store(b_last, a.last + i);
  }
  bool goes_on = true;
  CREDENCE_UNROLL for (const Doubles& product : products) goes_on &= total(product) > 0;
  return !goes_on;
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(run_displace);
HWY_EXPORT(run_begin_leapfrog);
HWY_EXPORT(run_end_leapfrog);
HWY_EXPORT(run_bend);
HWY_EXPORT(run_straighten);
HWY_EXPORT(run_straighten_gradient);
HWY_EXPORT(run_join_turns);

void displace(const Scaling& scaling, double* direction, double step, double* position) {
  HWY_DYNAMIC_DISPATCH(run_displace)(scaling, direction, step, position);
}

void begin_leapfrog(const Scaling& scaling, const Phase& phase, double kick, double drift) {
  HWY_DYNAMIC_DISPATCH(run_begin_leapfrog)(scaling, phase, kick, drift);
}

double end_leapfrog(const Scaling& scaling, const Phase& phase, double kick) {
  return HWY_DYNAMIC_DISPATCH(run_end_leapfrog)(scaling, phase, kick);
}

void bend(const Bending& bending, const double* y, double* x) { HWY_DYNAMIC_DISPATCH(run_bend)(bending, y, x); }

void straighten(const Bending& bending, const double* x, double* y) {
  HWY_DYNAMIC_DISPATCH(run_straighten)(bending, x, y);
}

double straighten_gradient(const Bending& bending, const double* y, const double* x_gradient, double* y_gradient) {
  return HWY_DYNAMIC_DISPATCH(run_straighten_gradient)(bending, y, x_gradient, y_gradient);
}

bool join_turns(int64_t size, const Segment& segment, const Segment& next) {
  return HWY_DYNAMIC_DISPATCH(run_join_turns)(size, segment, next);
}

}  // namespace credence::simd
#endif
