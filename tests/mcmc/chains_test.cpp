#include <ATen/Parallel.h>

#include "mcmc/targets.h"

namespace credence::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

Posterior standard_normal() {
  return density_of(2, [](const Tensor& x) { return -0.5 * x.square().sum(); });
}

/// Proposes the mirror image of the state.
class Mirror final : public mcmc::Kernel {
 public:
  explicit Mirror(Evaluator& evaluator) : evaluator_(evaluator) {}

  mcmc::Info step(mcmc::State& state, ScalarRandom& random) override {
    mcmc::State image = state;
    for (double& x : image.position) x = -x;
    image.evaluate(evaluator_);
    const double rate = std::exp(std::min(image.log_density - state.log_density, 0.0));
    if (random.uniform() < rate) state = image;
    return {{"acceptance_rate", rate}, {"n_steps", 1, mcmc::Statistic::Kind::kCount}};
  }

 private:
  Evaluator& evaluator_;
};

mcmc::Sampler mirror() {
  return {[](const mcmc::Context& context) { return std::make_unique<Mirror>(context.evaluator); },
          {.gradient = false}};
}

TEST(Chains, ACycleWithAUsersKernelCrossesBetweenModes) {
  const Posterior posterior = density_of(1, [](const Tensor& x) { return -0.5 * (x.abs() - 10).square() + 0.05 * x; });
  const Draws draws = run_chains(posterior, mcmc::cycle({mcmc::nuts_sampler(), mirror()}), seeded<ChainOptions>());
  const double share = 1 / (1 + std::exp(-1.0));
  EXPECT_TRUE(has_moments((draws["x"] > 0).to(torch::kDouble), share, std::sqrt(share * (1 - share))));
  EXPECT_NEAR(mean_of(draws, "acceptance_rate_1"), 2 * (1 - share), 0.05);
  EXPECT_GE(draws.statistics()["n_steps"].min().item<int64_t>(), 2);
}

TEST(Chains, GiveTheSameDrawsOnAnyThreadsAndLeaveTheGlobalGenerator) {
  seed(0);
  const Gaussian target{torch::zeros({60}, torch::kDouble), torch::ones({60, 60}, torch::kDouble).tril()};
  const Posterior posterior = target.posterior();
  const Tensor before = at::detail::getDefaultCPUGenerator().get_state();
  const int threads = at::get_num_threads();
  for (const int64_t chains : {1, 3}) {
    std::vector<Tensor> results;
    for (const int count : {1, 2}) {
      at::set_num_threads(count);
      results.push_back(nuts(posterior, seeded().chains(chains).draws(20))["x"]);
    }
    EXPECT_TRUE(results[0].equal(results[1])) << chains;
    EXPECT_EQ(results[0][0].equal(results[0][-1]), chains == 1);
  }
  at::set_num_threads(threads);
  EXPECT_TRUE(before.equal(at::detail::getDefaultCPUGenerator().get_state()));

  const auto unseeded = [](uint64_t value) {
    seed(value);
    return nuts(standard_normal(), NutsOptions().draws(5).progress(false))["x"];
  };
  EXPECT_TRUE(unseeded(1).equal(unseeded(1)));
  EXPECT_FALSE(unseeded(1).equal(unseeded(2)));
}

TEST(Chains, ALargeModelGivesTheSameDrawsOnAnyThreads) {
  const Tensor y = torch::randn({200'000}, make_generator(0), torch::kDouble);
  const Posterior posterior = density_of(1, [&](const Tensor& x) { return -(y - x).square().log1p().sum(); });
  const int threads = at::get_num_threads();
  const auto on_threads = [&](int count) {
    at::set_num_threads(count);
    return nuts(posterior, seeded().chains(2).warmup(10).draws(5)).statistics()["lp"];
  };
  EXPECT_TRUE(on_threads(1).equal(on_threads(2)));
  at::set_num_threads(threads);
}

TEST(Chains, ThinningKeepsEveryThirdStepAndCountsAll) {
  const Draws all = nuts(standard_normal(), seeded().draws(30));
  const Draws thinned = nuts(standard_normal(), seeded().draws(10).thin(3));
  EXPECT_TRUE(thinned["x"].equal(all["x"].slice(1, 2, 30, 3)));
  EXPECT_TRUE(thinned.statistics()["n_steps"].equal(all.statistics()["n_steps"].view({4, 10, 3}).sum(2)));
  EXPECT_TRUE(close(all.statistics()["lp"], -0.5 * all["x"].square().sum(2)));
  EXPECT_TRUE((all.statistics()["energy"] > -all.statistics()["lp"]).all().item<bool>());
  EXPECT_EQ(all.statistics()["diverging"].scalar_type(), torch::kBool);
}

TEST(Chains, LeaveANegligibleModeButNotARivalOne) {
  const auto sample = [](double log_weight) {
    const auto modes = [=](const Tensor& x) {
      return torch::logaddexp(-200 * (x - 1).square(), log_weight - 200 * (x + 1).square());
    };
    return nuts(density_of(1, modes), seeded().chains(12).draws(200));
  };
  EXPECT_TRUE(has_moments(sample(-60)["x"], 1.0, 0.05));
  EXPECT_GT(sample(-3).max_rhat(), 1.2);
}

TEST(Chains, TakeAWarmupOfAnyLength) {
  for (const int64_t warmup : {0, 1, 7, 19, 20, 45, 90}) {
    EXPECT_TRUE(has_moments(nuts(standard_normal(), seeded().chains(2).warmup(warmup))["x"], 0.0, 1.0)) << warmup;
    const auto options = seeded<RandomWalkOptions>().chains(2).warmup(warmup);
    EXPECT_TRUE(has_moments(random_walk(standard_normal(), options)["x"], 0.0, 1.0)) << warmup;
  }
}

TEST(Chains, RunAgainEagerlyIfAKeptDrawShowsAHiddenBranch) {
  // The tail beyond 25 is far from every point that the evaluator tries at the start, and no recording sees its branch.
  const auto hidden = [](const Tensor& x) {
    const bool is_far = *x.const_data_ptr<double>() > 25;
    return -0.5 * (x / 10).square().sum() * (is_far ? 1.001 : 1);
  };
  const Posterior posterior(hidden, doubles({0.0}));
  const auto options = [] { return seeded().chains(1).warmup(50).draws(500); };
  const Draws draws = nuts(posterior, options());
  EXPECT_THAT(draws.notes(), Contains(HasSubstr("run again without replay")));
  EXPECT_TRUE(draws["x"].equal(nuts(posterior, options().replay(false))["x"]));
}

TEST(Chains, ReportRefusalsAndWhyAModelRanEagerly) {
  const auto truncated = [](const Tensor& x) {
    require(x.item<double>() < 1, "x is too large");
    return -0.5 * x.square().sum();
  };
  const Draws draws =
      random_walk(Posterior(truncated, doubles({0.0})), seeded<RandomWalkOptions>().chains(1).warmup(50).draws(50));
  EXPECT_LT(draws["x"].max().item<double>(), 1);
  EXPECT_THAT(draws.warnings(), Contains(HasSubstr("x is too large")));
  EXPECT_THAT(draws.notes(), Contains(HasSubstr("not replayed")));
  EXPECT_THAT(draws.warnings(), testing::Not(Contains(HasSubstr("not replayed"))));
}

TEST(Chains, AnImproperPosteriorEndsAndIsNotTrusted) {
  const Posterior ridge = density_of(2, [](const Tensor& x) { return -0.5 * x[0].square(); });
  EXPECT_FALSE(nuts(ridge, seeded().warmup(100).draws(100).max_tree_depth(6)).is_reliable());
  EXPECT_FALSE(random_walk(ridge, seeded<RandomWalkOptions>().draws(100)).is_reliable());
}

TEST(Chains, AcceptAFloat32Model) {
  const Tensor y = torch::tensor({0.5F, 9.0F, 1.5F, 9.0F, 4.0F}).slice(0, 0, 5, 2);
  const Joint model([](Trace& t) {
    t.sample("y", dist::Sample(dist::Normal(t.sample("loc", dist::Normal(torch::tensor(0.0F), 1.0)), 1.0), {3}));
  });
  EXPECT_TRUE(has_moments(nuts(model.pin({{"y", y}}), seeded())["loc"].to(torch::kDouble), 1.5, 0.5));
}

TEST(Chains, ShowProgress) {
  testing::internal::CaptureStderr();
  nuts(standard_normal(), seeded().warmup(10).draws(15).progress(true));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("step 100/100"));
}

TEST(Chains, RefuseBadInput) {
  const Posterior p = standard_normal();
  EXPECT_TRUE(throws([&] { nuts(p, NutsOptions().chains(0)); }, {"chains is 0"}));
  EXPECT_TRUE(throws([&] { nuts(p, NutsOptions().warmup(-1)); }, {"warmup is -1"}));
  EXPECT_TRUE(throws([&] { nuts(p, NutsOptions().draws(0)); }, {"draws is 0"}));
  EXPECT_TRUE(throws([&] { nuts(p, NutsOptions().thin(0)); }, {"thin is 0"}));
  EXPECT_TRUE(throws([&] { nuts(p, NutsOptions().target_acceptance(1)); }, {"nuts: target_acceptance is 1"}));
  EXPECT_TRUE(throws([&] { nuts(p, NutsOptions().max_tree_depth(0)); }, {"max_tree_depth is 0"}));
  EXPECT_TRUE(throws([&] { hmc(p, HmcOptions().step_size(-1)); }, {"hmc: step_size is -1"}));
  EXPECT_TRUE(throws([&] { hmc(p, HmcOptions().leapfrog_steps(0)); }, {"leapfrog_steps is 0"}));
  EXPECT_TRUE(throws([&] { random_walk(p, RandomWalkOptions().proposals(0)); }, {"proposals is 0"}));
  EXPECT_TRUE(throws([&] { replica_exchange(p, ReplicaExchangeOptions().replicas(1)); }, {"replicas is 1"}));
  EXPECT_TRUE(throws([&] { replica_exchange(p, ReplicaExchangeOptions().inverse_temperatures({1, 2})); }, {"fall"}));
  EXPECT_TRUE(throws([&] { replica_exchange(p, ReplicaExchangeOptions().least_inverse_temperature(0)); }, {"proper"}));
  EXPECT_TRUE(throws([&] { mcmc::cycle({}); }, {"no samplers"}));
  EXPECT_TRUE(throws([&] { run_chains(p, {mcmc::nuts_sampler().make, {.gradient = false}}); }, {"gradient"}));

  const Joint impossible(
      [](Trace& t) { t.sample("wait", dist::Exponential(t.sample("rate", dist::Exponential(1.0)))); });
  EXPECT_TRUE(throws([&] { nuts(impossible.pin({{"wait", -1.0}})); }, {"wait"}));
}

}  // namespace
}  // namespace credence::test
