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
  return hn::AllFalse(Tag<T>(), hn::IsNaN(hn::Or(all, flaws(i, true))));
}

template <class T>
HWY_INLINE void adam_vector(const AdamStep& step, const AdamArrays& arrays, int64_t i, bool partial, int64_t count) {
  T* parameters = static_cast<T*>(arrays.parameter) + i;
  T* means = static_cast<T*>(arrays.mean) + i;
  T* variances = static_cast<T*>(arrays.variance) + i;
  const Vector<T> p = load(parameters, partial, count);
  const Vector<T> g =
      hn::MulAdd(p, splat(p, step.weight_decay), load(static_cast<const T*>(arrays.gradient) + i, partial, count));
  const Vector<T> m =
      hn::MulAdd(g, splat(p, 1 - step.beta1), hn::Mul(load(means, partial, count), splat(p, step.beta1)));
  const Vector<T> v = hn::MulAdd(hn::Mul(g, splat(p, 1 - step.beta2)), g,
                                 hn::Mul(load(variances, partial, count), splat(p, step.beta2)));
  const Vector<T> direction =
      hn::Div(m, hn::MulAdd(hn::Sqrt(v), splat(p, step.variance_scale), splat(p, step.epsilon)));
  store(hn::NegMulAdd(direction, splat(p, step.step_size), hn::Mul(p, splat(p, step.shrink))), parameters, partial,
        count);
  // Without gradients the moments would decay into the slow subnormal numbers, and stay. Beside epsilon they are
  // nothing.
  const Vector<T> least = splat(p, step.epsilon >= 1e-12 ? std::numeric_limits<T>::min() : 0);
  store(hn::IfThenZeroElse(hn::Lt(hn::Abs(m), least), m), means, partial, count);
  store(hn::IfThenZeroElse(hn::Lt(v, least), v), variances, partial, count);
}

// The structs come by value so that the stores cannot alias them.
template <class T>
void adam_range(const AdamStep step, const AdamArrays arrays, int64_t i, int64_t end) {
  for (; i + kLanes<T> <= end; i += kLanes<T>) adam_vector<T>(step, arrays, i, false, 0);
  if (i < end) adam_vector<T>(step, arrays, i, true, end - i);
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
