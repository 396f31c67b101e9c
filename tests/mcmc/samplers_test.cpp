#include "mcmc/targets.h"

namespace credence::test {
namespace {

using testing::IsEmpty;

TEST(Samplers, EachFindsAnAwkwardGaussian) {
  const Gaussian target = awkward_gaussian();
  const Posterior posterior = target.posterior();
  for (const Draws& draws :
       {nuts(posterior, seeded()), nuts(posterior, seeded().metric(Metric::kDense)),
        nuts(posterior, seeded().metric(Metric::kDiagonal).draws(2000)), hmc(posterior, seeded<HmcOptions>()),
        hmc(posterior, seeded<HmcOptions>().leapfrog_steps(2)), random_walk(posterior, seeded<RandomWalkOptions>())}) {
    EXPECT_TRUE(has_moments(target.whitened(draws), 0.0, 1.0));
    EXPECT_THAT(draws.warnings(), IsEmpty());
  }
}

// A coarse step makes the points' weights differ, so that a wrong choice among them, or a wrong stopping rule, shows.
TEST(Samplers, UntunedKernelsKeepASkewedTargetExactly) {
  const Tensor shapes = doubles({2, 9});
  const Posterior log_gamma =
      density_of(2, [&](const Tensor& x) { return (shapes * x - x.exp()).sum(); }).starting_at({{"x", shapes.log()}});
  const auto plain = [](auto options) { return options.metric(Metric::kIdentity).warmup(0).chains(2).draws(40'000); };
  for (const Draws& draws : {nuts(log_gamma, plain(seeded().step_size(0.45))),
                             nuts(log_gamma, plain(seeded().step_size(0.2).max_tree_depth(3))),
                             hmc(log_gamma, plain(seeded<HmcOptions>().step_size(0.45))),
                             random_walk(log_gamma, plain(seeded<RandomWalkOptions>().step_size(0.7).proposals(2)))}) {
    EXPECT_TRUE(has_moments(draws["x"], shapes.digamma(), shapes.polygamma(1).sqrt()));
  }
}

TEST(Samplers, NutsMatchesConjugatePosteriorsOnConstrainedSupports) {
  const Tensor counts = doubles({7, 0, 3});
  const Joint model([](Trace& t) {
    t.sample("counts", dist::Multinomial(10.0, t.sample("shares", dist::Dirichlet(doubles({1, 2, 3}))).log()));
    t.sample("waits", dist::Sample(dist::Exponential(t.sample("rate", dist::Gamma(2.0, 1.0))), {3}));
    t.sample("factor", dist::CholeskyLKJ(3, 2.0));
  });
  const Draws draws = nuts(model.pin({{"counts", counts}, {"waits", doubles({0.5, 1, 2.5})}}), seeded());
  const Tensor shares = doubles({8, 2, 6}) / 16;
  EXPECT_TRUE(has_moments(draws["shares"], shares, (shares * (1 - shares) / 17).sqrt()));
  EXPECT_TRUE(has_moments(draws["rate"], 1.0, std::sqrt(5.0) / 5));
  const Tensor correlations = draws["factor"].matmul(draws["factor"].mT());
  EXPECT_TRUE(has_moments(correlations.select(2, 2).slice(2, 0, 2), 0.0, std::sqrt(1.0 / 6)));
}

// Under flat priors on the coefficients and on log sigma, the coefficients are Student t about the least-squares fit.
TEST(Samplers, NutsSolvesABadlyScaledRegressionFromAFarStart) {
  seed(0);
  const Tensor height = 66 + 4 * torch::randn({300}, torch::kDouble);
  const Tensor x = torch::stack({torch::ones_like(height), height, height.square()}, 1);
  const Tensor y = 1200 * height - 6e4 + 2e4 * torch::randn_like(height);
  const Joint model(
      [&](Trace& t) { t.sample("y", dist::Normal(x.mv(t.flat("beta", {3})), t.flat("log_sigma").exp())); });
  const Draws draws = nuts(model.pin({{"y", y}}), seeded());
  const Tensor inverse = x.t().mm(x).inverse();
  const Tensor fit = inverse.mv(x.t().mv(y));
  EXPECT_TRUE(has_moments(draws["beta"], fit, (inverse.diag() * (y - x.mv(fit)).square().sum() / 295).sqrt()));
  EXPECT_THAT(draws.warnings(), IsEmpty());
  EXPECT_LT(mean_of(draws, "n_steps"), 6);
}

TEST(Samplers, NutsLearnsAThousandScales) {
  const Tensor scales = torch::logspace(-3, 3, 1000, 10, torch::kDouble);
  const Posterior posterior =
      density_of(1000, [&](const Tensor& x) { return -0.5 * ((x - 1) / scales).square().sum(); });
  const Draws draws = nuts(posterior, seeded().chains(2).draws(300));
  const Tensor white = (draws["x"] - 1) / scales;
  EXPECT_LT(white.mean(at::IntArrayRef{0, 1}).abs().max().item<double>(), 0.2);
  EXPECT_NEAR(white.square().mean().item<double>(), 1, 0.015);
  EXPECT_LT(mean_of(draws, "n_steps"), 4);
  EXPECT_GT(mean_of(draws, "acceptance_rate"), 0.99);
}

// Long runs with long steps, so that a wrong Jacobian of the bends, or an unfair choice among four points, shows.
TEST(Samplers, TunedKernelsKeepASkewedTargetExactly) {
  const Tensor shapes = doubles({0.5, 1, 3, 50, 0.7});
  const Tensor signs = doubles({1, -1, 1, 1, -1});
  const auto logs = [&](const Tensor& x) { return signs * (x - 7) / 100; };
  const Posterior log_gamma = density_of(5, [&](const Tensor& x) { return (shapes * logs(x) - logs(x).exp()).sum(); });
  const Draws draws = nuts(log_gamma, seeded().chains(2).draws(40'000));
  for (const Draws& each : {draws, hmc(log_gamma, seeded<HmcOptions>().chains(2).draws(20'000))}) {
    EXPECT_TRUE(has_moments(logs(each["x"]), shapes.digamma(), shapes.polygamma(1).sqrt()));
    EXPECT_TRUE(has_moments(logs(each["x"]).exp(), shapes, shapes.sqrt()));
  }
  EXPECT_TRUE(close(draws.statistics()["lp"], log_gamma.log_density_at(draws.unconstrained())));
  const Draws straight = nuts(log_gamma, seeded().metric(Metric::kDiagonal));
  EXPECT_LT(mean_of(draws, "n_steps"), 0.7 * mean_of(straight, "n_steps"));
}

TEST(Samplers, NutsBendsHundredsOfCoordinates) {
  const Draws draws = nuts(density_of(301, [](const Tensor& x) { return (x - x.exp()).sum(); }), seeded().chains(2));
  EXPECT_TRUE(has_moments(draws["x"].exp().mean(2), 1.0, 1 / std::sqrt(301.0)));
  EXPECT_LT(mean_of(draws, "n_steps"), 20);
}

TEST(Samplers, NutsMixesBothMeansAndSquaresOfANormal) {
  const Draws draws = nuts(density_of(30, [](const Tensor& x) { return -0.5 * x.square().sum(); }), seeded());
  EXPECT_GT(draws.min_ess_bulk(), 8000);
  EXPECT_GT(ess_mean(draws["x"].square()).mean().item<double>(), 1600);
}

TEST(Samplers, TheAutomaticMetricFindsOneWideDirectionAmongMoreThanItHasDraws) {
  const Posterior posterior =
      density_of(400, [](const Tensor& x) { return -0.5 * (x.square().sum() - 0.999 * x.sum().square() / 400); });
  const Draws draws = nuts(posterior, seeded().chains(2));
  EXPECT_TRUE(has_moments(draws["x"].sum(2) / 20, 0.0, std::sqrt(1000.0)));
  EXPECT_LT(mean_of(draws, "n_steps"), 32);
}

TEST(Samplers, NutsFollowsAnExplosiveRecursion) {
  // The innovations of a moving average, which grow without bound if |theta| > 1. The truth is by quadrature.
  seed(1);
  const Tensor shocks = torch::constant_pad_nd(torch::randn({60}, torch::kDouble), {1, 0});
  const Tensor y = shocks.slice(0, 1) + 0.5 * shocks.slice(0, 0, -1);
  const auto log_density = [&](const Tensor& theta) {
    Tensor error = torch::zeros_like(theta);
    Tensor total = theta.square() / 4;
    for (int64_t t = 0; t < y.size(0); ++t) {
      error = y[t] - theta * error;
      total = total + error.square();
    }
    return -total / 2;
  };
  const Tensor grid = torch::linspace(-1.2, 1.2, 2001, torch::kDouble);
  const Tensor weights = log_density(grid).softmax(0);
  const Tensor mean = weights.dot(grid);
  const Draws draws = nuts(density_of(1, log_density), seeded());
  EXPECT_TRUE(has_moments(draws["x"], mean, weights.dot((grid - mean).square()).sqrt()));
}

TEST(Samplers, NutsDoesNotDivergeOnALatentGaussianProcess) {
  const Tensor x = torch::linspace(-10, 10, 11, torch::kDouble);
  const Tensor squares = (x.unsqueeze(1) - x).square();
  const Joint model([&](Trace& t) {
    const Tensor length = t.sample("length", dist::Gamma(25.0, 4.0));
    const Tensor height = t.sample("height", dist::HalfNormal(2.0));
    const Tensor white = t.sample("white", dist::Sample(dist::Normal(0.0, 1.0), {11}));
    const Tensor kernel = (-0.5 * squares / length.square()).exp() + 1e-9 * torch::eye(11, torch::kDouble);
    t.sample("counts", dist::Poisson((height * torch::linalg_cholesky(kernel).mv(white)).exp()));
  });
  const Draws draws = nuts(model.pin({{"counts", (3 + 1.5 * (x / 3).sin()).exp().round()}}), seeded());
  EXPECT_EQ(draws.divergences(), 0);
  EXPECT_LT(draws.max_rhat(), 1.03);
}

TEST(Samplers, AFunnelIsSampledOrReported) {
  const auto funnel = [](double width) {
    return density_of(6, [=](const Tensor& x) {
      return -0.5 * ((x[0] / width).square() + x.slice(0, 1).square().sum() * (-x[0]).exp() + 5 * x[0]);
    });
  };
  const Draws mild = nuts(funnel(1), seeded());
  EXPECT_TRUE(has_moments(mild["x"].select(2, 0), 0.0, 1.0));
  EXPECT_GT(mean_of(mild, "acceptance_rate"), 0.88);
  EXPECT_FALSE(nuts(funnel(4), seeded()).is_reliable());
}

TEST(Samplers, TuningMeetsTheTargetAcceptance) {
  const Posterior posterior = awkward_gaussian().posterior();
  for (const double target : {0.65, 0.95}) {
    EXPECT_NEAR(mean_of(nuts(posterior, seeded().target_acceptance(target)), "acceptance_rate"), target, 0.05);
  }
  EXPECT_NEAR(mean_of(random_walk(posterior, seeded<RandomWalkOptions>()), "acceptance_rate"), 0.3, 0.03);
}

TEST(Samplers, ShallowTreesAndLongStepsAreReported) {
  const Posterior normal = density_of(2, [](const Tensor& x) { return -0.5 * x.square().sum(); });
  const Draws shallow = nuts(normal, seeded().step_size(0.01).max_tree_depth(3).draws(50));
  EXPECT_GT(mean_of(shallow, "reached_max_treedepth"), 0.9);
  EXPECT_EQ(shallow.statistics()["n_steps"].max().item<int64_t>(), 7);
  EXPECT_EQ(hmc(normal, seeded<HmcOptions>().step_size(50).leapfrog_steps(5).draws(50)).divergences(), 200);
}

// The rank of a prior draw among the draws of the posterior that it generated is uniform.
TEST(Samplers, NutsPassesSimulationBasedCalibration) {
  constexpr int64_t kRuns = 200;
  constexpr int64_t kBins = 8;
  const Joint model([](Trace& t) {
    const Tensor scale = t.sample("scale", dist::LogNormal(0.0, 0.7));
    t.sample("y", dist::Sample(dist::Normal(t.sample("loc", dist::Normal(0.0, 1.0)), scale), {5}));
  });
  const at::Generator generator = make_generator(0);
  const Tensor ranks = torch::zeros({kRuns, 3}, torch::kLong);
  for (int64_t run = 0; run < kRuns; ++run) {
    const Values truth = model.sample({}, generator);
    const Posterior posterior = model.pin({{"y", truth["y"]}});
    const Draws draws = nuts(posterior, seeded(run).chains(1).draws(kBins - 1).thin(10));
    // The log density depends on the data, so it also catches a sampler that returns the prior.
    const Tensor lp = posterior.log_density(posterior.unconstrain(truth));
    ranks[run] = torch::stack({(draws["scale"] < truth["scale"]).sum(), (draws["loc"] < truth["loc"]).sum(),
                               (draws.statistics()["lp"] < lp).sum()});
  }
  const double expected = static_cast<double>(kRuns) / kBins;
  const Tensor chi_squares = (torch::one_hot(ranks, kBins).sum(0) - expected).square().sum(1) / expected;
  EXPECT_LT(chi_squares.max().item<double>(), 24.3);  // the 0.999 quantile with 7 degrees of freedom
}

/// Modes at -3 and 3 in each of two coordinates, of weights 0.25 and 0.75 and different widths.
Tensor two_modes(const Tensor& x) {
  return torch::logaddexp(std::log(0.25) + dist::Normal(-3.0, 0.5).log_prob(x).sum(),
                          std::log(0.75) + dist::Normal(3.0, 0.3).log_prob(x).sum());
}

TEST(ReplicaExchange, WeighsSeparateModes) {
  const auto options = [] { return seeded<ReplicaExchangeOptions>().replicas(5).chains(2).draws(3000); };
  const Posterior bare(two_modes, doubles({-3, -3}));
  const Draws draws = replica_exchange(bare, options().least_inverse_temperature(0.01).draws(12000));
  EXPECT_TRUE(has_moments((draws["x"].select(2, 0) > 0).to(torch::kDouble), 0.75, std::sqrt(0.75 * 0.25)));
  EXPECT_TRUE(close(draws.statistics()["lp"], bare.log_density_at(draws.unconstrained())));
  const Tensor rates = draws.statistics()["swap_rate"].mean(1);
  ASSERT_EQ(rates.sizes(), (Shape{2, 4}));
  EXPECT_LT((rates.max() - rates.min()).item<double>(), 0.25);
  EXPECT_GT(draws.statistics()["round_trips"].sum().item<int64_t>(), 100);

  // The prior is the same at both modes but for their widths, which change the weights by less than 0.001.
  const Joint model(
      [](Trace& t) { t.factor("modes", two_modes(t.sample("x", dist::Sample(dist::Normal(0.0, 20.0), {2})))); });
  const Draws walked = replica_exchange(model.pin({}), options().sampler(mcmc::random_walk_sampler()));
  EXPECT_TRUE(has_moments((walked["x"].select(2, 0) > 0).to(torch::kDouble), 0.75, std::sqrt(0.75 * 0.25)));
  EXPECT_EQ(walked.statistics()["inverse_temperature"].select(2, -1).max().item<double>(), 0);
}

TEST(ReplicaExchange, KeepsAGivenLadderAndReportsAGapInIt) {
  const Posterior normal = density_of(10, [](const Tensor& x) { return -0.5 * x.square().sum(); });
  const Draws draws = replica_exchange(
      normal, seeded<ReplicaExchangeOptions>().inverse_temperatures({1, 0.9, 1e-4}).warmup(200).draws(100));
  EXPECT_TRUE(close(draws.statistics()["inverse_temperature"][3][99], doubles({1, 0.9, 1e-4})));
  EXPECT_THAT(draws.warnings(), testing::Contains(testing::HasSubstr("Replicas 1 and 2")));
  EXPECT_THAT(draws.warnings(), testing::Contains(testing::HasSubstr("no replica went")));
}

}  // namespace
}  // namespace credence::test
