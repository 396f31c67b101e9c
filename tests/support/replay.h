#pragma once

#include <credence/core/random.h>
#include <credence/replay/step.h>
#include <hwy/targets.h>

#include "support/expect.h"

namespace credence::test {

/// Like close(), on the scale of the largest finite expected value: a long sum has that much rounding in each element.
inline testing::AssertionResult close_in_norm(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (!actual.defined() || !expected.defined()) {
    return actual.defined() == expected.defined() ? testing::AssertionSuccess()
                                                  : testing::AssertionFailure() << "one is undefined";
  }
  if (actual.dtype() != expected.dtype()) return testing::AssertionFailure() << "the dtypes differ";
  const Tensor wide = expected.detach().to(at::kDouble);
  const double scale = wide.numel() == 0 ? 1 : 1 + wide.nan_to_num(0, 0, 0).abs().max().item<double>();
  return close(actual.to(at::kDouble) / scale, wide / scale, tolerance);
}

/// Records `body`, then after each call of `change` expects a replay, not an eager run, to give what the body gives.
inline void expect_replays(const replay::Step::Body& body, const std::function<void()>& change, double tolerance) {
  replay::Step step(body);
  for (int run = 0; run < 4; ++run) {
    seed(run);
    const std::vector<Tensor> expected = body();
    seed(run);
    const std::vector<Tensor>& actual = step.run();
    ASSERT_EQ(step.report().replayed, run + 1) << step.report().eager_reason << '\n' << step.listing();
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_TRUE(close_in_norm(actual[i], expected[i], tolerance)) << "result " << i << " of run " << run << '\n'
                                                                    << step.listing();
    }
    change();
  }
}

inline double tolerance_for(at::ScalarType dtype) { return dtype == at::kFloat ? 5e-5 : 1e-12; }

/// Runs `check` with each instruction set that this processor has, in each dtype.
inline void for_each_target_and_dtype(const std::function<void(at::ScalarType)>& check) {
  // The kernels are built for these and for the baseline; any other target would run the next one down again.
  for (const int64_t target : {HWY_AVX3, HWY_AVX2, HWY_STATIC_TARGET}) {
    if ((hwy::SupportedTargets() & target) == 0) continue;
    hwy::SetSupportedTargetsForTest(target);
    for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ' ' << dtype);
      check(dtype);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

}  // namespace credence::test
