#include "simd/choice.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/choice.cpp"
#include <hwy/foreach_target.h>

#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

struct Choices {
  double* scores;
  int64_t rows, step;
  const double* greatest;
  double* uniform;

  template <int kVectors, bool kPartial>
  HWY_INLINE void run(int64_t col, int64_t count) const {
    const Tag<double> d;
    const auto each = [&](const auto& work) HWY_ATTR {
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) work(v, col + v * kLanes<double>, kPartial && v == kVectors - 1);
    };
    Vector<double> totals[kVectors];
    each([&](int v, int64_t, bool) HWY_ATTR { totals[v] = hn::Zero(d); });
    for (int64_t row = 0; row < rows; ++row) {
      each([&](int v, int64_t at, bool partial) HWY_ATTR {
        double* score = scores + row * step + at;
        totals[v] = hn::Add(totals[v], exp(hn::Sub(load(score, partial, count), load(greatest + at, partial, count))));
        store(totals[v], score, partial, count);
      });
    }
    each([&](int v, int64_t at, bool partial) HWY_ATTR {
      const Vector<double> level = hn::Mul(totals[v], load(uniform + at, partial, count));
      Vector<double> below = hn::Zero(d);
      for (int64_t row = 0; row + 1 < rows; ++row)
        below = hn::Add(
            below, hn::IfThenElseZero(hn::Lt(load(scores + row * step + at, partial, count), level), splat(level, 1)));
      store(below, uniform + at, partial, count);
    });
  }
};

}  // namespace

void choose(double* scores, int64_t rows, int64_t step, int64_t count, const double* greatest, double* uniform) {
  for_each_panel<double, 2>(Choices{scores, rows, step, greatest, uniform}, 0, count);
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(choose);

void choose_rows(double* scores, int64_t rows, int64_t step, int64_t count, const double* greatest, double* uniform) {
  HWY_DYNAMIC_DISPATCH(choose)(scores, rows, step, count, greatest, uniform);
}

}  // namespace credence::simd
#endif
