#include <credence/core/error.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/evidence/bridge.h>

#include "support/evidence_models.h"
#include "support/expect.h"

namespace credence::test {
namespace {

constexpr double kLogZ = -12345.678;

BatchLogDensity unnormalised(const Distribution& distribution) {
  return [distribution](const Tensor& points) { return distribution.log_prob(points) + kLogZ; };
}

/// Over replicated runs.
struct Errors {
  void add(const BridgeResult& result, double truth = kLogZ) {
    const double error = result.log_evidence - truth;
    ++runs;
    squares += error * error;
    variances += result.standard_error * result.standard_error;
    covered += std::abs(error) < 1.96 * result.standard_error ? 1 : 0;
  }
  [[nodiscard]] double rmse() const { return std::sqrt(squares / runs); }
  [[nodiscard]] double over_claimed() const { return std::sqrt(squares / variances); }
  [[nodiscard]] double coverage() const { return covered / runs; }

  double runs = 0, squares = 0, variances = 0, covered = 0;
};

/// Stationary AR(1) chains [chains, length, columns] of standard normals.
Tensor correlated_normals(int64_t chains, int64_t length, int64_t columns, double correlation) {
  Tensor z = at::randn({length, chains, columns}, at::kDouble);
  for (int64_t t = 1; t < length; ++t) z[t].mul_(std::sqrt(1 - correlation * correlation)).add_(z[t - 1], correlation);
  return z.transpose(0, 1);
}

TEST(BridgeRatio, IsTheFixedPointOfMengAndWongsIteration) {
  seed(0);
  // q1 = 5 N(1, 1) and q2 = N(0, 1). Alternating signs make each side worth at least its count.
  const auto draws = [](int64_t count) { return correlated_normals(1, count, 1, -0.6).flatten(); };
  const Tensor first = std::log(5) + (draws(300) + 1) - 0.5;
  const Tensor second = std::log(5) + draws(700) - 0.5;
  double ratio = 1;
  for (int i = 0; i < 100; ++i) {
    ratio =
        ((second.exp() / (0.3 * second.exp() + 0.7 * ratio)).mean() / (1 / (0.3 * first.exp() + 0.7 * ratio)).mean())
            .item<double>();
  }
  const BridgeResult result = bridge_ratio(first, second);
  EXPECT_NEAR(result.log_evidence, std::log(ratio), 1e-9);
  EXPECT_NEAR(result.log_evidence, std::log(5), 3 * result.standard_error);
  EXPECT_NEAR(bridge_ratio(-second, -first).log_evidence, -result.log_evidence, 1e-9);
  EXPECT_NEAR(bridge_ratio(first + 1e8, second + 1e8).log_evidence - 1e8, result.log_evidence, 1e-6);
}

TEST(BridgeRatio, TakesSupportsThatDiffer) {
  seed(1);
  // q1 is 1 on (0, 2), and q2 is 1 on (1, 5).
  const double endless = std::numeric_limits<double>::infinity();
  const BridgeResult result = bridge_ratio(at::where(2 * at::rand({4000}) > 1, 0, endless),
                                           at::where(1 + 4 * at::rand({4000}) < 2, 0, -endless));
  EXPECT_NEAR(result.log_evidence, std::log(0.5), 3 * result.standard_error);
  EXPECT_NEAR(result.standard_error, std::sqrt(4.0 / 4000), 0.005);
  EXPECT_THROW(bridge_ratio(at::zeros({9}), at::full({9}, -endless)), NumericalError);
  EXPECT_TRUE(throws([&] { bridge_ratio(at::full({9}, -endless), at::zeros({9})); }, {"at_first[0]", "-inf"}));
}

TEST(Bridge, EachWarpIsRightAndImprovesOnTheLast) {
  seed(2);
  const Distribution target = dist::Independent(dist::Gumbel(at::full({3}, 0.8, at::kDouble), 0.4), 1);
  const Tensor draws = target.sample({4, 2000});
  double last_error = 1;
  for (const Warp warp : {Warp::kNone, Warp::kI, Warp::kII, Warp::kIII}) {
    const BridgeResult result = bridge_sampling(unnormalised(target), draws, BridgeOptions().warp(warp));
    EXPECT_TRUE(result.is_reliable()) << result;
    EXPECT_NEAR(result.log_evidence, kLogZ, 3.5 * result.standard_error);
    EXPECT_EQ(result.evaluations, warp == Warp::kNone || warp == Warp::kIII ? 16000 : 8000);
    EXPECT_LT(result.standard_error, last_error);
    last_error = result.standard_error;
  }
}

TEST(Bridge, WarpUIsExactWithTheTrueMixtureAndFindsItsComponents) {
  seed(3);
  const Tensor roots = at::randn({3, 4, 4}, at::kDouble).tril(-1) + at::eye(4);
  const auto normals_at = [&](double spacing) {
    return dist::MixtureSameFamily(dist::Categorical::from_probs(at::tensor({0.2, 0.3, 0.5}, at::kDouble)),
                                   dist::MultivariateNormalTriL(spacing * at::eye(3, 4, at::kDouble), roots));
  };
  const Distribution near = normals_at(2);
  const BridgeResult exact = bridge_sampling(unnormalised(near), near.sample({500}), BridgeOptions().mixture(near));
  EXPECT_NEAR(exact.log_evidence, kLogZ, 1e-9);
  EXPECT_NEAR(exact.overlap, 1, 1e-9);
  // A poor mixture of overlapping components costs only precision.
  const auto poor = bridge_sampling(unnormalised(near), near.sample({8000}), BridgeOptions().mixture(normals_at(3)));
  EXPECT_NEAR(poor.log_evidence, kLogZ, 3.5 * poor.standard_error);

  for (const double spacing : {20.0, 1e5}) {
    const Distribution far = normals_at(spacing);
    const BridgeResult found = bridge_sampling(unnormalised(far), far.sample({3000}), BridgeOptions().warp(Warp::kU));
    EXPECT_EQ(found.components, 3);
    EXPECT_NEAR(found.log_evidence, kLogZ, 0.015);
  }
}

TEST(Bridge, WarpUBeatsThePlainBridgeOnFiveSkewedModesAtEqualEvaluations) {
  seed(4);
  const Distribution target = examples::skewed_modes();
  Errors warped;
  Errors more_proposals;
  Errors more_draws;
  for (int run = 0; run < 30; ++run) {
    const Tensor draws = target.sample({10000});
    const Tensor few = draws.slice(0, 0, 2000);
    const std::array results{
        bridge_sampling(unnormalised(target), few, BridgeOptions().components(5)),
        bridge_sampling(unnormalised(target), few, BridgeOptions().warp(Warp::kII).proposals(9000)),
        bridge_sampling(unnormalised(target), draws, BridgeOptions().warp(Warp::kII))};
    for (const BridgeResult& result : results) ASSERT_EQ(result.evaluations, 10000);
    warped.add(results[0]);
    more_proposals.add(results[1]);
    more_draws.add(results[2]);
  }
  EXPECT_LT(2 * warped.rmse(), more_proposals.rmse());
  EXPECT_LT(2 * warped.rmse(), more_draws.rmse());
  EXPECT_GE(warped.coverage(), 0.83);
  EXPECT_NEAR(warped.over_claimed(), 1, 0.35);
}

TEST(Bridge, WarpUNeedsNoChainToCrossBetweenModes) {
  seed(5);
  const Distribution target = examples::skewed_modes();
  const Tensor one_chain_each = target.as<dist::MixtureSameFamily>().components().sample({1000}).transpose(0, 1);
  const BridgeResult result = bridge_sampling(unnormalised(target), one_chain_each, BridgeOptions().warp(Warp::kU));
  EXPECT_NEAR(result.log_evidence, kLogZ, 0.03);
}

TEST(Bridge, ErrorBarsCoverOnCorrelatedChains) {
  seed(6);
  constexpr int64_t kRuns = 200;
  const Distribution gumbel = dist::Gumbel(at::tensor({1.0, -2.0}, at::kDouble), 0.5);
  for (const auto& [warp, correlation] : {std::pair(Warp::kII, 0.0), {Warp::kII, 0.9}, {Warp::kIII, 0.9}}) {
    const Tensor all = gumbel.quantile(at::special_ndtr(correlated_normals(2 * kRuns, 2000, 2, correlation)));
    Errors errors;
    for (const Tensor& chains : all.split(2))
      errors.add(bridge_sampling(unnormalised(dist::Independent(gumbel, 1)), chains, BridgeOptions().warp(warp)));
    EXPECT_NEAR(errors.coverage(), 0.95, 0.045) << correlation;
    EXPECT_NEAR(errors.over_claimed(), 1, 0.17) << correlation;
  }
}

TEST(Bridge, TakesBoundedSupportsFloat32AndAGenerator) {
  seed(7);
  const Distribution target = dist::Independent(dist::Gamma(at::full({2}, 1.5F), 2.0), 1);
  const Tensor draws = target.sample({4000});
  const auto run = [&] {
    const auto log_density = [&](const Tensor& points) {
      EXPECT_EQ(points.scalar_type(), at::kFloat);
      return target.log_prob(points);
    };
    return bridge_sampling(log_density, draws, BridgeOptions().components(2).generator(make_generator(1)));
  };
  seed(8);
  const Tensor next = at::rand({1});
  seed(8);
  const BridgeResult result = run();
  EXPECT_TRUE(at::rand({1}).equal(next));
  EXPECT_NEAR(result.log_evidence, 0, 3.5 * result.standard_error);
  EXPECT_EQ(run().log_evidence, result.log_evidence);
}

TEST(Bridge, KeepsDrawsThatLieWithinRoundingOfABound) {
  seed(12);
  const Distribution target = dist::Independent(dist::Gamma(at::full({1}, 0.15, at::kDouble), 1.0), 1);
  const Tensor draws = target.sample({4, 1000});
  ASSERT_LT(draws.slice(1, 500).min().item<double>(), 1e-18);
  const BridgeResult result = bridge_sampling(unnormalised(target), draws);
  EXPECT_NEAR(result.log_evidence, kLogZ, 3.5 * result.standard_error);
}

TEST(Bridge, ChoosesADiagonalWarpWhereTheDrawsAreFewForTheDimension) {
  seed(9);
  const Distribution target = dist::Independent(dist::Normal(3.0, at::linspace(0.1, 9, 150, at::kDouble)), 1);
  const BridgeResult result = bridge_sampling(unnormalised(target), target.sample({1000}));
  EXPECT_LT(result.standard_error, 0.03);
  EXPECT_NEAR(result.log_evidence, kLogZ, 3.5 * result.standard_error);
}

TEST(Bridge, WarnsOfPoorOverlapAndOfSlowChains) {
  seed(10);
  const Distribution far = dist::Independent(dist::Normal(at::full({2}, 40.0, at::kDouble), 1.0), 1);
  EXPECT_THAT(bridge_sampling(unnormalised(far), far.sample({1000}), BridgeOptions().warp(Warp::kNone)).warnings,
              testing::Contains(testing::HasSubstr("overlap")));
  EXPECT_THAT(bridge_sampling(unnormalised(far), correlated_normals(1, 2000, 2, 0.99) + 40).warnings,
              testing::Contains(testing::HasSubstr("longer chains")));
}

TEST(Bridge, RefusesBadInput) {
  seed(11);
  const Tensor draws = at::randn({100, 2}, at::kDouble);
  const BatchLogDensity normal = [](const Tensor& points) { return -points.square().sum(1) / 2; };
  const auto refuses = [&](const BatchLogDensity& log_density, const Tensor& given, const BridgeOptions& options,
                           std::initializer_list<std::string> parts) {
    return throws([&] { bridge_sampling(log_density, given, options); }, parts);
  };
  EXPECT_TRUE(refuses(normal, draws.flatten(), {}, {"bridge_sampling", "[200]"}));
  EXPECT_TRUE(refuses(normal, draws.log(), {}, {"draws[", "nan"}));
  EXPECT_TRUE(refuses(normal, draws.slice(0, 0, 6), {}, {"3 of each chain's 6"}));
  EXPECT_TRUE(refuses(normal, draws * at::tensor({1.0, 0.0}), {}, {"coordinate 1"}));
  EXPECT_TRUE(refuses(normal, draws, BridgeOptions().fit_fraction(1), {"fit_fraction is 1"}));
  EXPECT_TRUE(refuses(normal, draws, BridgeOptions().proposals(0), {"proposals is 0"}));
  EXPECT_TRUE(refuses(normal, draws, BridgeOptions().components(0), {"components is 0"}));
  EXPECT_TRUE(refuses(normal, draws, BridgeOptions().components(30), {"50 draws", "at least 120"}));
  EXPECT_TRUE(refuses(normal, draws, BridgeOptions().components(2).warp(Warp::kII), {"Warp::kU"}));
  EXPECT_TRUE(refuses(normal, draws, BridgeOptions().mixture(examples::skewed_modes()), {"event shape [2]"}));
  EXPECT_TRUE(refuses([](const Tensor& x) { return x.sum(); }, draws, {}, {"one number for each"}));
  EXPECT_TRUE(refuses([](const Tensor& x) { return x.log().sum(1); }, draws, {}, {"nan", "-inf outside"}));
  EXPECT_TRUE(refuses([](const Tensor& x) { return x.relu().log().sum(1); }, draws, {}, {"-inf at draw"}));
}

}  // namespace
}  // namespace credence::test
