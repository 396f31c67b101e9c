#include "replay/lockstep.h"

#include <credence/replay/primitives.h>

#include "replay/random_program.h"
#include "support/replay.h"

namespace credence::test {
namespace {

using replay::Lockstep;

struct Outcome {
  std::vector<Tensor> results;
  std::vector<int64_t> left;
};

Outcome run_at(Lockstep& lockstep, const std::vector<Tensor>& points) {
  const int64_t count = points.front().size(0);
  Outcome outcome;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  inputs.reserve(points.size());
  for (const Tensor& all : points) inputs.push_back(all.const_data_ptr());
  for (const Tensor& one : lockstep.results()) {
    outcome.results.push_back(one.defined() ? at::zeros_like(at::stack(std::vector(count, one))) : one);
    outputs.push_back(one.defined() ? outcome.results.back().data_ptr() : nullptr);
  }
  outcome.left = lockstep.run(inputs, outputs, count);
  return outcome;
}

/// Some of the program's inputs are the point, and the others are constants. False if it cannot run in lockstep.
bool expect_lockstep_matches(uint64_t program_seed, const ProgramOptions& options, int64_t count) {
  const RandomProgram program(program_seed, options);
  const at::Generator generator = make_generator(program_seed);
  std::vector<Tensor> slots;
  std::vector<Tensor> points;
  const std::vector<Tensor> storages = program.storages();
  for (size_t i = 0; i < storages.size(); ++i) {
    if (i != program_seed % storages.size() && at::rand({}, generator).item<double>() < 0.5) continue;
    slots.push_back(storages[i]);
    points.push_back(at::randn({count, storages[i].numel()}, generator, options.dtype));
  }
  Lockstep lockstep([&] { return program(); }, slots, {}, count, 0);
  if (!lockstep.first_check()) return false;
  EXPECT_EQ(lockstep.first_check(), Lockstep::Check::kAgrees) << lockstep.listing();
  const auto [results, left] = run_at(lockstep, points);
  EXPECT_THAT(left, testing::IsEmpty());
  for (const int64_t point : {int64_t{0}, count / 2, count - 1}) {
    for (size_t i = 0; i < slots.size(); ++i) slots[i].copy_(points[i][point]);
    const std::vector<Tensor> expected = program();
    for (size_t i = 0; i < expected.size(); ++i) {
      if (!expected[i].defined()) continue;
      EXPECT_TRUE(close_in_norm(results[i][point], expected[i], 20 * tolerance_for(options.dtype)))
          << "result " << i << " at point " << point << '\n'
          << lockstep.listing();
    }
  }
  return true;
}

TEST(Lockstep, RandomProgramsMatchEagerResultsAndGradients) {
  constexpr std::array<int64_t, 5> kCounts = {2, 3, 9, 37, 290};
  uint64_t program_seed = 100'000 * static_cast<uint64_t>(GTEST_FLAG_GET(random_seed));
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    int possible = 0;
    for (int i = 0; i < 100; ++i) {
      SCOPED_TRACE(testing::Message() << "program " << ++program_seed);
      const ProgramOptions options{.dtype = dtype, .gradients = i % 2 == 1, .large = i % 25 == 2};
      possible += expect_lockstep_matches(program_seed, options, kCounts[i % kCounts.size()]) ? 1 : 0;
    }
    EXPECT_GT(possible, 20);
  });
}

TEST(Lockstep, LeavesOnlyThePointsWhoseGuardsTrip) {
  const Tensor x = at::ones({2}, at::kDouble);
  const Tensor shift = at::zeros({}, at::kDouble);
  const auto body = [&] { return std::vector{replay::holds(x > 0) ? x.log().sum() + shift : x.sum()}; };
  Lockstep lockstep(body, {x}, std::array{shift}, 2, 0);
  const Tensor points = at::rand({1000, 2}, make_generator(0), at::kDouble) + 1;
  points[3][1] = -1;
  points[700][0] = NAN;
  shift.fill_(5);
  const auto [results, left] = run_at(lockstep, {points});
  EXPECT_THAT(left, testing::ElementsAre(3, 700));
  EXPECT_GT(lockstep.width(), 100);
  EXPECT_TRUE(close(results[0].slice(0, 4, 700), points.log().sum(1).slice(0, 4, 700) + 5));
}

TEST(Lockstep, MagnifiedRoundingIsNoDisagreementButAHiddenChangeStillIs) {
  const Tensor a = (1 + at::rand({100}, make_generator(1))).requires_grad_();
  const Tensor square = a.detach() * a.detach();
  double hidden = 0;
  // Eagerly the difference is zero; a fused multiply-add leaves the product's rounding error.
  Lockstep lockstep([&] { return std::vector{(a * a - square) * 1e7 + hidden}; }, {a}, {}, 50, 0);
  EXPECT_EQ(lockstep.first_check(), Lockstep::Check::kAgrees);
  hidden = 1000;
  EXPECT_EQ(lockstep.check(), Lockstep::Check::kDiffers);
}

TEST(Lockstep, DeclinesWhatPointsCannotShare) {
  const Tensor x = at::ones({3}, at::kDouble);
  const Tensor data = at::arange(3, at::kDouble);
  const auto check = [&](const std::function<Tensor()>& body) {
    return Lockstep([&] { return std::vector{body()}; }, {x}, {}, 50, 0).first_check();
  };
  EXPECT_FALSE(check([&] { return std::get<0>(x.sort()); }));
  EXPECT_FALSE(check([&] { return x + at::randn_like(x); }));
  EXPECT_FALSE(check([&] { return x * x[0].item<double>(); }));
  EXPECT_FALSE(check([&] { return data.index_select(0, (x > 0).to(at::kLong)); }));
  EXPECT_EQ(check([&] { return x * std::get<0>(data.sort()); }), Lockstep::Check::kAgrees);
}

}  // namespace
}  // namespace credence::test
