#include <credence/distributions/normal.h>
#include <credence/ep/abc.h>
#include <credence/ep/regression.h>

#include "support/expect.h"

namespace credence::test {
namespace {

EpAbcOptions seeded() { return EpAbcOptions().generator(make_generator(0)); }

/// A line with two coefficients and noise of standard deviation 1.
struct Line {
  Tensor x = at::stack({at::ones({10}), at::linspace(0, 2, 10)}, 1).to(at::kDouble);
  Tensor y = 0.5 - x.select(1, 1) + normal_noise(x.select(1, 1), make_generator(3));
  Distribution prior = dist::Normal(at::zeros({2}, at::kDouble), 2);

  [[nodiscard]] SiteSimulator simulator() const {
    return [this](const Tensor& w, int64_t site, const Generator& generator) {
      return dist::Normal(w.mv(x[site]), 1).sample({}, generator);
    };
  }
};

void expect_agreement(const EpAbcResult& result, const EpResult& exact) {
  EXPECT_TRUE(result.is_reliable()) << result;
  const Tensor sd = exact.posterior.stddev();
  const double bound = 3.5 * result.monte_carlo_error;
  EXPECT_LT(bound, 0.2);
  EXPECT_LT(((result.posterior.mean() - exact.posterior.mean()) / sd).abs().max().item<double>(), bound);
  EXPECT_LT((result.posterior.stddev() / sd - 1).abs().max().item<double>(), bound);
  EXPECT_NEAR(result.log_evidence, exact.log_evidence, bound);
}

TEST(EpAbc, RecoversALinearModelAndItsEvidence) {
  const Line line;
  // The tolerance acts as uniform noise, whose variance is its square over 3.
  const EpRegression exact = ep(line.prior, line.x, line.y, EpLikelihood::gaussian(std::sqrt(1 + (0.04 / 3))));
  const Tensor state = at::detail::getDefaultCPUGenerator().get_state();
  expect_agreement(ep_abc(line.prior, line.simulator(), line.y, 0.2, seeded()), exact);
  expect_agreement(ep_abc(line.prior, line.simulator(), line.y, 0.2, seeded().damping(0.3)), exact);
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(state));
}

TEST(EpAbc, MatchesProbitEpWithExactMatchesAndFailedSimulations) {
  const Tensor y = at::tensor({1, 1, 0, 1, 1, 1, 0, 1}, at::kFloat);
  const dist::Normal prior(at::scalar_tensor(0, at::kFloat), 1);
  // Half of the simulations fail, whatever the parameter, and that halves each site's evidence.
  const auto simulator = [](const Tensor& w, int64_t /*site*/, const Generator& generator) {
    EXPECT_EQ(w.scalar_type(), at::kFloat);
    const Tensor outcome = (w + normal_noise(w, generator) > 0).type_as(w);
    return at::where(uniform_noise(w, generator) < 0.5, outcome, NAN);
  };
  EpRegression exact = ep(prior, at::ones({8, 1}), y, EpLikelihood::probit());
  exact.log_evidence += 8 * std::log(0.5);
  const EpAbcResult result = ep_abc(prior, simulator, y, 0, seeded().matches(20'000));
  expect_agreement(result, exact);
  EXPECT_NEAR(static_cast<double>(result.failures) / static_cast<double>(result.simulations), 0.5, 0.01);
}

TEST(EpAbc, SaysWhenItShouldNotBeTrusted) {
  const Line line;
  const auto text = [&](const EpAbcOptions& options) {
    const EpAbcResult result = ep_abc(line.prior, line.simulator(), line.y, 0.5, options);
    EXPECT_FALSE(result.is_reliable());
    EXPECT_LE(result.simulations, options.max_simulations());
    return testing::PrintToString(result);
  };
  EXPECT_THAT(text(seeded().max_simulations(50'000)), testing::HasSubstr("all 50000 simulations were spent"));
  EXPECT_THAT(text(seeded().max_sweeps(1)), testing::HasSubstr("did not converge"));
  EXPECT_THAT(text(seeded().matches(80)), testing::HasSubstr("matches"));
}

TEST(EpAbc, RefusesBadInput) {
  const Line line;
  const auto echo = [](const Tensor& w, int64_t /*site*/, const Generator& /*generator*/) { return w; };
  EXPECT_TRUE(throws([&] { ep_abc(line.prior, echo, line.y, 1); }, {"simulator gave shape", ", 2]"}));
  EXPECT_TRUE(throws([&] { ep_abc(line.prior, line.simulator(), line.y, -1); }, {"tolerance is -1"}));
  EXPECT_TRUE(throws([&] { ep_abc(line.prior, line.simulator(), line.y * NAN, 1); }, {"observed[0]"}));
  EXPECT_TRUE(throws([&] { ep_abc(line.prior, line.simulator(), line.y, 1, seeded().matches(3)); }, {"matches is 3"}));
}

}  // namespace
}  // namespace credence::test
