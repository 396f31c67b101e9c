#include <credence/distributions/dirichlet.h>
#include <credence/distributions/gamma.h>
#include <credence/distributions/multinomial.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/poisson.h>
#include <credence/distributions/uniform.h>
#include <credence/smc/abc.h>

#include "../../examples/support/two_moons.h"
#include "support/expect.h"

namespace credence::test {
namespace {

AbcOptions abc_seed(uint64_t seed = 0) { return AbcOptions().generator(make_generator(seed)); }

Tensor number(double value) { return at::scalar_tensor(value, at::kDouble); }

Tensor add_noise(const Tensor& theta, const Generator& generator) {
  return theta + 0.5 * normal_noise(theta, generator);
}

AbcResult normal_mean(const AbcOptions& options) { return abc_smc(dist::Normal(0, 1), add_noise, number(2), options); }

/// Within four standard errors, which must be small.
void expect_moments(const AbcResult& result, const std::string& name, double mean, double variance) {
  EXPECT_TRUE(result.is_reliable()) << result;
  const ElementSummary& found = result.draws.summary()[name];
  EXPECT_GT(found.ess_bulk, 1500);
  EXPECT_NEAR(found.mean, mean, 4 * found.mcse_mean);
  EXPECT_NEAR(found.sd, std::sqrt(variance), 4 * found.mcse_sd);
}

TEST(AbcSmc, RecoversANormalMeanUnderTheDefaults) {
  const Tensor state = at::detail::getDefaultCPUGenerator().get_state();
  const AbcResult result = normal_mean(abc_seed());
  expect_moments(result, "theta", 1.6, 0.2);
  const dist::Normal marginal(0, std::sqrt(1.25));
  const Tensor reach = result.tolerance * result.summary_scale;
  EXPECT_NEAR(result.log_evidence, (marginal.cdf(2 + reach) - marginal.cdf(2 - reach)).log().item<double>(),
              4 * result.log_evidence_error);
  EXPECT_LE(result.draws.statistics()["distance"].max().item<double>(), result.tolerance);
  EXPECT_TRUE(normal_mean(abc_seed()).draws["theta"].equal(result.draws["theta"]));
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(state));
}

TEST(AbcSmc, FindsBothMoons) {
  const AbcResult result = abc_smc(dist::Uniform(-at::ones({2}), 1), examples::two_moons, at::zeros({2}), abc_seed());
  EXPECT_TRUE(result.is_reliable()) << result;
  const Tensor theta = result.draws.flat()["theta"];
  EXPECT_EQ(theta.scalar_type(), at::kFloat);
  // Turned by 45 degrees, each moon of the exact posterior is the simulator's own crescent.
  const Tensor along = theta.sum(1) / std::numbers::sqrt2;
  const Tensor across = (theta.select(1, 0) - theta.select(1, 1)) / std::numbers::sqrt2;
  EXPECT_NEAR((along > 0).to(at::kDouble).mean().item<double>(), 0.5, 0.035);
  const Tensor radius = at::hypot(along.abs() - 0.25, across);
  EXPECT_NEAR(radius.mean().item<double>(), 0.1, 0.001);
  EXPECT_NEAR(radius.std().item<double>(), 0.01, 0.002);
  EXPECT_NEAR(at::atan2(across, along.abs() - 0.25).std().item<double>(), std::numbers::pi / std::sqrt(12), 0.03);
}

TEST(AbcSmc, IsExactOnCountsWithAJointPrior) {
  const Joint prior([](Trace& t) { t.deterministic("total", 5 * t.sample("rate", dist::Gamma(2, 1))); });
  const auto simulator = [](const Values& v, const Generator& generator) {
    return dist::Poisson(v["total"]).sample({}, generator);
  };
  const AbcResult result = abc_smc(prior, simulator, number(17), abc_seed().tolerance(0));
  EXPECT_EQ(result.tolerance, 0);
  expect_moments(result, "rate", 19.0 / 6, 19.0 / 36);
  EXPECT_NEAR(result.log_evidence, std::log(18 * std::pow(5.0 / 6, 17) / 36), 4 * result.log_evidence_error);
}

TEST(AbcSmc, SimulatesNothingThatAVaguePriorRulesOut) {
  const auto simulator = [](const Tensor& rate, const Generator& generator) {
    EXPECT_LT(rate.max().item<double>(), 1e5);
    return dist::Poisson(rate).sample({}, generator);
  };
  const AbcResult result = abc_smc(dist::Gamma(0.01, 0.01), simulator, number(7), abc_seed());
  expect_moments(result, "theta", 7.01 / 1.01, 7.01 / (1.01 * 1.01));
}

TEST(AbcSmc, TakesAPriorOnTheSimplexAndADistanceOfTheUsers) {
  const auto simulator = [](const Tensor& p, const Generator& generator) {
    return dist::Multinomial(8, p.log()).sample({}, generator);
  };
  const auto largest = [](const Tensor& simulated, const Tensor& data) { return (simulated - data).abs().amax(1); };
  const AbcResult result = abc_smc(dist::Dirichlet(at::ones({3}, at::kDouble)), simulator, at::tensor({6, 2, 0}),
                                   abc_seed().distance(largest));
  EXPECT_EQ(result.tolerance, 0);
  expect_moments(result, "theta[2]", 1.0 / 11, 10.0 / (121 * 12));
}

TEST(AbcSmc, SummariesOnVeryDifferentScalesCountAlike) {
  const Tensor units = at::tensor({1e6, 1e-3}, at::kDouble);
  const auto simulator = [&](const Tensor& theta, const Generator& g) { return add_noise(theta, g) * units; };
  const AbcResult result = abc_smc(dist::Normal(at::zeros_like(units), 1), simulator, 2 * units, abc_seed());
  for (const char* name : {"theta[0]", "theta[1]"}) expect_moments(result, name, 1.6, 0.2);
}

TEST(AbcSmc, FailedSimulationsMatchNothing) {
  int64_t most_rows = 0;
  int64_t rows = 0;
  const auto simulator = [&](const Tensor& theta, const Generator& generator) {
    most_rows = std::max(most_rows, theta.size(0));
    rows += theta.size(0);
    return at::where(theta > 1.6, HUGE_VAL, at::where(theta < -1, NAN, add_noise(theta, generator)));
  };
  const AbcResult result = abc_smc(dist::Normal(0, 1), simulator, number(2), abc_seed().batch_size(1500));
  const double two_over_pi = 2 * std::numbers::inv_pi;
  expect_moments(result, "theta", 1.6 - std::sqrt(0.2 * two_over_pi), 0.2 * (1 - two_over_pi));
  EXPECT_GT(result.failures, 1000);
  EXPECT_EQ(most_rows, 1500);
  EXPECT_EQ(rows, result.simulations);
  const auto broken = [](const Tensor& theta, const Generator& /*generator*/) { return theta * NAN; };
  EXPECT_THROW(abc_smc(dist::Normal(0, 1), broken, number(2)), NumericalError);
}

TEST(AbcSmc, KeepsToItsBudgetAndSaysWhatItMissed) {
  for (const int64_t budget : {4000, 4001, 30'000}) {
    const AbcResult result = normal_mean(abc_seed().tolerance(0.01).max_simulations(budget));
    EXPECT_EQ(result.simulations, budget);
    EXPECT_THAT(testing::PrintToString(result), testing::HasSubstr("not 0.01: all"));
    // With no simulations left for moves, half of the particles are copies.
    EXPECT_TRUE(budget > 4001 || result.draws.min_ess_bulk() < 2500);
  }
  EXPECT_THAT(testing::PrintToString(normal_mean(abc_seed().tolerance(1))), testing::HasSubstr("still shapes"));
  const auto bounded = [](const Tensor& theta, const Generator& g) { return add_noise(theta, g).sin(); };
  EXPECT_THAT(testing::PrintToString(abc_smc(dist::Normal(0, 1), bounded, number(2), abc_seed().particles(200))),
              testing::HasSubstr("unable to produce"));
}

TEST(AbcSmc, EndsOnASimulatorWithoutNoise) {
  const auto square = [](const Tensor& theta, const Generator& /*generator*/) { return theta.square(); };
  const AbcResult result = abc_smc(dist::Normal(0, 1), square, number(2), abc_seed().particles(100).survival(0.25));
  EXPECT_TRUE(close(result.draws["theta"].abs(), at::full({4, 100}, std::numbers::sqrt2, at::kDouble), 1e-3));
}

TEST(AbcSmc, RefusesBadInput) {
  const dist::Normal prior(0, 1);
  EXPECT_TRUE(throws([&] { abc_smc(prior, add_noise, at::zeros({3})); }, {"gave shape [4000]", "[4000, 3]"}));
  EXPECT_TRUE(throws([&] { abc_smc(prior, add_noise, number(NAN)); }, {"observed", "finite"}));
  EXPECT_TRUE(throws([&] { abc_smc(dist::Poisson(3), add_noise, number(2)); }, {"Poisson", "continuous"}));
  EXPECT_TRUE(throws([&] { normal_mean(AbcOptions().max_simulations(100)); }, {"max_simulations is 100", "4000"}));
  EXPECT_TRUE(throws([&] { normal_mean(AbcOptions().distance(std::minus())); }, {"must not be negative"}));
  const Joint tilted([](Trace& t) { t.factor("tilt", t.sample("x", dist::Normal(0, 1))); });
  EXPECT_TRUE(throws([&] { abc_smc(tilted, [](const Values& v, const Generator&) { return v["x"]; }, number(2)); },
                     {"has a factor"}));
}

}  // namespace
}  // namespace credence::test
