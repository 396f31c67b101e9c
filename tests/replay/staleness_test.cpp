#include <credence/core/operand.h>
#include <credence/math/linear_algebra.h>
#include <credence/replay/primitives.h>

#include <thread>

#include "support/replay.h"

namespace credence::test {
namespace {

using replay::Step;
using testing::HasSubstr;

/// Runs 0 and 1 are compared with the eager step; after these, a stale replay would go unnoticed until run 8.
void get_past_the_first_checks(Step& step) {
  for (int run = 0; run < 3; ++run) step.run();
  ASSERT_EQ(step.report().replayed, 3) << step.report().eager_reason;
}

TEST(Staleness, ReadingAValueRunsEagerly) {
  const Tensor x = at::ones({3});
  const std::vector<Step::Body> bodies = {[&] { return std::vector{x * x.sum().item<double>()}; },
                                          [&] { return std::vector{x * (x.equal(x * x) ? 3 : 6)}; }};
  for (const Step::Body& body : bodies) {
    x.fill_(1);
    Step step(body);
    step.run();
    x.fill_(2);
    EXPECT_TRUE(close(step.run().front(), at::full({3}, 12)));
    EXPECT_EQ(step.report().replayed, 0);
    EXPECT_THAT(step.report().eager_reason, HasSubstr("item()"));
  }
}

TEST(Staleness, AShapeThatDependsOnDataRunsEagerly) {
  const Tensor x = at::tensor({1.0, -1.0, 2.0});
  Step step([&] { return std::vector{x.index({x > 0}).sum()}; });
  step.run();
  x.abs_();
  EXPECT_TRUE(close(step.run().front(), at::scalar_tensor(4)));
  EXPECT_THAT(step.report().eager_reason, HasSubstr("depends on the data"));
}

TEST(Staleness, WhatLeavesNoTraceIsCaughtByTheChecks) {
  const Tensor x = at::ones({3}, at::kDouble);
  const auto on_another_thread = [&] {
    Tensor doubled;
    std::thread([&] { doubled = x * 2; }).join();
    return std::vector{doubled + x};
  };
  const std::vector<Step::Body> bodies = {[&] { return std::vector{x + (2 * x.accessor<double, 1>()[0])}; },
                                          [&] { return std::vector{x + (2 * *x.data_ptr<double>())}; },
                                          on_another_thread};
  for (const Step::Body& body : bodies) {
    x.fill_(1);
    Step step(body);
    step.run();
    x.fill_(5);
    for (int run = 0; run < 30; ++run) EXPECT_TRUE(close(step.run().front(), at::full({3}, 15)));
    EXPECT_THAT(step.report().eager_reason, HasSubstr("disagreed"));
  }
}

TEST(Staleness, ChecksGoOnAtWideningIntervals) {
  const Tensor x = at::ones({3});
  double factor = 1;
  int calls = 0;
  Step step([&] { return ++calls, std::vector{x * factor}; });
  for (int run = 0; run < 100; ++run) step.run();
  EXPECT_EQ(calls, 4);  // runs 0, 1, 8 and 64
  factor = 2;
  for (int run = 100; run < 512; ++run) step.run();
  for (int run = 512; run < 550; ++run) EXPECT_TRUE(close(step.run().front(), x * 2));
  EXPECT_THAT(step.report().eager_reason, HasSubstr("514 runs"));
}

TEST(Staleness, OneDisagreementUsesTheEagerResultAndReplayGoesOn) {
  const Tensor x = at::ones({3});
  int calls = 0;
  Step step([&] { return std::vector{x * (++calls == 2 ? 5 : 1)}; });
  step.run();
  EXPECT_TRUE(close(step.run().front(), x * 5));
  for (int run = 2; run < 60; ++run) step.run();
  EXPECT_EQ(step.report().replayed, 59);
  EXPECT_EQ(calls, 18);
}

TEST(Staleness, MagnifiedRoundingIsNoDisagreementButAHiddenChangeStillIs) {
  const Tensor a = (1 + at::rand({100}, make_generator(1))).requires_grad_();
  const Tensor square = a.detach() * a.detach();
  double hidden = 0;
  // Eagerly the difference is zero; a fused multiply-add leaves the product's rounding error.
  Step step([&] { return std::vector{(a * a - square) * 1e7 + hidden}; });
  for (int run = 0; run < 10; ++run) step.run();
  EXPECT_EQ(step.report().replayed, 10);
  hidden = 1000;
  for (int run = 10; run < 70; ++run) step.run();
  EXPECT_THAT(step.report().eager_reason, HasSubstr("disagreed"));
}

TEST(Staleness, ATensorFromOutsideIsNeverFolded) {
  const Tensor scalar = at::scalar_tensor(1.0);  // would be an identity, if it were a constant
  const Tensor x = at::ones({3});
  Step step([&] { return std::vector{x * scalar, scalar.exp()}; });
  get_past_the_first_checks(step);
  scalar.data().mul_(2);  // changes neither its version nor its address
  EXPECT_TRUE(close(step.run()[0], x * 2));
  EXPECT_TRUE(close(step.run()[1], scalar.exp(), 1e-6));
  EXPECT_EQ(step.report().recordings, 1);
}

TEST(Staleness, NewDataShapeOrFlagsRecordAgain) {
  const Tensor x = at::ones({3});
  Step step(
      [&] { return std::vector{(x * 2).sum(), at::scalar_tensor(x.requires_grad() && at::GradMode::is_enabled())}; });
  get_past_the_first_checks(step);
  x.set_data(at::full({3}, 5.0));
  EXPECT_TRUE(close(step.run()[0], at::scalar_tensor(30)));
  x.resize_({2});
  EXPECT_TRUE(close(step.run()[0], at::scalar_tensor(20)));
  x.set_requires_grad(true);
  EXPECT_TRUE(close(step.run()[1], at::scalar_tensor(1)));
  const at::NoGradGuard no_grad;
  EXPECT_TRUE(close(step.run()[1], at::scalar_tensor(0)));
  EXPECT_EQ(step.report().recordings, 5);
}

TEST(Staleness, ATensorFilledThroughAPointerKeepsItsValues) {
  const Tensor x = at::ones({3}, at::kDouble);
  expect_replays([&] { return std::vector{x * at::tensor({1.0, 2.0, 3.0}, at::kDouble).mul_(x)}; },
                 [&] { x.normal_(); }, 1e-14);
}

TEST(Staleness, EqualRandomOperationsAreNotMergedOrDropped) {
  const Tensor x = at::ones({40});
  const auto body = [&] {
    std::ignore = at::rand({7});  // unused, but it moves the generator
    return std::vector{at::randn_like(x) - at::randn_like(x), normal_noise(x) - normal_noise(x),
                       at::dropout(x, 0.5, true)};
  };
  expect_replays(body, [] {}, 1e-6);
}

TEST(Staleness, ChecksLeaveGeneratorsAndRunningStatisticsAlone) {
  const auto after_ten_steps = [](bool replayed) {
    seed(3);
    const Tensor mean = at::zeros({4});
    const Tensor variance = at::ones({4});
    const Tensor count = at::zeros({}, at::kLong);
    Step step([&] {
      count.add_(1);
      return std::vector{at::batch_norm(at::randn({8, 4}), {}, {}, mean, variance, true, 0.1, 1e-5, false)};
    });
    if (!replayed) step.disable("for comparison");
    for (int run = 0; run < 10; ++run) step.run();
    EXPECT_EQ(step.report().replayed, replayed ? 10 : 0);
    return at::cat({mean, variance, count.reshape({1}), at::rand({3})});
  };
  EXPECT_TRUE(after_ten_steps(true).equal(after_ten_steps(false)));
}

TEST(Staleness, ResultsDoNotDependOnWhenTheStepWasRecorded) {
  const auto walk = [](int64_t forget_at) {
    seed(1);
    const Tensor x = at::zeros({50});
    Step step([&] { return std::vector{x.copy_((x * 0.9 + normal_noise(x)).tanh().exp())}; });
    for (int run = 0; run < 20; ++run) {
      if (run == forget_at) step.forget();
      step.run();
    }
    return x;
  };
  EXPECT_TRUE(walk(-1).equal(walk(11)));
}

TEST(Guards, ATripUndoesTheRunAndTakesTheOtherBranch) {
  const Tensor x = at::ones({3});
  const Tensor total = at::zeros({});
  const auto body = [&] {
    total.add_(1);
    const Tensor noise = normal_noise(x);
    return std::vector{replay::holds(x > 0) ? x + noise : x - noise};
  };
  Step step(body);
  get_past_the_first_checks(step);
  x[1] = -1;
  seed(7);
  const Tensor actual = step.run().front().clone();
  EXPECT_EQ(total.item<double>(), 4);
  seed(7);
  EXPECT_TRUE(close(actual, body().front(), 1e-6));
  EXPECT_EQ(step.report().recordings, 2);

  // Where neither branch lasts, recordings thin out and every run is still right.
  for (int run = 0; run < 200; ++run) {
    x[1] = run % 2 == 0 ? 1 : -1;
    seed(run);
    const Tensor result = step.run().front().clone();
    seed(run);
    ASSERT_TRUE(close(result, body().front(), 1e-6));
  }
  EXPECT_EQ(total.item<double>(), 405);
  EXPECT_LT(step.report().recordings, 12);
}

TEST(Guards, AQuickPathGivesWayToTheGeneralOneForGood) {
  const Tensor x = at::ones({3});
  Step step([&] { return std::vector{replay::surely_between(x, 0, 5) ? x.log() : x.clamp(1e-3, 5).log()}; });
  for (int run = 0; run < 20; ++run) {
    x[1] = run % 3 == 2 ? -1 : 1;
    EXPECT_TRUE(close(step.run().front(), x.clamp(1e-3, 5).log(), 1e-6));
  }
  EXPECT_EQ(step.report().replayed, 20);
  EXPECT_EQ(step.report().recordings, 2);
}

TEST(Guards, ChecksStillRaiseTheirErrors) {
  const Tensor x = at::ones({3});
  const Tensor index = at::zeros({2}, at::kLong);
  const Tensor matrix = at::eye(2);
  Step step([&] {
    require_positive("Test", "x", x);
    std::ignore = x.index_select(0, index);
    std::ignore = at::linalg_cholesky(matrix);
    return std::vector{x + 1};
  });
  get_past_the_first_checks(step);
  x[2] = -4;
  EXPECT_TRUE(throws([&] { step.run(); }, {"x[2] is -4"}));
  x[2] = 1, index[1] = 3;
  EXPECT_TRUE(throws([&] { step.run(); }, {"out of range"}));
  index[1] = 2, matrix[1][1] = -1;
  EXPECT_TRUE(throws([&] { step.run(); }, {"not positive-definite"}));
  matrix[1][1] = 1;
  EXPECT_TRUE(close(step.run().front(), x + 1));
}

TEST(Guards, AFailedCholeskyRetriesWithMoreJitter) {
  const Tensor matrix = at::eye(2, at::kDouble);
  const auto body = [&] { return std::vector{math::jittered_cholesky(matrix, at::scalar_tensor(1e-6, at::kDouble))}; };
  Step step(body);
  get_past_the_first_checks(step);
  matrix[1][1] = -5e-4;
  EXPECT_TRUE(close(step.run().front().diagonal().square(), at::tensor({1.001, 5e-4}, at::kDouble)));
}

TEST(Recording, RefusesWritesToMemoryThatTwoStoragesShare) {
  const Tensor x = at::ones({3});
  const Tensor same = at::from_blob(x.data_ptr(), {3});
  Step step([&] { return x.add_(1), std::vector{same * 2}; });
  EXPECT_TRUE(close(step.run().front(), at::full({3}, 4)));
  EXPECT_THAT(step.report().eager_reason, HasSubstr("two storages"));
}

TEST(Recording, RefusesATemporaryViewOfLocalMemory) {
  const Tensor x = at::ones({3});
  Step step([&] {
    std::vector<float> local(3, 2);
    return std::vector{x * at::from_blob(local.data(), {3})};
  });
  EXPECT_TRUE(close(step.run().front(), x * 2));
  EXPECT_THAT(step.report().eager_reason, HasSubstr("from_blob"));
}

TEST(Recording, ShiftingATensorThroughACopyOfItself) {
  const Tensor x = at::arange(40.0);
  Step step([&] { return std::vector{x.slice(0, 1).copy_(x.slice(0, 0, -1).clone())}; });
  get_past_the_first_checks(step);
  EXPECT_TRUE(close(x, (at::arange(40.0) - 3).clamp_min(0)));
}

TEST(Recording, HandlesEmptyTensorsOtherDtypesAndNesting) {
  const Tensor x = at::ones({2, 3});
  Step inner([&] { return std::vector{x * 3}; });
  const auto body = [&] {
    const Tensor none = x.slice(0, 0, 0);
    return std::vector{none * 2,    none.sum(), at::cat({none, x}), (x.to(at::kHalf) * 2).to(at::kFloat),
                       x.argmax(1), x > 0,      Tensor(),           inner.run().front().clone()};
  };
  expect_replays(body, [&] { x.normal_(); }, 1e-6);
}

TEST(Recording, WorksInInferenceMode) {
  const c10::InferenceMode inference;
  const Tensor x = at::ones({4, 3});
  expect_replays([&] { return std::vector{at::linear(x, x).softmax(-1).reshape({-1})}; }, [&] { x.normal_(); }, 1e-6);
}

TEST(Recording, AnExceptionLeavesTheThreadUnrecorded) {
  bool fail = true;
  const Tensor x = at::ones({3});
  Step step([&] { return std::vector{fail ? x.mm(x) : x + 1}; });
  EXPECT_THROW(step.run(), c10::Error);
  fail = false;
  get_past_the_first_checks(step);
}

}  // namespace
}  // namespace credence::test
