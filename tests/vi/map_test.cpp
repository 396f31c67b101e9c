#include <credence/credence.h>

#include <sstream>

#include "support/expect.h"

namespace credence::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

MapOptions seeded_map(uint64_t seed = 0) { return MapOptions().generator(make_generator(seed)); }

TEST(FindMap, ChoosesItsTerms) {
  // The density of the rate is rate^(7 + 3 - 1) exp(-(4 + 2) rate), and its Jacobian is the rate.
  const Joint model([](Trace& t) {
    const Tensor rate = t.sample("rate", dist::Gamma(3.0, 2.0));
    t.deterministic("wait", 1 / rate);
    t.sample("y", dist::Poisson(rate));
  });
  const Tensor y = at::tensor({1.0, 0.0, 4.0, 2.0});
  const Posterior posterior = model.pin({{"y", y}});
  const MapResult mode = find_map(posterior, seeded_map());
  EXPECT_TRUE(mode.converged && mode.is_reliable());
  EXPECT_NEAR(mode["rate"].item<double>(), 9.0 / 6, 1e-6);
  EXPECT_NEAR(mode["wait"].item<double>(), 6.0 / 9, 1e-6);
  EXPECT_NEAR(mode.log_density, model.log_prob({{"rate", 1.5}, {"y", y}}).item<double>(), 1e-10);
  EXPECT_GT(mode.replay.replayed, 0);
  EXPECT_NEAR(find_map(posterior, seeded_map().prior(false))["rate"].item<double>(), 7.0 / 4, 1e-6);
  for (const bool prior : {true, false}) {
    const MapResult found = find_map(posterior, seeded_map().jacobian(true).prior(prior));
    const auto density = [&](const Tensor& z) {
      const Tensor rate = posterior.constrain(z)["rate"];
      return posterior.log_density(z) - (prior ? 0 : 1) * dist::Gamma(3.0, 2.0).log_prob(rate);
    };
    EXPECT_NEAR(found.log_density, density(found.unconstrained).item<double>(), 1e-10);
    EXPECT_NEAR((density(found.unconstrained + 1e-4) - density(found.unconstrained - 1e-4)).item<double>(), 0, 1e-8);
  }
}

TEST(FindMap, FollowsRosenbrocksValley) {
  const auto valley = [](const Tensor& x) {
    const Tensor head = x.slice(0, 0, -1);
    return -(100 * (x.slice(0, 1) - head.square()).square() + (1 - head).square()).sum();
  };
  for (const int64_t size : {2, 30}) {
    const MapResult result = find_map(Posterior(valley, at::zeros({size}, at::kDouble)));
    EXPECT_TRUE(result.converged);
    EXPECT_TRUE(close(result["x"], at::ones({size}), 1e-5));
    EXPECT_LT(result.evaluations, 50 + 20 * size);
  }
}

TEST(FindMap, IgnoresUnits) {
  for (const int64_t size : {3, 40}) {
    const Tensor units = at::logspace(-6, 6, size, 10, at::kDouble);
    const Tensor mixing = at::eye(size, at::kDouble) + 0.1 * at::randn({size, size}, make_generator(1), at::kDouble);
    const auto density = [&](const Tensor& x) { return -1000 - mixing.mv(x / units - 3).square().sum() / 2; };
    const MapResult result = find_map(Posterior(density, at::zeros({size}, at::kDouble)));
    EXPECT_TRUE(result.converged);
    EXPECT_TRUE(close(result["x"] / units, at::full({size}, 3.0), 1e-5));
  }
}

TEST(FindMap, MatchesLeastSquaresInBothPrecisions) {
  const Tensor x = at::stack({at::ones({200}, at::kDouble), at::linspace(1900, 2000, 200, at::kDouble)}, 1);
  const Tensor y = 0.3 * x.select(1, 1) - 500 + 4 * at::randn({200}, make_generator(2), at::kDouble);
  const Tensor exact = x.pinverse().mv(y);
  for (const auto& [dtype, tolerance] : {std::pair(at::kDouble, 1e-6), std::pair(at::kFloat, 2e-3)}) {
    const Joint model([design = x.to(dtype)](Trace& t) {
      const Tensor beta = t.flat("beta", {2}).to(design.dtype());
      t.sample("y", dist::Normal(design.mv(beta), t.sample("sigma", dist::Exponential(1.0)).to(design.dtype())));
    });
    const MapResult result = find_map(model.pin({{"y", y.to(dtype)}}), seeded_map().prior(false));
    EXPECT_TRUE(result.converged) << result;
    EXPECT_TRUE(close(result["beta"], exact, tolerance));
    EXPECT_TRUE(close(result["sigma"], (y - x.mv(exact)).square().mean().sqrt(), tolerance));
  }
}

TEST(FindMap, RestartsFindTheHigherMode) {
  const auto two_modes = [](const Tensor& x) { return (x / 2 - 4 * (x.square() - 1).square()).sum(); };
  const Posterior posterior(two_modes, at::full({1}, -1.0, at::kDouble));
  EXPECT_LT(find_map(posterior)["x"].item<double>(), 0);
  const Tensor global_state = at::detail::getDefaultCPUGenerator().get_state();
  const MapResult best = find_map(posterior, seeded_map().restarts(10));
  EXPECT_GT(best["x"].item<double>(), 0);
  EXPECT_EQ(best.optima.size(), 11U);
  EXPECT_TRUE(at::equal(global_state, at::detail::getDefaultCPUGenerator().get_state()));
}

TEST(FindMap, ReachesTheEdgeOfASupport) {
  // The data vary less than their known error, so the likeliest extra spread is zero.
  const Joint model([](Trace& t) {
    t.sample("y", dist::Normal(0.0, (1 + t.sample("spread", dist::HalfNormal(1.0)).square()).sqrt()));
  });
  const MapResult result = find_map(model.pin({{"y", at::tensor({0.5, -0.2, 0.3})}}), seeded_map());
  EXPECT_TRUE(result.converged);
  EXPECT_LT(result["spread"].item<double>(), 1e-4);
}

TEST(FindMap, SaysWhenThereIsNoMaximum) {
  const Joint funnel([](Trace& t) {
    t.sample("effects", dist::Sample(dist::Normal(0.0, t.sample("scale", dist::Exponential(1.0))), {5}));
  });
  const MapResult result = find_map(funnel.pin({}), seeded_map());
  EXPECT_FALSE(result.converged);
  EXPECT_THAT((std::ostringstream() << result).str(), HasSubstr("should not be trusted"));
  const Posterior bowl([](const Tensor& x) { return -(x - 50).pow(4).sum(); }, at::zeros({1}, at::kDouble));
  EXPECT_THAT(find_map(bowl, MapOptions().max_iterations(2)).warnings, ElementsAre(HasSubstr("max_iterations")));
  EXPECT_TRUE(throws([&] { find_map(bowl, MapOptions().restarts(-1)); }, {"restarts is -1"}));
}

}  // namespace
}  // namespace credence::test
