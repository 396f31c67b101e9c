#include <ATen/Parallel.h>
#include <credence/distributions/all_combinators.h>
#include <credence/distributions/bernoulli.h>
#include <credence/distributions/laplace.h>
#include <credence/distributions/multivariate_normal_full_covariance.h>
#include <credence/distributions/multivariate_student_t.h>
#include <credence/distributions/normal.h>
#include <credence/ep/regression.h>
#include <credence/mcmc/nuts.h>

#include <fstream>

#include "support/replay.h"

namespace credence::test {
namespace {

using Kind = EpLikelihood::Kind;

std::vector<EpLikelihood> links() { return {EpLikelihood::probit(), EpLikelihood::logistic()}; }

Tensor log_link(const EpLikelihood& likelihood, const Tensor& f) {
  return likelihood.kind() == Kind::kProbit ? at::special_log_ndtr(f) : -math::softplus(-f);
}

/// All 532 rows: an intercept and the standardised features, and the classes.
std::pair<Tensor, Tensor> pima() {
  std::vector<double> cells;
  for (const char* path : {"data/pima_train.csv", "data/pima_test.csv"}) {
    std::ifstream file(path);
    std::string line;
    for (std::getline(file, line); std::getline(file, line);) {
      std::istringstream row(line);
      for (std::string cell; std::getline(row, cell, ',');)
        cells.push_back(cell == "Yes" ? 1 : (cell == "No" ? 0 : std::stod(cell)));
    }
  }
  const Tensor table = at::tensor(cells, at::kDouble).view({532, 8});
  const Tensor x = table.slice(1, 0, 7);
  return {at::constant_pad_nd((x - x.mean(0)) / x.std(0), {1, 0}, 1), table.select(1, 7)};
}

TEST(Ep, IsExactOnGaussianSites) {
  seed(0);
  for (const auto& [rows, width] : {std::pair<int64_t, int64_t>(37, 3), {5, 9}, {130, 61}}) {
    const Tensor x = at::randn({width, rows}, at::kDouble).t();
    const Tensor y = 3 * at::randn({rows}, at::kDouble);
    const Tensor scale = 0.2 + at::rand({rows}, at::kDouble);
    const Tensor root = at::randn({width, width}, at::kDouble);
    const Tensor prior_covariance = root.mm(root.t()) / width + at::eye(width, at::kDouble);
    const Tensor prior_mean = at::randn({width}, at::kDouble);
    const Tensor marginal = x.mm(prior_covariance).mm(x.t()) + scale.square().diag();
    const Tensor gain = prior_covariance.mm(x.t()).mm(marginal.inverse());
    const Tensor residual = y - x.mv(prior_mean);

    const EpRegression result =
        ep(dist::MultivariateNormalFullCovariance(prior_mean, prior_covariance), x, y, EpLikelihood::gaussian(scale));
    EXPECT_TRUE(result.is_reliable());
    EXPECT_EQ(result.sweeps, 2);
    EXPECT_TRUE(close(result.posterior.mean(), prior_mean + gain.mv(residual)));
    EXPECT_TRUE(close(result.posterior.covariance(), prior_covariance - gain.mm(x).mm(prior_covariance)));
    EXPECT_NEAR(result.log_evidence,
                dist::MultivariateNormalFullCovariance(0, marginal).log_prob(residual).item<double>(), 1e-8);
    const Tensor precision = marginal.inverse();
    const Tensor left_out = precision.diagonal().rsqrt();
    EXPECT_TRUE(close(result.loo_log_density,
                      dist::Normal(0, left_out).log_prob(precision.mv(residual) * left_out.square()), 1e-8));
  }
}

TEST(Ep, GaussianEvidenceSurvivesALargeOffsetAndPredictsWithNoise) {
  const Tensor y = 1e8 + at::tensor({-1.0, 1.0}, at::kDouble);
  const EpRegression result = ep(dist::Normal(1e8, 1), at::ones({2, 1}), y, EpLikelihood::gaussian(1));
  EXPECT_NEAR(result.log_evidence, -math::kLogTwoPi - (std::log(3) / 2) - 1, 1e-7);
  EXPECT_NEAR(result.predict(at::ones({1, 1})).variance().item<double>(), 4.0 / 3, 1e-6);
}

// With one site the cavity is the prior, so the moments and the evidence are the posterior's own.
TEST(Ep, OneSiteMatchesQuadratureForAnyCavity) {
  const Tensor one = at::ones({1, 1}, at::kDouble);
  for (const EpLikelihood& likelihood : links()) {
    for (const double spread : {1e-3, 0.4, 1.0, 3.0, 7.9, 8.1, 60.0}) {
      for (const double z : {-40.0, -11.0, -3.5, -0.4, 0.0, 2.0, 30.0}) {
        SCOPED_TRACE(testing::Message() << static_cast<int>(likelihood.kind()) << ' ' << spread << ' ' << z);
        const dist::Normal prior(z * spread, spread);
        const Tensor f = spread * (z + at::arange(-2500, 12'500, at::kDouble) / 250);
        const Tensor log_mass = prior.log_prob(f) + log_link(likelihood, f) + std::log(spread / 250);
        const Tensor mean = log_mass.softmax(0).dot(f);
        const Tensor sd = log_mass.softmax(0).dot((f - mean).square()).sqrt();
        const EpRegression result = ep(prior, one, one, likelihood);
        EXPECT_TRUE(result.converged);
        EXPECT_NEAR(result.log_evidence, log_mass.logsumexp(0).item<double>(), 1e-7);
        EXPECT_NEAR(((result.posterior.mean() - mean) / sd).item<double>(), 0, 1e-7);
        EXPECT_NEAR((result.posterior.stddev() / sd).item<double>(), 1, 1e-7);
      }
    }
  }
}

TEST(Ep, AgreesWithNutsAndImportanceSamplingOnPima) {
  const auto [x, y] = pima();
  const Tensor signed_x = x * (2 * y - 1).unsqueeze(1);
  const dist::Sample prior(dist::Normal(0, 5), {8});
  for (const EpLikelihood& likelihood : links()) {
    const EpRegression result = ep(prior, x, y, likelihood);
    EXPECT_TRUE(result.is_reliable()) << result;
    const Joint model([&](Trace& t) { t.factor("y", log_link(likelihood, signed_x.mv(t.sample("w", prior)))); });
    const Tensor w = nuts(model.pin({}), NutsOptions().draws(2500).generator(make_generator(0))).flat()["w"];
    EXPECT_LT(((result.posterior.mean() - w.mean(0)) / w.std(0)).abs().max().item<double>(), 0.05);
    EXPECT_TRUE(close(result.posterior.stddev() / w.std(0), at::ones({8}), 0.025));
    const Tensor rows = x.slice(0, 0, 40);
    EXPECT_TRUE(close(result.predict(rows).mean(), log_link(likelihood, w.mm(rows.t())).exp().mean(0), 0.004));

    const dist::MultivariateStudentT wider(30, w.mean(0), at::linalg_cholesky(w.t().cov()));
    const auto [v, log_proposal] = wider.sample_and_log_prob({4000}, make_generator(1));
    const Tensor log_weights = prior.log_prob(v) + log_link(likelihood, v.mm(signed_x.t())).sum(1) - log_proposal;
    EXPECT_NEAR(result.log_evidence, log_weights.logsumexp(0).item<double>() - std::log(4000), 0.03);
  }
}

TEST(Ep, DampingAndTheOrderOfTheRowsChangeOnlyThePath) {
  const auto [x, y] = pima();
  const dist::Normal prior(0, 5);
  const EpRegression plain = ep(prior, x, y, EpLikelihood::logistic());
  const Tensor order = y.argsort();
  const EpRegression damped =
      ep(prior, x.index({order}), y.index({order}), EpLikelihood::logistic(), EpOptions().damping(0.5));
  EXPECT_TRUE(damped.converged);
  EXPECT_GT(damped.sweeps, plain.sweeps + 10);
  EXPECT_TRUE(close(damped.posterior.mean(), plain.posterior.mean(), 1e-6));
  EXPECT_NEAR(damped.log_evidence, plain.log_evidence, 1e-7);

  const EpRegression without = ep(prior, x.slice(0, 1), y.slice(0, 1), EpLikelihood::logistic());
  EXPECT_NEAR(plain.loo_log_density[0].item<double>(), without.predict(x[0]).log_prob(y[0]).item<double>(), 1e-3);
}

TEST(Ep, ConvergesOnSeparableAndUnscaledData) {
  seed(0);
  const Tensor x = at::randn({200, 3}, at::kDouble) * at::tensor({1e4, 1.0, 1e-3}, at::kDouble);
  const Tensor y = x.select(1, 1) > 0;
  x[7] = 0;
  for (const EpLikelihood& likelihood : links()) {
    const EpRegression result = ep(dist::Normal(0, 1000), x, y, likelihood);
    EXPECT_TRUE(result.is_reliable()) << result;
    EXPECT_GT((result.predict(x).mode() == y).sum().item<int64_t>(), 196);
    EXPECT_NEAR(result.loo_log_density[7].item<double>(), std::log(0.5), 1e-10);
  }
}

// Many copies of one row all push the same way, which is the worst case for moving the sites together.
TEST(Ep, ConvergesOnRepeatedRowsAndOnMoreWeightsThanRows) {
  seed(0);
  for (const EpLikelihood& likelihood : links()) {
    for (const double spread : {1.0, 100.0}) {
      const EpRegression repeated = ep(dist::Normal(-spread, spread), at::ones({500, 1}), at::ones({500}), likelihood);
      EXPECT_TRUE(repeated.is_reliable()) << repeated;
      // Two orthogonal rows are two problems of one site, which EP solves exactly.
      const Tensor x = at::eye(400, at::kDouble).slice(0, 0, 2);
      const EpRegression wide = ep(dist::Normal(0, spread), x, at::tensor({1, 0}), likelihood);
      EXPECT_NEAR(wide.log_evidence, 2 * std::log(0.5), 1e-8);
      EXPECT_NEAR(wide.posterior.mean().sum().item<double>(), 0, 1e-8);
    }
  }
}

// The rows fix one direction of the weights, along which the first sites are far too precise.
TEST(Ep, DoesNotStopWhileANarrowDirectionWidens) {
  constexpr int64_t kColumns = 4;
  for (const EpLikelihood& likelihood : links()) {
    for (const auto& [rows, damping] : {std::pair(1, 0.5), std::pair(1, 0.7), std::pair(50, 0.0)}) {
      const Tensor x = at::full({rows, kColumns}, 500.0, at::kDouble);
      const Tensor y = at::ones({rows});
      const EpRegression result = ep(dist::Normal(0, 100), x, y, likelihood, EpOptions().damping(damping));
      const EpRegression along = ep(dist::Normal(0, 100), 2 * x.slice(1, 0, 1), y, likelihood);
      EXPECT_TRUE(result.is_reliable()) << result;
      EXPECT_NEAR(result.posterior.mean().sum().item<double>() / 2, along.posterior.mean().item<double>(), 1e-2);
      EXPECT_NEAR(result.log_evidence, along.log_evidence, 1e-4);
      if (rows > 1) continue;
      EXPECT_NEAR(result.log_evidence, std::log(0.5), 1e-4);
    }
  }
}

TEST(Ep, GivesTheSameOnAnyThreadsAndInstructionSet) {
  seed(0);
  const Tensor x = at::randn({3001, 13}, at::kDouble);
  const Tensor y = x.sum(1) + 2 * at::randn({3001}) > 0;
  const int threads = at::get_num_threads();
  for (const EpLikelihood& likelihood : links()) {
    const EpRegression expected = ep(dist::Normal(0, 3), x, y, likelihood);
    for_each_target_and_dtype([&](at::ScalarType dtype) {
      at::set_num_threads(dtype == at::kFloat ? 1 : 3);
      const EpRegression result = ep(dist::Normal(0, 3), x, y, likelihood);
      EXPECT_TRUE(close(result.posterior.mean(), expected.posterior.mean(), 1e-9));
      EXPECT_TRUE(close(result.loo_log_density, expected.loo_log_density, 1e-9));
    });
    at::set_num_threads(threads);
  }
}

TEST(Ep, ReportsThatItDidNotConverge) {
  const auto [x, y] = pima();
  const EpRegression result = ep(dist::Normal(0, 5), x, y, EpLikelihood::probit(), EpOptions().max_sweeps(2));
  EXPECT_FALSE(result.converged);
  EXPECT_FALSE(result.is_reliable());
  EXPECT_GT(result.change, 1e-3);
  EXPECT_THAT(testing::PrintToString(result), testing::HasSubstr("did not converge: sweep 2"));
}

TEST(Ep, KeepsFloat32AndGivesThePriorForNoRows) {
  const auto [x, y] = pima();
  const EpRegression narrow = ep(dist::Normal(0, 5), x.to(at::kFloat), y.to(at::kLong), EpLikelihood::probit());
  EXPECT_EQ(narrow.posterior.mean().scalar_type(), at::kFloat);
  EXPECT_TRUE(
      close(narrow.posterior.mean(), ep(dist::Normal(0, 5), x, y, EpLikelihood::probit()).posterior.mean(), 1e-5));
  EXPECT_EQ(narrow.predict(x.view({2, 266, 8})).batch_shape(), (Shape{2, 266}));
  const EpRegression empty = ep(dist::Normal(1, 5), x.slice(0, 0, 0), y.slice(0, 0, 0), EpLikelihood::probit());
  EXPECT_TRUE(close(empty.posterior.stddev(), at::full({8}, 5)));
  EXPECT_NEAR(empty.log_evidence, 0, 1e-12);
}

TEST(Ep, RefusesBadInput) {
  const Tensor x = at::ones({3, 2});
  const Tensor y = at::ones({3});
  const dist::Normal prior(0, 1);
  const EpLikelihood probit = EpLikelihood::probit();
  EXPECT_TRUE(throws([&] { ep(prior, x, -y, probit); }, {"y[0] is -1", "0 or 1"}));
  EXPECT_TRUE(throws([&] { ep(prior, x * NAN, y, probit); }, {"x[0, 0]", "finite"}));
  EXPECT_TRUE(throws([&] { ep(prior, x, at::ones({4}), probit); }, {"y has shape [4]", "3 rows"}));
  EXPECT_TRUE(throws([&] { ep(dist::Laplace(0, 1), x, y, probit); }, {"Laplace", "must be normal"}));
  EXPECT_TRUE(throws([&] { ep(dist::Normal(y, 1), x, y, probit); }, {"shape [3]", "[2]"}));
  EXPECT_TRUE(throws([&] { ep(prior, x, y, probit, EpOptions().damping(1)); }, {"damping is 1"}));
  EXPECT_TRUE(throws([&] { EpLikelihood::gaussian(0); }, {"scale is 0"}));
  EXPECT_TRUE(throws([&] { std::ignore = ep(prior, x, y, EpLikelihood::gaussian(y)).predict(x); }, {"latent()"}));
  EXPECT_TRUE(throws([&] { std::ignore = ep(prior, x, y, probit).predict(y); }, {"[3]", "end in 2"}));
}

}  // namespace
}  // namespace credence::test
