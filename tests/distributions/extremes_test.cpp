// Large counts, concentrations and scales, far values, bounds that float32 cannot hold, and curvature.
#include <credence/credence.h>

#include "catalogue/families.h"
#include "support/gradients.h"
#include "support/replay.h"

namespace credence::test {
namespace {

void expect_reference(const FamilyRow& row, const ReferenceCase& known, at::ScalarType dtype, double tolerance) {
  SCOPED_TRACE(testing::Message() << row.name << " in " << dtype << " at " << known.values.at("point"));
  Tensors parameters;
  parameters.reserve(known.parameters.size());
  for (const Tensor& parameter : known.parameters) parameters.push_back(parameter.to(dtype));
  parameters = leaves(parameters);
  const Tensor log_prob = row.make(parameters).log_prob(known.values.at("point").to(dtype));
  EXPECT_EQ(log_prob.scalar_type(), dtype);
  EXPECT_TRUE(close(log_prob, known.values.at("log_prob"), tolerance));
  const Tensors slopes = gradients(log_prob, parameters);
  for (int64_t i = 0; i < std::ssize(slopes); ++i) {
    if (std::ranges::count(row.fixed, static_cast<size_t>(i)) > 0) continue;
    EXPECT_TRUE(close((slopes[i] * parameters[i]).flatten()[-1], known.values.at("slopes")[i], 10 * tolerance)) << i;
  }
}

TEST(LargeSizes, HaveTheLogDensitiesAndSlopesOfMpmath) {
  int count = 0;
  for (const FamilyRow& row : family_table()) {
    for (const ReferenceCase& known : reference_cases("large " + row.name)) {
      expect_reference(row, known, at::kFloat, 2e-4);
      expect_reference(row, known, at::kDouble, 1e-8);
      ++count;
    }
    for (const ReferenceCase& known : reference_cases("huge " + row.name)) {
      expect_reference(row, known, at::kDouble, 1e-8);
      ++count;
    }
  }
  EXPECT_EQ(count, 43);
}

TEST(LargeSizes, DoNotChangeTheirSmallNeighboursInABatch) {
  using namespace dist;
  const auto expect_same = [](const std::function<Distribution(const Tensor&)>& make, const Tensor& points) {
    const Tensor sizes = at::tensor({1.0, 6.0, 1e9}, at::kDouble).view({3, 1});
    EXPECT_TRUE(close(make(sizes).log_prob(points).slice(0, 0, 2), make(sizes.slice(0, 0, 2)).log_prob(points)))
        << make(sizes);
  };
  const Tensor counts = at::tensor({0.0, 1.0, 6.0, 0.5, -1.0, kInfinity, kNaN}, at::kDouble);
  for (const double logit : {-kInfinity, 0.3, kInfinity})
    expect_same([&](const Tensor& n) { return Binomial(n, logit); }, counts);
  for (const double logit : {-kInfinity, 0.3})
    expect_same([&](const Tensor& n) { return NegativeBinomial(n, logit); }, counts);
  expect_same([](const Tensor& n) { return BetaBinomial(n - 1, 0.4, 2); }, counts);
  expect_same([](const Tensor& n) { return Gamma(n, 2); }, counts);
  expect_same([](const Tensor& n) { return PERT(0, 1, 6, n); }, counts);
  const Tensor rows = at::tensor({1.0, 0.0, 0.0, 1.0, 6.0, 0.0, 0.25, 0.75}, at::kDouble).view({4, 2});
  expect_same([](const Tensor& n) { return Multinomial(n, at::tensor({0.0, -kInfinity}, at::kDouble)); }, rows);
  expect_same([](const Tensor& n) { return Dirichlet(at::stack({n, n.reciprocal()}, -1)); }, rows);
  EXPECT_TRUE(close(Poisson(0).log_prob(at::tensor({0.0, 1e9}, at::kDouble)), at::tensor({0.0, -kInfinity})));
}

TEST(LargeSizes, GivenAsPlainNumbersKeepTheirDigitsAndTheDtypeOfAFloat32Value) {
  using namespace dist;
  const std::vector<Distribution> all = {Poisson(1e5),
                                         Poisson(0),
                                         Binomial(1e5, 0.5),
                                         NegativeBinomial(1e5, -8),
                                         BetaBinomial(20, 1e5, 2e5),
                                         Gamma(1e5, 2),
                                         InverseGamma(1e5, 2),
                                         ExpGamma(1e5, 1e5),
                                         Chi(1e5),
                                         Beta(1e5, 2e5),
                                         SigmoidBeta(1e5, 1e5),
                                         FisherSnedecor(1e5, 1e5)};
  for (const Distribution& d : all) {
    const Tensor x = d.sample({20}, make_generator(0)).to(at::kFloat);
    EXPECT_EQ(d.log_prob(x).scalar_type(), at::kFloat) << d;
    EXPECT_TRUE(close(d.log_prob(x), d.log_prob(x.to(at::kDouble)), 2e-4)) << d;
  }
}

TEST(LargeSizes, GiveADirichletTheSlopeOfItsFormulaInThePoint) {
  const Tensor a = at::tensor({1e7, 3e7}, at::kDouble);
  const Tensor x = at::tensor({0.25, 0.75}, at::kDouble).requires_grad_();
  EXPECT_TRUE(close(gradients(dist::Dirichlet(a).log_prob(x), {x})[0], (a - 1) / x));
}

// At these sizes the terms that cancel leave float64 eight digits, and float32 none.
TEST(LargeSizes, HaveTheSameEntropiesDivergencesAndTailSlopesInFloat32) {
  using namespace dist;
  const auto figures = [](at::ScalarType dtype) {
    const Tensor n = at::full({}, 1e6, dtype);
    const Tensor m = (n + 1000).requires_grad_();
    const Tensor half = at::full({}, 0.5, dtype).requires_grad_();
    const Tensor three = at::tensor({1.0, 2.0, 0.5}, dtype);
    const Tensor eye = at::eye(2, dtype);
    return at::stack({Gamma(n, 2).entropy(),
                      InverseGamma(n, 2).entropy(),
                      Chi(n).entropy(),
                      Beta(n, 3).entropy(),
                      FisherSnedecor(n, m).entropy(),
                      Dirichlet(n * three).entropy(),
                      Poisson(n / 10).entropy(),
                      Multinomial(n / 10, three).entropy(),
                      WishartTriL(n, eye).entropy(),
                      InverseWishartTriL(n, eye).entropy(),
                      WishartTriL(n, eye).log_prob(m * eye),
                      InverseWishartTriL(n, eye).log_prob(eye / 1'001'000),
                      kl_divergence(Gamma(n, 1), Gamma(m, 1)),
                      kl_divergence(Beta(n, m), Beta(m, n)),
                      kl_divergence(Poisson(n), Poisson(m)),
                      kl_divergence(Binomial(n, half / 500), Binomial(n, 0)),
                      kl_divergence(Dirichlet(n * three), Dirichlet(m * three)),
                      kl_divergence(WishartTriL(n, eye), WishartTriL(m, eye)),
                      1000 * gradients(Poisson(m).log_cdf(n), {m})[0],
                      gradients(Beta(n, m).log_cdf(half), {half})[0]});
  };
  const Tensor narrow = figures(at::kFloat);
  EXPECT_EQ(narrow.scalar_type(), at::kFloat);
  EXPECT_TRUE(close(narrow, figures(at::kDouble), 3e-4));
  // The normal limit, which is off by 1 / (3 n).
  EXPECT_NEAR(Gamma(1e15, 1).entropy().item<double>(), Normal(0, std::sqrt(1e15)).entropy().item<double>(), 1e-12);
}

TEST(LargeSizes, KeepTheirDigitsInTheLossOfACountModel) {
  const Tensor y = at::full({1, 1}, 1'001'500.0);
  const Tensor log_rate = at::full({1, 1}, 13.8125);
  const Tensor exact = dist::Poisson(log_rate.to(at::kDouble).exp()).log_prob(y).squeeze();
  for (const Sequential& model : {Sequential(layers::IndependentPoisson(1)), Sequential(layers::PoissonLikelihood())}) {
    build(model, log_rate, y);
    EXPECT_TRUE(close(loss(model, {log_rate, y}).total, -exact, 1e-4));
  }
}

TEST(LargeSizes, AreReplayed) {
  const Tensor logits = at::linspace(-1.001, -0.999, 37).requires_grad_();
  const Tensor counts = at::full({37}, 269'000.0);
  const auto body = [&] {
    const Tensor log_prob = dist::Binomial(1e6, logits).log_prob(counts);
    return Tensors{log_prob, gradients(log_prob.sum(), {logits})[0]};
  };
  expect_replays(body, [&] { counts.add_(100); }, 1e-3);
}

TEST(LogitNormal, HasItsMomentsAtAnyScale) {
  // loc, scale, mean, variance and entropy, from mpmath.
  const Tensor known = at::tensor({0.5,     1.0,      0.602027132817, 0.0406040305776, -0.244512863546,
                                   3.0,     20.0,     0.559376416876, 0.226829100414,  -11.7869166188,
                                   -20.0,   100.0,    0.420753150967, 0.239810127284,  -75.3676818208,
                                   700.0,   1000.0,   0.758035988232, 0.183105175106,  -977.433087083,
                                   12345.0, 100000.0, 0.549124617212, 0.247582812845,  -80382.7374152},
                                  at::kDouble)
                           .view({-1, 5});
  const dist::LogitNormal d(known.select(1, 0), known.select(1, 1));
  EXPECT_TRUE(close(at::stack({d.mean(), d.variance(), d.entropy()}, 1), known.slice(1, 2), 1e-8));
  const auto sum = [](const Tensors& p) {
    const dist::LogitNormal wide(p[0], p[1]);
    return (100 * (wide.mean() + wide.variance()) + wide.entropy()).sum();
  };
  expect_gradients_match(sum, {at::tensor({-20.0, 7.0}, at::kDouble), at::tensor({40.0, 300.0}, at::kDouble)});
  // Near 1, float32 has no digits of its own for the variance, which is that of a log-normal.
  const Tensor tiny = dist::LogitNormal(at::full({}, 20.0F), 1).variance();
  EXPECT_NEAR(tiny.item<double>() / dist::LogNormal(-20, 1).variance().item<double>(), 1, 1e-4);
}

TEST(HeavyTails, HaveADensityWhereTheSquareOverflows) {
  const Tensor far = at::tensor({0.0F, 3.0F, 1e30F});
  for (const Distribution& d :
       std::vector<Distribution>{dist::Cauchy(0, 1), dist::HalfCauchy(0, 1), dist::StudentT(0.3, 0, 1),
                                 dist::JohnsonSU(0.2, 0.1, 0, 1), dist::SinhArcsinh(0, 1, 0, 8)}) {
    EXPECT_TRUE(close(d.log_prob(far), d.log_prob(far.to(at::kDouble)), 1e-4)) << d;
  }
  const Tensor x = at::full({}, 1e200, at::kDouble).requires_grad_();
  const Tensor log_prob = dist::Cauchy(0, 1).log_prob(x);
  EXPECT_NEAR(log_prob.item<double>(), -std::log(std::numbers::pi) - (400 * std::numbers::ln10), 1e-10);
  EXPECT_NEAR((gradients(log_prob, {x})[0] * x).item<double>(), -2, 1e-12);
}

// Their first derivatives are written by hand, and must carry their own.
TEST(SecondDerivatives, OfHeavyTailsAndLowRankNormalsMatchFiniteDifferences) {
  seed(0);
  const Tensor x = at::randn({2, 3}, at::kDouble);
  const auto slope = [&](const Tensors& p) {
    const at::AutoGradMode with_gradients(true);
    const Tensor total = dist::MultivariateNormalDiagPlusLowRankCovariance(0, p[0], p[1]).log_prob(x).sum() +
                         dist::Cauchy(x[0], p[0]).log_prob(x).sum();
    const Tensors first = torch::autograd::grad({total}, p, {}, true, true);
    return first[0].sin().sum() + first[1].sin().sum();
  };
  expect_gradients_match(slope, {1 + at::rand({3}, at::kDouble), at::randn({2, 3, 2}, at::kDouble)});
}

TEST(Bounds, AreRecognisedInDataThatWereCutOffInFloat32) {
  const dist::Normal base(at::zeros({2}, at::kDouble), 1);
  // The first pair rounds inwards, and the second outwards.
  for (const auto& bounds : {std::vector{0.1, 0.7}, std::vector{-0.1, 0.3}}) {
    const Tensor exact = at::tensor(bounds, at::kDouble);
    const Tensor rounded = exact.to(at::kFloat);
    const dist::Censored censored(base, bounds[0], bounds[1]);
    EXPECT_TRUE(close(censored.log_prob(rounded), at::stack({base.log_cdf(exact)[0], base.log_survival(exact)[1]})));
    EXPECT_TRUE(close(censored.cdf(rounded), censored.cdf(exact)));
    const dist::Truncated truncated(base, bounds[0], bounds[1]);
    EXPECT_TRUE(close(truncated.log_prob(rounded), truncated.log_prob(exact)));
  }
  EXPECT_EQ(dist::Truncated(dist::Normal(0, 1), 0.1, 0.7).log_prob(at::full({2}, 0.5F)).scalar_type(), at::kFloat);
  const dist::Poisson counts(0x1p24);
  EXPECT_TRUE(close(dist::Censored(counts, 0, 0x1p24 + 1).log_prob(0x1p24), counts.log_prob(0x1p24)));
}

}  // namespace
}  // namespace credence::test
