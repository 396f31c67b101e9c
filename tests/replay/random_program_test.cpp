#include "replay/random_program.h"

#include <ATen/Parallel.h>

#include "support/replay.h"

namespace credence::test {
namespace {

/// --gtest_random_seed=N tries other programs.
uint64_t first_seed() { return 100'000 * static_cast<uint64_t>(GTEST_FLAG_GET(random_seed)); }

void expect_programs_replay(int count, ProgramOptions options) {
  uint64_t program_seed = first_seed();
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    options.dtype = dtype;
    for (int i = 0; i < count; ++i) {
      SCOPED_TRACE(testing::Message() << "program " << ++program_seed);
      RandomProgram program(program_seed, options);
      expect_replays([&] { return program(); }, [&] { program.refill(); }, 20 * tolerance_for(dtype));
    }
  });
}

TEST(RandomPrograms, MatchEagerResults) { expect_programs_replay(150, {}); }

TEST(RandomPrograms, MatchEagerGradients) { expect_programs_replay(100, {.gradients = true}); }

TEST(RandomPrograms, MatchInTilesOnOneAndThreeThreads) {
  const int threads = at::get_num_threads();
  for (const int count : {1, 3}) {
    at::set_num_threads(count);
    expect_programs_replay(6, {.large = true});
    expect_programs_replay(6, {.gradients = true, .large = true});
  }
  at::set_num_threads(threads);
}

// Here a guard may rightly send a run back to the eager step, so only most runs must be replays.
TEST(RandomPrograms, MatchWithNaNAndInfinities) {
  uint64_t program_seed = first_seed();
  int64_t replayed = 0;
  int64_t runs = 0;
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    for (int i = 0; i < 150; ++i) {
      SCOPED_TRACE(testing::Message() << "program " << ++program_seed);
      RandomProgram program(program_seed, {.dtype = dtype, .special_values = true});
      replay::Step step([&] { return program(); });
      for (int run = 0; run < 4; ++run, ++runs, program.refill()) {
        seed(run);
        const std::vector<Tensor> expected = program();
        seed(run);
        const std::vector<Tensor>& actual = step.run();
        ASSERT_EQ(step.report().eager_reason, "");
        ASSERT_EQ(step.report().disagreements, 0) << step.listing();
        for (size_t r = 0; r < actual.size(); ++r) {
          ASSERT_TRUE(close_in_norm(actual[r], expected[r], 20 * tolerance_for(dtype))) << step.listing();
        }
      }
      replayed += step.report().replayed;
    }
  });
  EXPECT_GT(replayed, runs * 8 / 10);
}

}  // namespace
}  // namespace credence::test
