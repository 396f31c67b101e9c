#include <credence/distributions/independent.h>
#include <credence/distributions/laplace.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/poisson.h>
#include <credence/layers/all_likelihoods.h>
#include <credence/layers/stage.h>
#include <credence/math/fixed_rules.h>

#include "likelihoods/reference.h"
#include "support/gradients.h"

namespace credence::test {
namespace {

using namespace layers;

/// The output of the likelihood that reference.py calls `name`.
Distribution output_of(const std::string& name, const Distribution& f) {
  const auto student = [&](double df, double scale) {
    return StudentTLikelihood(StudentTLikelihoodOptions(df).scale(scale))(f);
  };
  if (name == "Gaussian") return GaussianLikelihood(0.25)(f);
  if (name == "StudentT") return student(3, 0.5);
  if (name == "NarrowStudentT") return student(3, 0.001);
  if (name == "LightStudentT") return student(30, 0.001);
  if (name == "Probit") return BernoulliLikelihood()(f);
  if (name == "Logit") return BernoulliLikelihood(Link::kLogit)(f);
  if (name == "Poisson") return PoissonLikelihood()(f);
  if (name == "Gamma") return GammaLikelihood(2.5)(f);
  if (name == "NarrowGamma") return GammaLikelihood(2000)(f);
  if (name == "Beta") return BetaLikelihood(8)(f);
  if (name == "NarrowBeta") return BetaLikelihood(5000)(f);
  if (name == "Laplace") return QuadratureLikelihood([](const Tensor& t) { return dist::Laplace(t, 0.05); })(f);
  OrdinalLikelihood ordinal(4);
  ordinal->cut_points.initialize(at::tensor({-1.0, 0.2, 1.5}, at::kDouble).to(f.options()));
  return ordinal(f);
}

Tensor one_cell(double value, at::ScalarType dtype = at::kDouble) { return at::full({1, 1}, value, dtype); }

Distribution normal_rows(const Tensor& loc, const Tensor& scale) {
  return dist::Independent(dist::Normal(loc, scale), 1);
}

Distribution output_of(const Integrated& c, at::ScalarType dtype = at::kDouble) {
  return output_of(c.name, normal_rows(one_cell(c.loc, dtype), one_cell(c.scale, dtype)));
}

void for_each_integral(const std::function<void(const Integrated&)>& check) {
  for (const Integrated& c : integrated_cases()) {
    SCOPED_TRACE(fmt::format("{}, f = N({}, {}), y = {}", c.name, c.loc, c.scale, c.y));
    check(c);
  }
}

TEST(GaussRules, AreExactForPolynomials) {
  for (const int64_t count : {5, 20, 200}) {
    const auto [z, weights] = math::gauss_hermite_rule(count, at::kDouble);
    EXPECT_NEAR((weights * z.pow(8)).sum().item<double>(), 105, 1e-10);
  }
  const auto [u, weights] = math::gauss_legendre_rule(8, at::kDouble);
  EXPECT_NEAR((weights * u.pow(15)).sum().item<double>(), 1.0 / 16, 1e-14);
}

TEST(Likelihoods, PredictiveDistributionsMatchSciPy) {
  const at::NoGradGuard no_grad;
  for_each_integral([](const Integrated& c) {
    for (const at::ScalarType dtype : {at::kDouble, at::kFloat}) {
      // A kink is the hardest case for quadrature.
      const double tolerance = c.name == "Laplace" ? 5e-4 : dtype == at::kDouble ? 1e-6 : 2e-5;
      const Distribution p = output_of(c, dtype);
      const Tensor y = one_cell(c.y, dtype);
      EXPECT_EQ(p.log_prob(y).scalar_type(), dtype);
      EXPECT_TRUE(close(p.log_prob(y), one_cell(c.log_prob)[0], tolerance));
      EXPECT_TRUE(close(p.log_cdf(y), one_cell(c.log_cdf), tolerance));
      EXPECT_TRUE(close(p.mean(), one_cell(c.mean), tolerance));
      EXPECT_NEAR(p.variance().item<double>() / c.variance, 1, 10 * tolerance);
      EXPECT_TRUE(close(p.annotation().explained_variance(), one_cell(c.explained), 1e-4));
    }
  });
}

TEST(Likelihoods, ExpectedLogDensitiesMatchSciPyAndGPflow) {
  for_each_integral([](const Integrated& c) {
    if (std::isnan(c.expected)) return;
    const auto expected = [&](at::ScalarType dtype) {
      return output_of(c, dtype).annotation().expected_log_prob(one_cell(c.y, dtype)).item<double>();
    };
    EXPECT_NEAR(expected(at::kDouble), c.expected, 1e-6);
    EXPECT_NEAR(expected(at::kFloat), c.expected, c.name.starts_with("Narrow") ? 1e-2 : 2e-5);
    if (std::isnan(c.gpflow)) return;
    EXPECT_NEAR(expected(at::kDouble), c.gpflow, 1e-9);
  });
}

TEST(Likelihoods, OfATensorTheLossIsTheLogDensity) {
  for_each_integral([](const Integrated& c) {
    const Distribution p = output_of(c.name, to_distribution(one_cell(c.loc)));
    EXPECT_TRUE(close(p.annotation().expected_log_prob(one_cell(c.y)), p.log_prob(one_cell(c.y)), 1e-9));
  });
}

TEST(Likelihoods, QuantilesInvertTheCdfAndDrawsFollowIt) {
  const at::NoGradGuard no_grad;
  for_each_integral([](const Integrated& c) {
    if (c.name == "Beta" && c.scale > 0.5) return;  // much of its mass rounds onto a bound
    const Distribution p = output_of(c);
    const Tensor levels = at::tensor({1e-5, 0.3, 0.95}, at::kDouble).view({3, 1, 1});
    const Tensor x = p.quantile(levels);
    const Tensor reached = p.cdf(x);
    if (p.support().is_integer) {
      EXPECT_TRUE((reached >= levels).logical_and(p.cdf(x - 1) < levels).all().item<bool>());
    } else {
      EXPECT_TRUE(close(reached.log(), levels.log(), 1e-5));
    }
    const Tensor share = (p.sample({4000, 1}, make_generator(0)) <= x).to(at::kDouble).mean(0);
    EXPECT_LT((share - reached).abs().max().item<double>(), 0.035);
  });
}

TEST(NormalCompound, IsRightForManyNarrowIntegrandsAtOnceAndOutsideItsSupport) {
  const at::Generator generator = make_generator(0);
  const Tensor noise = at::exp(-12 * at::rand({3000}, generator, at::kDouble));
  const Tensor y = 15 * at::randn({3000}, generator, at::kDouble) * at::rand({3000}, generator, at::kDouble);
  const dist::NormalCompound normal(dist::Normal(0.5, 1.0),
                                    [](const Tensor& f, const auto& p) { return dist::Normal(f, p[0]); }, {noise});
  const dist::Normal exact(0.5, (1 + noise.square()).sqrt());
  EXPECT_TRUE(close(normal.log_prob(y), exact.log_prob(y), 1e-6));
  EXPECT_TRUE(close(normal.log_survival(y), exact.log_survival(y), 1e-6));

  const dist::NormalCompound counts(dist::Normal(0.0, 1.0),
                                    [](const Tensor& f, const auto&) { return dist::Poisson(f.exp()); });
  const Tensor odd = at::tensor({-1.0, 0.5, HUGE_VAL, std::nan("")}, at::kDouble);
  EXPECT_TRUE(close(counts.log_prob(odd), at::tensor({-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, std::nan("")}, at::kDouble)));
  EXPECT_NEAR(counts.log_prob(at::arange(3000, at::kDouble)).exp().sum().item<double>(), 1, 1e-8);
  EXPECT_NEAR(counts.log_prob(1e5).item<double>(), -78.7, 0.1);  // Poisson's own checks meet no overflow
  EXPECT_EQ(counts.log_prob(at::empty({0}, at::kDouble)).numel(), 0);
}

TEST(Likelihoods, InALossTheOutputIsTheSameDistribution) {
  const Distribution f = normal_rows(one_cell(0.3), one_cell(0.8));
  for (const Distribution& input : {f, to_distribution(f.mean())}) {
    for (const char* name : {"Probit", "Ordinal"}) {
      const Tensor expected = output_of(name, input).log_prob(one_cell(1));
      const Pass pass(Pass::Purpose::kLoss);
      EXPECT_TRUE(close(output_of(name, input).log_prob(one_cell(1)), expected, 1e-7)) << name;
    }
  }
}

TEST(NormalCompound, HasGradients) {
  const Tensor y = at::tensor({0.4, 3.0}, at::kDouble);
  const auto log_prob = [&](const Tensors& t) {
    return output_of("StudentT", dist::Normal(t[0], t[1])).log_prob(y).sum();
  };
  expect_gradients_match(log_prob, {at::tensor({0.1, 0.2}, at::kDouble), at::tensor({0.1, 4.0}, at::kDouble)});
}

TEST(HeteroscedasticLikelihood, MatchesGPflowAndReportsTheMeans) {
  const Tensor loc = at::tensor({0.3, -0.5}, at::kDouble).view({1, 2});
  const Tensor scale = at::tensor({0.4, 0.3}, at::kDouble).view({1, 2});
  const Distribution p = HeteroscedasticLikelihood()(normal_rows(loc, scale).annotated({.is_epistemic = true}));
  EXPECT_NEAR(p.annotation().expected_log_prob(one_cell(1)).item<double>(), kHeteroscedasticExpected, 1e-9);
  EXPECT_NEAR(p.log_prob(one_cell(1)).item<double>(), kHeteroscedasticLogProb, 1e-4);
  EXPECT_NEAR(p.variance().item<double>(), kHeteroscedasticVariance, 1e-9);
  EXPECT_TRUE(close(p.cdf(p.quantile(0.9)), one_cell(0.9), 1e-8));
  const Distribution function = p.annotation().function.value_or(p);
  EXPECT_TRUE(function.annotation().is_epistemic);
  EXPECT_TRUE(close(function.stddev(), one_cell(0.4)));
  EXPECT_TRUE(close(p.annotation().explained_variance(), one_cell(0.16)));
}

TEST(Likelihoods, KeepTheCorrelationOfF) {
  seed(0);
  constexpr int64_t kRows = 100'000;
  const Tensor lower = at::tensor({0.5, 0.0, 0.3, 0.2}, at::kDouble).view({2, 2});
  const Distribution one = dist::MultivariateNormalTriL(at::tensor({0.3, -0.2}, at::kDouble).view({1, 2}), lower);
  const Distribution many = one.expand({kRows});
  const auto expect_unbiased = [&](auto likelihood, const Tensor& y) {
    const Tensor by_draws = likelihood(to_distribution(many.sample())).log_prob(y);
    EXPECT_NEAR(likelihood(many).annotation().expected_log_prob(y).mean().template item<double>(),
                by_draws.mean().item<double>(), 5 * by_draws.std().item<double>() / std::sqrt(kRows));
  };
  expect_unbiased(HeteroscedasticLikelihood(), one_cell(1));
  expect_unbiased(SoftmaxLikelihood(), one_cell(1));
  expect_unbiased(PoissonLikelihood(), at::full({1, 2}, 2, at::kDouble));
  expect_unbiased(GaussianLikelihood(), at::ones({1, 2}, at::kDouble));

  EXPECT_TRUE(close(GaussianLikelihood(0.1)(one).covariance(), one.covariance() + 0.1 * at::eye(2, at::kDouble)));
  const Tensor draws = StudentTLikelihood()(many).sample();
  EXPECT_NEAR(draws.t().cov()[0][1].item<double>(), 0.15, 0.01);
}

}  // namespace
}  // namespace credence::test
