#include <credence/credence.h>

#include <sstream>

#include "diagnostics/chains.h"
#include "support/expect.h"

namespace credence::test {
namespace {

Tensor reference_log_likelihood(double centre) {
  const Tensor y = at::tensor({-1.2, -0.4, 0.1, 0.3, 0.8, 1.5, 6.0});
  return -0.5 * (y - centre - autoregression(4, 500, 0.75).unsqueeze(2)).square();
}

Tensor figures_of(const LooResult& result) {
  return at::cat({at::tensor({result.elpd, result.standard_error, result.effective_parameters}), result.pointwise,
                  result.pareto_k});
}

/// y ~ N(mean, 1) and mean ~ N(0, 1).
Posterior normal_mean(const Tensor& y) {
  const Joint model([rows = y.numel()](Trace& t) {
    t.sample("y", dist::Sample(dist::Normal(t.sample("mean", dist::Normal(0.0, 1.0)), 1.0), {rows}));
  });
  return model.pin({{"y", y}});
}

Draws exact_draws(const Tensor& y, int64_t count) {
  const auto precision = static_cast<double>(y.numel() + 1);
  const dist::Normal exact(y.sum() / precision, 1 / std::sqrt(precision));
  return Draws::independent({{"mean", Distribution(exact).sample({1, count}, make_generator(0))}});
}

TEST(Loo, MatchesArviz) {
  const double relative_ess = ess_mean(autoregression(4, 500, 0.75)).item<double>() / 2000;
  std::vector<std::pair<std::string, LooResult>> results;
  for (const auto& [name, centre] : {std::pair("far", -0.5), std::pair("near", 0.9), std::pair("above", 1.4)}) {
    results.emplace_back(name, loo(reference_log_likelihood(centre), relative_ess));
    EXPECT_TRUE(close(figures_of(results.back().second), arviz(fmt::format("loo {}", name)), 1e-9));
  }
  const Comparison comparison = compare(results);
  for (int64_t rank = 0; rank < 3; ++rank) {
    const ComparedModel& model = comparison.models[rank];
    const Tensor expected = arviz("compare " + model.name);
    EXPECT_TRUE(close(at::tensor({static_cast<double>(rank), model.difference, model.difference_error}),
                      expected.slice(0, 0, 3), 1e-9));
    EXPECT_NEAR(model.weight, expected[3].item<double>(), 2e-3);
  }
  EXPECT_THAT((std::ostringstream() << comparison).str(),
              testing::AllOf(testing::HasSubstr("should not be trusted"), testing::HasSubstr("far: Pareto k"),
                             testing::HasSubstr("1.05 for observation 6")));

  // From a model, the draws' effective share is found as ArviZ finds it.
  const Joint model([](Trace& t) { t.sample("y", dist::Normal(0.9 + t.flat("mean"), 1.0)); });
  const Posterior posterior = model.pin({{"y", at::tensor({-1.2, -0.4, 0.1, 0.3, 0.8, 1.5, 6.0})}});
  const LooResult from_model = loo(posterior, Draws(Values{{"mean", autoregression(4, 500, 0.75)}}));
  EXPECT_TRUE(close(from_model.pareto_k, arviz("loo near").slice(0, 10), 1e-8));
}

TEST(Loo, MatchesLeavingEachOut) {
  // The second is taken in several blocks of draws.
  for (const int64_t rows : {20, 1500}) {
    const Tensor y = 1 + at::randn({rows}, make_generator(3), at::kDouble);
    const LooResult result = loo(normal_mean(y), exact_draws(y, 4000));
    const auto precision = static_cast<double>(rows);
    const Distribution given_others = dist::Normal((y.sum() - y) / precision, std::sqrt(1 + 1 / precision));
    EXPECT_TRUE(result.is_reliable()) << result;
    EXPECT_TRUE(close(result.pointwise, given_others.log_prob(y), 0.04 / std::sqrt(precision)));
    EXPECT_NEAR(result.effective_parameters, y.var().item<double>(), 0.15);
  }
}

TEST(Loo, ChoosesVariablesAndRefusesMisuse) {
  const Joint model([](Trace& t) {
    const Tensor mean = t.sample("mean", dist::Normal(0.0, 1.0));
    t.sample("y", dist::Normal(mean, t.sample("scale", dist::Exponential(1.0))));
  });
  const Tensor y = at::tensor({0.3, -0.2, 1.1});
  const Posterior posterior = model.pin({{"y", y}, {"scale", 1.0}});
  const Draws draws = exact_draws(y, 500);
  const LooResult chosen = loo(posterior, draws, {"y"});
  EXPECT_TRUE(close(chosen.pointwise, loo(normal_mean(y), draws).pointwise));
  EXPECT_TRUE(throws([&] { loo(posterior, draws, {"x"}); }, {"\"x\" is not pinned"}));
  EXPECT_TRUE(throws([&] { loo(posterior, draws, {"scale"}); }, {"1 observation"}));
  EXPECT_TRUE(throws([&] { compare({{"a", chosen}, {"b", loo(posterior, draws)}}); }, {"\"b\" has 4", "\"a\" has 3"}));
  EXPECT_TRUE(throws([] { loo(at::arange(600).view({2, 100, 3}).remainder(500).sub(499).neg().log()); },
                     {"observation 1 at draw 166", "-inf"}));
  const Draws stuck(Values{{"mean", at::zeros({2, 200}, at::kDouble)}});
  EXPECT_THAT(loo(posterior, stuck).warnings, testing::ElementsAre(testing::HasSubstr("never moved")));
}

}  // namespace
}  // namespace credence::test
