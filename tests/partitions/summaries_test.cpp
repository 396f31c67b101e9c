#include <credence/core/random.h>
#include <credence/partitions/summaries.h>
#include <credence/partitions/zswitch.h>

#include <algorithm>

#include "partitions/enumeration.h"
#include "partitions/loops/agreement.h"
#include "support/expect.h"

namespace credence::test {
namespace {

/// `truth` [N] in each of `draws` rows, with a share of its labels drawn afresh.
Tensor noisy_copies(const Tensor& truth, int64_t draws, double share, const at::Generator& generator) {
  const Shape shape{draws, truth.size(0)};
  const Tensor noise = torch::randint(truth.max().item<int64_t>() + 1, shape, generator, torch::kLong);
  return torch::where(torch::rand(shape, generator) < share, noise, truth);
}

/// The mean loss of each candidate [C, n] to the draws [S, n], from the definitions by pairs of points.
Tensor mean_losses(const Tensor& candidates, const Tensor& draws, PartitionLoss loss) {
  const auto together = [](const Tensor& z) { return (z.unsqueeze(-1) == z.unsqueeze(-2)).to(torch::kDouble); };
  const Tensor a = together(candidates).unsqueeze(1);
  const Tensor b = together(draws);
  if (loss == PartitionLoss::kBinder) return (a - b).abs().sum({2, 3}).mean(1);
  return (a.sum(-1).log() + b.sum(-1).log() - 2 * (a * b).sum(-1).log()).mean({1, 2});
}

TEST(PointEstimate, HasTheLeastLossOfAllPartitions) {
  const Tensor all = all_partitions(6);
  const at::Generator generator = make_generator(0);
  for (const double share : {0.2, 0.4, 0.6}) {
    const Tensor draws = noisy_copies(torch::tensor({0, 0, 0, 1, 1, 2}), 40, share, generator);
    for (const PartitionLoss loss : {PartitionLoss::kVariationOfInformation, PartitionLoss::kBinder}) {
      EXPECT_TRUE(close(mean_losses(point_estimate(draws, loss).unsqueeze(0), draws, loss)[0],
                        mean_losses(all, draws, loss).min()));
    }
  }
}

TEST(PointEstimate, BeatsEveryDrawWhereTheMatrixIsRefused) {
  const Tensor truth = (torch::arange(20'000) % 6).clamp_max(3);
  const Tensor draws = 1000 - 7 * noisy_copies(truth, 30, 0.1, make_generator(1));
  const Tensor estimate = point_estimate(draws.view({2, 15, -1}));
  EXPECT_EQ(adjusted_rand_index(estimate, truth), 1);
  EXPECT_EQ(estimate[3].item<int64_t>(), 0);  // the largest cluster
  EXPECT_LT(adjusted_rand_index(draws[0], truth), 0.9);
  EXPECT_TRUE(throws([&] { co_clustering(draws); }, {"20000 points", "at most 8192", "point_estimate"}));
  const Tensor some = draws.slice(1, 0, 71);
  EXPECT_TRUE(close(co_clustering(some), (some.unsqueeze(1) == some.unsqueeze(2)).to(torch::kDouble).mean(0)));
}

TEST(AdjustedRandIndex, MatchesAWorkedCase) {
  // 6 and 3 pairs of 15 are together, and 2 in both: (2 - 1.2) / (4.5 - 1.2).
  EXPECT_NEAR(adjusted_rand_index(torch::tensor({0, 0, 0, 1, 1, 1}), torch::tensor({5, 5, -1, -1, 9, 9})), 8.0 / 33,
              1e-12);
  EXPECT_TRUE(throws([] { adjusted_rand_index(torch::ones(3), torch::arange(3)); }, {"Float", "integers"}));
}

TEST(Assignment, MatchesTryingEveryPermutation) {
  const at::Generator generator = make_generator(2);
  for (int trial = 0; trial < 200; ++trial) {
    const int64_t size = 1 + trial % 6;
    const Tensor costs = torch::randint(-3, trial % 4 == 0 ? 0 : 50, {size, size}, generator, torch::kDouble);
    const double* entries = costs.const_data_ptr<double>();
    const auto total = [&](const std::vector<int64_t>& columns) {
      double sum = 0;
      for (int64_t row = 0; row < size; ++row) sum += entries[row * size + columns[row]];
      return sum;
    };
    std::vector<int64_t> columns = partitions::least_cost_assignment(entries, size);
    const double found = total(columns);
    std::ranges::sort(columns);
    ASSERT_EQ(std::ranges::adjacent_find(columns), columns.end());
    double least = total(columns);
    while (std::ranges::next_permutation(columns).found) least = std::min(least, total(columns));
    EXPECT_EQ(found, least);
  }
}

// 30! is 2.7e32.
TEST(Zswitch, UndoesPlantedPermutationsOfThirtyComponents) {
  const at::Generator generator = make_generator(3);
  const Tensor labels = noisy_copies(torch::arange(900) % 30, 40, 0.15, generator);
  const Tensor means = torch::randn({40, 30, 2}, generator);    // these tell nothing
  Tensor planted = torch::rand({40, 30}, generator).argsort();  // the new label of each component
  planted[7] = torch::arange(30);
  const Tensor switched = planted.gather(1, labels).to(torch::kInt).view({2, 20, 900});
  const Tensor moved = means.take_along_dim(planted.argsort().unsqueeze(2), 1).view({2, 20, 30, 2});
  const Relabelling result = zswitch(switched, {{"mean", moved}}, -(torch::arange(40.) - 7).abs().view({2, 20}));
  EXPECT_TRUE(torch::equal(result.permutations.flatten(0, 1), planted));
  EXPECT_TRUE(torch::equal(result.labels.flatten(0, 1), labels.to(torch::kInt)));
  EXPECT_TRUE(torch::equal(result.parameters["mean"].flatten(0, 1), means));
  EXPECT_FALSE(result.is_ambiguous.any().item<bool>());
}

// Components 0 and 1 share their points evenly, as do 2 and 3, and 4 is empty. The variance of 0 is that of 2.
TEST(Zswitch, ParametersDecideWhatTheLabelsLeaveOpen) {
  const at::Generator generator = make_generator(4);
  const Tensor labels = 2 * (torch::arange(400) % 2) + torch::randint(2, {30, 400}, generator, torch::kLong);
  const Tensor variances = torch::tensor({1., 4., 1., 4., 9.}) + 0.1 * torch::randn({30, 5}, generator);
  Tensor planted = torch::rand({30, 5}, generator).argsort();
  planted[0] = torch::arange(5);
  const Relabelling result =
      zswitch(planted.gather(1, labels), {{"variance", variances.gather(1, planted.argsort())}}, -torch::arange(30.));
  EXPECT_TRUE(torch::equal(result.permutations, planted));
  EXPECT_TRUE(result.is_ambiguous.all().item<bool>());
}

TEST(Zswitch, RefusesBadInput) {
  const Tensor labels = torch::tensor({{0, 1, 2}, {1, 1, 0}});
  const Tensor lp = torch::zeros(2);
  EXPECT_TRUE(throws([&] { zswitch(labels, {{"w", torch::ones({2, 2})}}, lp); }, {"labels[0, 2] is 2", "0 to 1"}));
  EXPECT_TRUE(throws([&] { zswitch(labels, {{"w", torch::ones({3, 3})}}, lp); }, {"w has shape [3, 3]", "[2]"}));
  EXPECT_TRUE(throws([&] { zswitch(labels, {{"w", torch::ones({2, 3})}}, torch::zeros(3)); }, {"log_density"}));
  EXPECT_TRUE(throws([&] { zswitch(labels, {}, lp); }, {"parameters is empty"}));
}

}  // namespace
}  // namespace credence::test
