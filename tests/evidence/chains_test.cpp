#include <ATen/Parallel.h>
#include <credence/diagnostics/convergence.h>
#include <credence/distributions/gamma.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/evidence/bayes_factor.h>
#include <credence/evidence/warp_u.h>
#include <credence/mcmc/nuts.h>
#include <credence/vi/vi.h>

#include "support/evidence_models.h"
#include "support/expect.h"

namespace credence::test {
namespace {

using examples::TimberRegression;

TEST(BayesFactor, FromNutsDrawsMatchesTheClosedForm) {
  seed(0);
  const Tensor table = examples::simulated_timber();
  const TimberRegression on_x{table.select(1, 1), table.select(1, 0)};
  const TimberRegression on_z{table.select(1, 2), table.select(1, 0)};
  const Draws x_draws = nuts(on_x.posterior());
  const Draws z_draws = nuts(on_z.posterior());
  const BayesFactor factor = bayes_factor(on_z.posterior(), z_draws, on_x.posterior(), x_draws);
  EXPECT_TRUE(factor.is_reliable()) << factor;
  EXPECT_NEAR(factor.first.log_evidence, on_z.exact_log_evidence(), 0.01);
  EXPECT_NEAR(factor.second.log_evidence, on_x.exact_log_evidence(), 0.01);
  EXPECT_NEAR(factor.log_factor, on_z.exact_log_evidence() - on_x.exact_log_evidence(), 3.5 * factor.standard_error);
  // Draws from elsewhere have only their constrained values.
  EXPECT_NEAR(bridge_sampling(on_z.posterior(), Draws(z_draws.values())).log_evidence, on_z.exact_log_evidence(), 0.01);

  EXPECT_THAT(bridge_sampling(on_z.posterior(), x_draws).warnings,
              testing::Contains(testing::HasSubstr("another model")));
  const int threads = at::get_num_threads();
  const auto on_threads = [&](int count) {
    at::set_num_threads(count);
    return bridge_sampling(on_x.posterior(), x_draws, BridgeOptions().generator(make_generator(1))).log_evidence;
  };
  EXPECT_EQ(on_threads(1), on_threads(2));
  at::set_num_threads(threads);

  Draws doubted = x_draws;
  doubted.add_warning("diverged");
  const TimberRegression shifted{on_x.x, on_x.y + 1};
  EXPECT_THAT(bayes_factor(shifted.posterior(), x_draws, on_x.posterior(), doubted).warnings,
              testing::IsSupersetOf(
                  {testing::HasSubstr("second model: the draws: diverged"), testing::HasSubstr("different data")}));
}

TEST(BayesFactor, RefusesAnImproperPriorAndDrawsOfAnotherShape) {
  const Draws draws({{"mean", at::randn({2, 100})}}, {}, at::randn({2, 100, 1}));
  const Joint flat([](Trace& trace) { trace.sample("y", dist::Normal(trace.flat("mean"), 1.0)); });
  EXPECT_TRUE(throws([&] { bridge_sampling(flat.pin({{"y", 1.0}}), draws); }, {"improper", "no evidence"}));
  const Joint named_x([](Trace& trace) { trace.factor("y", -trace.flat("x").square()); });
  EXPECT_TRUE(throws([&] { bridge_sampling(named_x.pin({}), draws); }, {"improper", "no evidence"}));
  const Posterior wide([](const Tensor& x) { return -x.square().sum(); }, at::zeros({2}, at::kDouble));
  EXPECT_TRUE(throws([&] { bridge_sampling(wide, draws); }, {"1 coordinates", "has 2"}));
  EXPECT_TRUE(throws([&] { bridge_sampling(wide, Draws()); }, {"no draws"}));
}

TEST(BridgeSampling, RefusesTheDrawsOfAVariationalFit) {
  const Posterior posterior = Joint([](Trace& t) { t.sample("x", dist::Gamma(2.0, 1.0)); }).pin({});
  for (const bool check : {true, false}) {
    const Draws draws = vi(posterior, ViOptions().steps(50).check(check).generator(make_generator(1))).draws;
    EXPECT_TRUE(throws([&] { bridge_sampling(posterior, draws); }, {"draws", "vi", "posterior itself"}));
  }
}

TEST(BayesFactor, GivesModelProbabilities) {
  std::vector<BridgeResult> models(2);
  models[0].log_evidence = -5000;
  models[1].log_evidence = -5000 + std::log(3);
  EXPECT_NEAR(model_probabilities(models)[1], 0.75, 1e-10);
  EXPECT_NEAR(model_probabilities(models, {6, 1})[0], 2.0 / 3, 1e-10);
  EXPECT_TRUE(throws([&] { model_probabilities(models, {1}); }, {"one for each"}));
  EXPECT_TRUE(throws([&] { model_probabilities(models, {1, -1}); }, {"prior[1]"}));
}

TEST(WarpUMove, KeepsExactDrawsExactUnderAWrongMixture) {
  seed(1);
  constexpr int64_t kCount = 40000;
  const Distribution target = dist::Independent(dist::Gumbel(at::zeros({2}, at::kDouble), 1.0), 1);
  const Posterior posterior([&](const Tensor& x) { return target.log_prob(x); }, target.sample());
  const dist::Categorical weights = dist::Categorical::from_probs(at::tensor({0.6, 0.3, 0.1}, at::kDouble));
  const Tensor loc = at::tensor({-1.0, 0.0, 1.0, 0.5, 0.0, 2.0}, at::kDouble).view({3, 2});
  const Tensor scale = 0.5 + at::rand({3, 2}, at::kDouble);
  const std::vector<Distribution> kinds{dist::Independent(dist::Normal(loc, scale), 1),
                                        dist::MultivariateNormalTriL(loc, (scale.diag_embed() + 0.4).tril())};
  for (const Distribution& components : kinds) {
    Evaluator evaluator(posterior);
    const auto kernel =
        mcmc::warp_u_sampler(dist::MixtureSameFamily(weights, components)).make({posterior, evaluator, {}});
    ScalarRandom random(2);
    const Tensor points = target.sample({kCount}).contiguous();
    double jumps = 0;
    for (int64_t i = 0; i < kCount; ++i) {
      double* point = points.data_ptr<double>() + 2 * i;
      mcmc::State state{{point[0], point[1]}, {0, 0}};
      state.evaluate(evaluator);
      jumps += kernel->step(state, random)[1].value;
      ASSERT_NEAR(state.gradient[0], std::exp(-state.position[0]) - 1, 1e-9);
      std::ranges::copy(state.position, point);
    }
    EXPECT_GT(jumps, 0.25 * kCount);
    // Kolmogorov's statistic for each column, at a level of 0.001, and their correlation.
    const Tensor levels = std::get<0>(target.cdf(points).sort(0));
    const Tensor gap = levels - at::linspace(0, 1, kCount, at::kDouble).unsqueeze(1);
    EXPECT_LT(gap.abs().max().item<double>(), 1.95 / std::sqrt(kCount));
    EXPECT_LT(std::abs(at::corrcoef(points.t())[0][1].item<double>()), 3.3 / std::sqrt(kCount));
  }
}

TEST(WarpUMove, CarriesNutsBetweenSeparatedModesInTheRightProportions) {
  seed(2);
  const auto target = examples::skewed_modes().as<dist::MixtureSameFamily>();
  // The pilot has as many draws from each mode, whatever its weight.
  const Distribution mixture = fit_warp_mixture(target.components().sample({300}), WarpMixtureOptions().components(5));
  const Posterior posterior([&](const Tensor& x) { return target.log_prob(x); }, target.sample());
  const Draws draws = run_chains(posterior, mcmc::cycle({mcmc::nuts_sampler(), mcmc::warp_u_sampler(mixture)}));
  const Tensor mode = target.components().log_prob(draws["x"].unsqueeze(-2)).argmax(-1);
  const Tensor visits = at::one_hot(mode, 5).to(at::kDouble);
  EXPECT_LT(mcse_mean(visits).max().item<double>(), 0.02);
  EXPECT_TRUE(((visits.mean(at::IntArrayRef{0, 1}) - target.weights().probs()).abs() < 4 * mcse_mean(visits))
                  .all()
                  .item<bool>());
  const BridgeResult result = bridge_sampling(posterior, draws, BridgeOptions().warp(Warp::kU));
  EXPECT_NEAR(result.log_evidence, 0, 3.5 * result.standard_error);
  EXPECT_LT(result.standard_error, 0.02);

  const Posterior narrow([](const Tensor& x) { return -x.square().sum(); }, at::zeros({2}, at::kDouble));
  EXPECT_TRUE(throws([&] { run_chains(narrow, mcmc::warp_u_sampler(mixture)); }, {"warp_u_sampler", "[2]"}));
}

}  // namespace
}  // namespace credence::test
