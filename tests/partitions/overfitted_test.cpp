#include <credence/partitions/overfitted_mixture.h>

#include "partitions/blobs.h"
#include "partitions/enumeration.h"
#include "support/expect.h"

namespace credence::test {
namespace {

OverfittedOptions short_ladder(int64_t draws) {
  return OverfittedOptions().chains(2).warmup(100).draws(draws).generator(make_generator(0));
}

// With no split-merge moves, this rests on the Gibbs sweep and the swaps alone.
TEST(Overfitted, EveryRungAndSwapRateMatchesEnumeration) {
  const std::vector<double> rungs{1, 0.2, 0.04};
  for (const Components& components : {six_normal_points(), six_bit_rows()}) {
    const OverfittedMixture result = overfitted_mixture(components.points, short_ladder(30'000)
                                                                               .components(4)
                                                                               .ladder(std::vector{1.0, 0.2})
                                                                               .concentration(0.04)
                                                                               .split_merge(0)
                                                                               .component(components.prior));
    std::vector<Exact> exact;
    for (int64_t rung = 0; rung < 3; ++rung) {
      exact.emplace_back(components, finite_urn(4, rungs[rung]));
      EXPECT_TRUE(close(result.occupied_probs[rung], exact.back().count_probs(4), 0.012)) << components.name << rung;
    }
    EXPECT_LT(exact.back().total_variation(result.labels()), 0.02) << components.name;
    for (const int64_t rung : {0, 1}) {
      const Tensor pairs = exact[rung].probs.outer(exact[rung + 1].probs);
      EXPECT_NEAR(result.swap_rates[rung].item<double>(), pairs.minimum(pairs.t()).sum().item<double>(), 0.015);
    }
  }
}

// The groups are so tight that the evidence for a second component about repays the prior's 21 nats.
TEST(Overfitted, MatchesEnumerationAtTheSmallestConcentration) {
  const Tensor points = torch::tensor({-1.01, -1.0, -0.99, 0.99, 1.0, 1.02}, torch::kDouble).unsqueeze(1);
  const Components components =
      normal_components(points, torch::zeros(1, torch::kDouble), 1e-4, 3, torch::full({1, 1}, 0.008, torch::kDouble));
  const Exact exact(components, finite_urn(3, 0x1p-30));
  const Tensor expected = exact.count_probs(3);
  ASSERT_GT(expected.slice(0, 1, 3).min().item<double>(), 0.2) << expected;
  const OverfittedMixture result = overfitted_mixture(
      points, short_ladder(8000).split_merge(12).components(3).concentration(0x1p-30).component(components.prior));
  EXPECT_EQ(result.concentrations.size(0), 17);
  EXPECT_LT(exact.total_variation(result.labels()), 0.02);

  // An empty component's weight is U^(1 / concentration), to leading order.
  const Tensor last = result.log_weights.select(2, 2) * 0x1p-30;
  EXPECT_TRUE(result.log_weights.isfinite().all().item<bool>());
  EXPECT_NEAR(last.index({result.draws()["clusters"] == 2}).mean().item<double>(), -1, 0.05);
  EXPECT_LT(result.log_weights.logsumexp(2).abs().max().item<double>(), 1e-12);
}

TEST(Overfitted, RecoversSimulatedMixtures) {
  const Tensor line = torch::tensor({{-5.}, {0.}, {6.}}, torch::kDouble);
  for (const Tensor& centres : {line.slice(0, 0, 1), line, 7 * torch::eye(4, torch::kDouble).slice(1, 0, 3)}) {
    const int64_t count = centres.size(0);
    const auto [points, truth] = blobs(centres, 501, 4);
    const OverfittedMixture result = overfitted_mixture(points, short_ladder(500));
    EXPECT_GT(result.occupied_probs[-1][count].item<double>(), 0.9);
    EXPECT_LT(result.occupied_probs[0][count].item<double>(), 0.5);
    EXPECT_GT(result.swap_rates.min().item<double>(), 0.02);
    EXPECT_GT(adjusted_rand_index(result.point_estimate(), truth), 0.95);
    const Draws parameters = result.components({}, make_generator(0));
    EXPECT_TRUE(close(parameters["weights"].mean(at::IntArrayRef{0, 1}) * count, torch::ones(count), 0.05));
    EXPECT_LT(
        std::get<0>(torch::cdist(centres, parameters["mean"].mean(at::IntArrayRef{0, 1})).min(1)).max().item<double>(),
        0.3);
    EXPECT_LT(parameters["mean"].std(at::IntArrayRef{0, 1}).max().item<double>(), 0.15);
    EXPECT_LT(parameters.max_rhat(), 1.05);
  }
}

TEST(Overfitted, OneCertainComponentIsNoStuckChain) {
  const Tensor points = blobs(torch::zeros({1, 1}, torch::kDouble), 100, 6).points;
  const OverfittedMixture result = overfitted_mixture(points, short_ladder(200).concentration(0x1p-30));
  EXPECT_EQ(result.cluster_count_probs()[1].item<double>(), 1);
  EXPECT_TRUE(result.is_reliable()) << result;
}

TEST(Overfitted, IsTheSameOnOneThreadOrTwo) {
  const Tensor points = six_normal_points().points.to(torch::kFloat);
  EXPECT_TRUE(torch::equal(overfitted_mixture(points, short_ladder(20).threads(1)).log_weights,
                           overfitted_mixture(points, short_ladder(20).threads(2)).log_weights));
}

TEST(Overfitted, WarnsAndRefuses) {
  const Tensor points = blobs(torch::tensor({{-20.}, {0.}, {20.}}, torch::kDouble), 300, 5).points;
  const auto warns = [](const std::string& text) { return testing::Contains(testing::HasSubstr(text)); };
  EXPECT_THAT(overfitted_mixture(points, short_ladder(20).components(2)).warnings(), warns("raise components"));
  EXPECT_THAT(overfitted_mixture(points, short_ladder(20).split_merge(0)).warnings(), warns("turn split_merge on"));
  EXPECT_THAT(overfitted_mixture(points, short_ladder(200).ladder(std::vector{30.0})).warnings(), warns("add rungs"));
  EXPECT_EQ(overfitted_mixture(points, short_ladder(20).ladder(std::vector<double>())).swap_rates.numel(), 0);
  EXPECT_TRUE(throws([&] { overfitted_mixture(points, short_ladder(1).components(1)); }, {"components is 1"}));
  EXPECT_TRUE(throws([&] { overfitted_mixture(points, short_ladder(1).concentration(0)); }, {"concentration is 0"}));
  EXPECT_TRUE(throws([&] { overfitted_mixture(points, short_ladder(1).ladder(std::vector{0.1, 1.0})); },
                     {"ladder is [0.1, 1]", "fall strictly"}));
}

}  // namespace
}  // namespace credence::test
