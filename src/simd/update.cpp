#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/update.cpp"
#include <hwy/foreach_target.h>

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

/// x - x is zero, with no bit set, unless x is infinite or NaN.
template <class T>
bool finite(const T* values, int64_t count) {
  const auto flaws = [&](int64_t i, bool partial = false) HWY_ATTR {
    const Vector<T> x = load(values + i, partial, count - i);
    return hn::Sub(x, x);
  };
  constexpr int64_t kStep = kLanes<T>;
  Vector<T> all = hn::Zero(Tag<T>());
  int64_t i = 0;
  for (; i + 4 * kStep <= count; i += 4 * kStep)
    all = hn::Or3(all, hn::Or(flaws(i), flaws(i + kStep)), hn::Or(flaws(i + 2 * kStep), flaws(i + 3 * kStep)));
  for (; i + kStep <= count; i += kStep) all = hn::Or(all, flaws(i));
  if (i < count) all = hn::Or(all, count > kStep ? flaws(count - kStep) : flaws(i, true));
  return hn::AllFalse(Tag<T>(), hn::IsNaN(all));
}

/// One vector of a parameter and its moments, after the update.
template <class T>
struct Updated {
  Vector<T> p, m, v;

  template <class Place>
  HWY_INLINE Updated(const AdamStep& step, T* const (&arrays)[3], const T* gradient, const Place& place)
      : p(place.read(arrays[0])), m(place.read(arrays[1])), v(place.read(arrays[2])) {
    const Vector<T> g = hn::MulAdd(p, splat(p, step.weight_decay), place.read(gradient));
    m = hn::MulAdd(g, splat(p, 1 - step.beta1), hn::Mul(m, splat(p, step.beta1)));
    v = hn::MulAdd(hn::Mul(g, splat(p, 1 - step.beta2)), g, hn::Mul(v, splat(p, step.beta2)));
    const Vector<T> direction =
        hn::Div(m, hn::MulAdd(hn::Sqrt(v), splat(p, step.variance_scale), splat(p, step.epsilon)));
    p = hn::NegMulAdd(direction, splat(p, step.step_size), hn::Mul(p, splat(p, step.shrink)));
    // Without gradients the moments would decay into the slow subnormal numbers, and stay. Beside epsilon they are
    // nothing.
    const Vector<T> least = splat(p, step.epsilon >= 1e-12 ? std::numeric_limits<T>::min() : 0);
    m = hn::IfThenZeroElse(hn::Lt(hn::Abs(m), least), m);
    v = hn::IfThenZeroElse(hn::Lt(v, least), v);
  }

  template <class Place>
  HWY_INLINE void write(T* const (&arrays)[3], const Place& place) const {
    place.write(p, arrays[0]), place.write(m, arrays[1]), place.write(v, arrays[2]);
  }
};

// The step comes by value so that the stores cannot alias it.
template <class T>
void adam_range(const AdamStep step, const AdamArrays& all, int64_t begin, int64_t end) {
  T* const arrays[] = {static_cast<T*>(all.parameter) + begin, static_cast<T*>(all.mean) + begin,
                       static_cast<T*>(all.variance) + begin};
  const T* gradient = static_cast<const T*>(all.gradient) + begin;
  const Rest<T> rest(end - begin);
  const auto update_whole = [&]() HWY_ATTR __attribute__((always_inline)) {
    for (int64_t i = 0; i + kLanes<T> <= end - begin; i += kLanes<T>)
      Updated<T>(step, arrays, gradient, Whole<T>{i}).write(arrays, Whole<T>{i});
  };
  if (rest.count() == 0) return update_whole();
  const Updated<T> last(step, arrays, gradient, rest);  // before the elements that it may overlap change
  update_whole();
  last.write(arrays, rest);
}

}  // namespace

bool run_finite(Type type, const void* values, int64_t count) {
  return type == Type::kFloat ? finite(static_cast<const float*>(values), count)
                              : finite(static_cast<const double*>(values), count);
}

void run_adam(Type type, const AdamStep& step, const AdamArrays& arrays, int64_t begin, int64_t end) {
  if (type == Type::kFloat) return adam_range<float>(step, arrays, begin, end);
  adam_range<double>(step, arrays, begin, end);
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(run_finite);
HWY_EXPORT(run_adam);

bool all_finite(Type type, const void* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(run_finite)(type, values, count);
}

void adam(Type type, const AdamStep& step, const AdamArrays& arrays, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(run_adam)(type, step, arrays, begin, end);
}

}  // namespace credence::simd
#endif
