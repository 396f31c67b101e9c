#include <credence/distributions/all_combinators.h>
#include <credence/distributions/beta.h>
#include <credence/distributions/binomial.h>
#include <credence/distributions/cauchy.h>
#include <credence/distributions/gamma.h>
#include <credence/distributions/multivariate_normal_full_covariance.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/uniform.h>
#include <credence/smc/smc.h>

#include "support/expect.h"

namespace credence::test {
namespace {

using testing::HasSubstr;

SmcOptions with_seed(uint64_t seed = 0) { return SmcOptions().generator(make_generator(seed)); }

void expect_evidence(const SmcResult& result, double truth, double most_error) {
  EXPECT_TRUE(result.is_reliable()) << result;
  EXPECT_LT(result.log_evidence_error, most_error);
  EXPECT_NEAR(result.log_evidence, truth, 3.5 * result.log_evidence_error);
  EXPECT_EQ(result.stages.back().level, 1);
}

Posterior coin() {
  const Joint model([](Trace& t) {
    const Tensor p = t.sample("p", dist::Beta(1, 1));
    t.sample("heads", dist::Binomial(500, p.logit()));
  });
  return model.pin({{"heads", 20}});
}

TEST(Smc, ErrorBarsCoverTheEvidenceOfACoin) {
  double squares = 0;
  for (int seed = 0; seed < 12; ++seed) {
    const SmcResult result = smc(coin(), with_seed(seed).particles(201));
    squares += std::pow((result.log_evidence + std::log(501)) / result.log_evidence_error, 2) / 12;
    const ElementSummary& p = result.draws.summary()["p"];
    EXPECT_NEAR(p.mean, 21.0 / 502, 4 * p.mcse_mean);
  }
  EXPECT_GT(squares, 0.25);
  EXPECT_LT(squares, 2.5);
}

TEST(Smc, RecoversACorrelatedRegressionInThirtyDimensions) {
  seed(0);
  const Tensor x = at::randn({60, 30}, at::kDouble).cumsum(1) / 3;
  const dist::MultivariateNormalFullCovariance marginal(0, x.mm(x.t()) + at::eye(60));
  const Tensor y = marginal.sample();
  const Joint model(
      [&](Trace& t) { t.sample("y", dist::Normal(x.mv(t.sample("w", dist::Sample(dist::Normal(0, 1), {30}))), 1)); });
  const SmcResult result = smc(model.pin({{"y", y}}), with_seed().particles(500));
  expect_evidence(result, marginal.log_prob(y).item<double>(), 0.25);
  const Tensor covariance = (x.t().mm(x) + at::eye(30)).inverse();
  const Tensor standard = (result.draws.flat()["w"] - covariance.mv(x.t().mv(y))) / covariance.diagonal().sqrt();
  EXPECT_LT(standard.mean(0).abs().max().item<double>(), 0.09);
  EXPECT_LT((standard.std(0) - 1).abs().max().item<double>(), 0.06);
}

TEST(Smc, WeighsSeparatedModesOfUnequalWidths) {
  const Tensor weights = at::tensor({0.15, 0.85}, at::kDouble);
  const Tensor locs = at::tensor({-6.0, 5.0}, at::kDouble).unsqueeze(1).expand({2, 4});
  const Tensor scales = at::tensor({0.6, 0.2}, at::kDouble).unsqueeze(1);
  const dist::MixtureSameFamily target(dist::Categorical(weights.log()),
                                       dist::Independent(dist::Normal(locs, scales), 1));
  const dist::Sample prior(dist::Normal(0, 6), {4});
  const Joint model([&](Trace& t) {
    const Tensor x = t.sample("x", prior);
    t.factor("ratio", target.log_prob(x) - prior.log_prob(x) + 3);
  });
  const SmcResult result = smc(model.pin({}), with_seed());
  expect_evidence(result, 3, 0.1);
  EXPECT_NEAR((result.draws["x"] < 0).to(at::kDouble).mean().item<double>(), 0.15, 0.025);
}

TEST(Smc, CopesWithAHeavyPriorAndALikelihoodThatIsMostlyZero) {
  const Joint model([](Trace& t) { t.sample("y", dist::Uniform(t.sample("x", dist::Cauchy(0, 1)), 4)); });
  const SmcResult result = smc(model.pin({{"y", -1}}, {{"x", -2}}), with_seed());
  // The integral of 1 / (pi (1 + x^2) (4 - x)) below -1, by partial fractions.
  const double truth = (std::numbers::pi + (std::log(2) / 2) - std::log(5)) / (17 * std::numbers::pi);
  expect_evidence(result, std::log(truth), 0.06);
  EXPECT_LE(result.draws["x"].max().item<double>(), -1);
}

TEST(Smc, GivesTheEvidenceUnderAVaguePriorOnAScale) {
  const Tensor y = 1e5 + 1e3 * at::randn({20}, make_generator(0), at::kDouble);
  const Joint model([](Trace& t) {
    const Tensor mean = t.sample("mean", dist::Normal(0, 1e6));
    t.sample("y", dist::Sample(dist::Normal(mean, t.sample("precision", dist::Gamma(0.01, 0.01)).rsqrt()), {20}));
  });
  // Over the posterior, the mean's prior is flat to 1e-7.
  const double rate = 0.01 + (19 * y.var().item<double>() / 2);
  const double exact = dist::Normal(0, 1e6).log_prob(y.mean()).item<double>() + (0.01 * std::log(0.01)) -
                       std::lgamma(0.01) + std::lgamma(9.51) - (9.51 * std::log(rate)) -
                       (9.5 * std::log(2 * std::numbers::pi)) - (std::log(20) / 2);
  for (const uint64_t seed : {0, 1, 2}) {
    expect_evidence(smc(model.pin({{"y", y}}), with_seed(seed)), exact, 0.02);
  }
  // With so few particles the runs differ by whole nats, which says nothing against the bridge.
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const SmcResult result = smc(model.pin({{"y", y}}), with_seed(seed).particles(50));
    EXPECT_NEAR(result.log_evidence, exact, 0.2) << result;
  }
}

TEST(Smc, IsTheSameOnOneOrTwoThreadsAndLeavesTheGlobalGenerator) {
  const Tensor state = at::detail::getDefaultCPUGenerator().get_state();
  const SmcResult one = smc(coin(), with_seed().particles(100).threads(1));
  const SmcResult two = smc(coin(), with_seed().particles(100).threads(2));
  EXPECT_TRUE(one.draws["p"].equal(two.draws["p"]));
  EXPECT_EQ(one.log_evidence, two.log_evidence);
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(state));
}

TEST(Smc, SaysWhenItShouldNotBeTrusted) {
  EXPECT_THAT(testing::PrintToString(smc(coin(), with_seed().max_stages(1))), HasSubstr("temperature reached only"));
  const Joint wide(
      [](Trace& t) { t.sample("y", dist::Normal(t.sample("x", dist::Normal(at::zeros({40}), 10)), 0.1)); });
  const SmcResult result =
      smc(wide.pin({{"y", at::zeros({40})}}), with_seed().particles(200).survival(0.01).max_moves(1).max_stages(20));
  EXPECT_THAT(testing::PrintToString(result), HasSubstr("survived"));
}

TEST(Smc, RefusesWhatItCannotTemper) {
  const Posterior bare([](const Tensor& x) { return -x.square().sum(); }, at::zeros({2}));
  EXPECT_TRUE(throws([&] { smc(bare); }, {"proper prior"}));
  EXPECT_TRUE(throws([&] { smc(coin(), SmcOptions().survival(1)); }, {"survival is 1"}));
  EXPECT_TRUE(throws([&] { smc(coin(), SmcOptions().particles(3)); }, {"particles is 3"}));
  const Joint impossible([](Trace& t) { t.sample("y", dist::Uniform(t.sample("x", dist::Normal(0, 1)), 50)); });
  EXPECT_THROW(smc(impossible.pin({{"y", -40}}), with_seed().particles(50)), NumericalError);
}

}  // namespace
}  // namespace credence::test
