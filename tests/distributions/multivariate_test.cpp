#include <credence/distributions/all_multivariate.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/kl.h>
#include <credence/distributions/normal.h>
#include <credence/kernels/stationary.h>

#include "support/gradients.h"

namespace credence::test::multivariate {
namespace {

using namespace dist;
using LowRank = MultivariateNormalDiagPlusLowRankCovariance;

Tensor numbers(std::initializer_list<double> values) { return at::tensor(values, at::kDouble); }
Tensor noise(const Shape& shape) { return at::randn(shape, at::kDouble); }
Tensor identity(int64_t size) { return at::eye(size, at::kDouble); }
Tensor triangle(const Shape& batch, int64_t size) {
  return 0.3 * noise(concatenate(batch, {size, size})).tril(-1) + 1.2 * identity(size);
}
Tensor direction(int64_t size) {
  const Tensor z = noise({size});
  return z / z.norm();
}

/// Within five standard errors.
testing::AssertionResult averages_to(const Tensor& rows, const Tensor& expected) {
  const Tensor bound = 5 * rows.std(0) / std::sqrt(rows.size(0)) + 1e-9;
  if (((rows.mean(0) - expected).abs() <= bound).all().item<bool>()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << rows.mean(0) << " against " << expected;
}

class Multivariate : public testing::Test {
  void SetUp() override { seed(0); }
};

std::vector<Distribution> every_normal(const Shape& batch) {
  const auto vector = [&] { return noise(concatenate(batch, {3})); };
  const Tensor lower = triangle(batch, 3);
  const auto kernel = [](const Tensor& a, const Tensor& b) { return a.matmul(b.mT()); };
  const Tensor points = noise(concatenate(batch, {3, 2}));
  return {MultivariateNormalTriL(vector(), lower),
          MultivariateNormalDiag(vector(), vector().exp()),
          MultivariateNormalFullCovariance(vector(), lower.mT().matmul(lower)),
          LowRank(vector(), vector().exp(), points),
          GaussianProcess(kernel, points, {}, 0.3),
          GaussianProcessRegressionModel(kernel, points, noise({4, 2}), noise({4}), 0.5),
          Independent(Normal(vector(), vector().exp()), 1)};
}

TEST_F(Multivariate, KLBetweenAllNormalsMatchesTheDenseFormula) {
  for (const Distribution& q : every_normal({2, 1})) {
    for (const Distribution& p : every_normal({4})) {
      const Tensor offset = (q.mean() - p.mean()).unsqueeze(-1);
      const Tensor trace = (p.covariance().inverse() * (q.covariance() + offset * offset.mT())).sum({-2, -1});
      const Tensor expected = 0.5 * (trace - 3 + p.covariance().logdet() - q.covariance().logdet());
      EXPECT_TRUE(close(closed_form_kl(q, p).value(), expected)) << q << p;
      EXPECT_TRUE(close(closed_form_kl(q.to(at::kFloat), p).value(), expected, 1e-5)) << q << p;
    }
  }
}

TEST_F(Multivariate, OtherKLFormulasMatchMonteCarlo) {
  const auto matrix_normal = [](const Shape& batch) {
    return MatrixNormal(noise({3, 2}), triangle(batch, 3), triangle({}, 2));
  };
  std::vector<std::pair<Distribution, Distribution>> pairs = {
      {Dirichlet(noise({2, 4}).exp() + 0.1), Dirichlet(noise({4}).exp())}, {matrix_normal({2}), matrix_normal({})}};
  const Tensor concentration = numbers({0.5, 12});
  for (const Distribution& q :
       std::vector<Distribution>{SphericalUniform(4, {2}), VonMisesFisher(direction(4), concentration),
                                 PowerSpherical(direction(4), concentration)}) {
    pairs.emplace_back(q, SphericalUniform(4));
    pairs.emplace_back(q, VonMisesFisher(direction(4), 3));
  }
  for (const auto& [q, p] : pairs) {
    const auto [x, log_q] = q.sample_and_log_prob({20'000});
    const Tensor exact = closed_form_kl(q, p).value();
    EXPECT_EQ(exact.sizes().vec(), Shape{2});
    EXPECT_TRUE(averages_to(log_q - p.log_prob(x), exact)) << q << p;
  }
}

TEST_F(Multivariate, EntropyIsTheMeanSurprise) {
  for (const Distribution& d : std::vector<Distribution>{
           WishartTriL(2.05, triangle({}, 3)), InverseWishartTriL(2.5, triangle({}, 3)), LKJ(5, 0.1),
           CholeskyLKJ(5, 0.7), MultivariateStudentT(0.7, 0, triangle({}, 2)), VonMisesFisher(direction(100), 300)}) {
    EXPECT_TRUE(averages_to(-d.sample_and_log_prob({10'000}).log_prob, d.entropy())) << d;
  }
}

TEST_F(Multivariate, LowRankNeverFormsTheCovariance) {
  constexpr int64_t kSize = 300'000;  // the matrix would take 720 GB
  const LowRank d(0, 2, noise({kSize, 2}));
  EXPECT_NEAR((d.log_prob(d.sample()) + d.entropy()).item<double>(), 0, 5 * std::sqrt(kSize / 2));
  EXPECT_NEAR(kl_divergence(d, d).item<double>(), 0, 1e-6);
  const double expected = (0.5 * (d.variance().sum() + kSize * math::kLogTwoPi) - d.entropy()).item<double>();
  EXPECT_NEAR(kl_divergence(d, MultivariateNormalDiag(0, at::ones({kSize}, at::kDouble))).item<double>(), expected,
              1e-6);
}

TEST_F(Multivariate, LowRankKeepsItsDigitsWhenTheFactorDominates) {
  const Distribution narrow = LowRank(0, 1e-4, 10 * at::randn({20, 2}));
  const Tensor x = narrow.sample({20});
  const Distribution wide = narrow.to(at::kDouble);
  EXPECT_TRUE(close(narrow.log_prob(x), MultivariateNormalFullCovariance(0, wide.covariance()).log_prob(x), 1e-3));
}

TEST_F(Multivariate, MissingMomentsAreInfiniteOrNaN) {
  const MultivariateStudentT t(numbers({0.5, 1.5}), 0, identity(2));
  EXPECT_TRUE(close(t.mean(), numbers({kNaN, kNaN, 0, 0}).view({2, 2})));
  EXPECT_TRUE(close(t.variance(), numbers({kNaN, kNaN, kInfinity, kInfinity}).view({2, 2})));
  const Tensor heavy = numbers({kInfinity, kNaN, kNaN, kInfinity}).view({2, 2});
  EXPECT_TRUE(close(t.covariance()[1], heavy));
  EXPECT_TRUE(close(InverseWishartTriL(2.5, identity(2)).mean(), heavy));
  EXPECT_TRUE(InverseWishartTriL(4, identity(2)).variance().isposinf().all().item<bool>());
  EXPECT_TRUE(WishartTriL(2.5, identity(2)).mode().isnan().all().item<bool>());
}

TEST_F(Multivariate, TinyConcentrationsPutDirichletDrawsInTheCorners) {
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    const auto [x, log_prob] = Dirichlet(at::full({3}, 0.001, dtype)).sample_and_log_prob({20'000});
    EXPECT_NEAR((x.amax(-1) > 0.99).to(at::kDouble).mean().item<double>(), 0.991, 0.004);
    EXPECT_TRUE(log_prob.isfinite().all().item<bool>());

    const Tensor concentration = at::full({3}, 0x1p-30, dtype).requires_grad_();
    const Dirichlet tiny(concentration);
    const Tensor logs = tiny.sample_log({5000});
    EXPECT_TRUE(logs.isfinite().all().item<bool>());
    EXPECT_TRUE(close(logs.logsumexp(-1), at::zeros({5000}), 1e-6));
    EXPECT_TRUE(averages_to(logs, tiny.mean_log()));
    EXPECT_TRUE(averages_to(-tiny.log_prob_from_log(logs), tiny.entropy()));
    EXPECT_TRUE(gradients(logs.mean(), {concentration}).front().isfinite().all().item<bool>());
  }
  const Dirichlet plain(numbers({0.5, 2, 3}));
  const Tensor logs = plain.sample_log({5});
  EXPECT_TRUE(close(plain.log_prob_from_log(logs), plain.log_prob(logs.exp())));
}

TEST_F(Multivariate, DensitiesAreRightOnBoundaries) {
  const Tensors in = leaves({numbers({1, 2}), numbers({0, 1})});
  const Tensor corner = Dirichlet(in[0]).log_prob(in[1]);
  EXPECT_NEAR(corner.item<double>(), std::numbers::ln2, 1e-15);
  EXPECT_TRUE(at::cat(gradients(corner, in)).isfinite().all().item<bool>());
  EXPECT_TRUE(close(Dirichlet(numbers({2, 2, 0.5, 2}).view({2, 2})).log_prob(in[1]), numbers({-kInfinity, kInfinity})));
  EXPECT_NEAR(CholeskyLKJ(2, 1).log_prob(numbers({1, 0, 1, 0}).view({2, 2})).item<double>(), -std::numbers::ln2, 1e-15);
  EXPECT_TRUE(close(PowerSpherical(in[1], numbers({0, 1})).log_prob(-in[1]), numbers({-math::kLogTwoPi, -kInfinity})));
}

TEST_F(Multivariate, PointsOutsideSpoilNoGradientAndNaNGivesNaN) {
  const Tensor k = numbers({3.5}).squeeze().requires_grad_();
  for (const Distribution& d : std::vector<Distribution>{
           Dirichlet(k.expand({3})), WishartTriL(k, identity(3)), InverseWishartTriL(k, identity(3)), LKJ(3, k),
           CholeskyLKJ(3, k), VonMisesFisher(direction(3), k), PowerSpherical(direction(3), k), SphericalUniform(3)}) {
    const Tensor x = d.sample({3}).detach().clone();
    x[1].mul_(-2);
    const Tensor value = x.slice(0, 0, 2).clone().requires_grad_();
    const Tensor log_prob = d.log_prob(value);
    EXPECT_TRUE(log_prob[0].isfinite().item<bool>() && log_prob[1].isneginf().item<bool>()) << d;
    for (const Tensor& gradient : gradients(log_prob[0], {k, value}))
      EXPECT_TRUE(gradient.isfinite().all().item<bool>()) << d;
    x[2].view(-1)[1].fill_(kNaN);
    EXPECT_TRUE(d.log_prob(x)[2].isnan().item<bool>()) << d;
  }
}

TEST_F(Multivariate, LKJHasTheKnownConstants) {
  // The correlation matrices fill a length of 2, and a volume of pi^2 / 2.
  EXPECT_NEAR(LKJ(2, 1).log_prob(identity(2)).item<double>(), -0.693147, 1e-6);
  EXPECT_NEAR(LKJ(3, 1).log_prob(identity(3)).item<double>(), -1.596313, 1e-6);
  EXPECT_NEAR(CholeskyLKJ(3, 1).log_prob(identity(3)).item<double>(), -1.596313, 1e-6);
  EXPECT_EQ(LKJ(1, 2).sample_and_log_prob().log_prob.item<double>(), 0);
}

TEST_F(Multivariate, EveryLKJCorrelationHasTheSameVariance) {
  for (const int64_t size : {2, 3, 6}) {
    for (const double eta : {0.5, 1.0, 4.0}) {
      const Tensor expected = identity(size) + (1 - identity(size)) / ((2 * eta) + static_cast<double>(size - 1));
      const Tensor lower = CholeskyLKJ(size, eta).sample({10'000});
      EXPECT_TRUE(averages_to(lower.matmul(lower.mT()).square(), expected)) << size << ' ' << eta;
      EXPECT_TRUE(averages_to(LKJ(size, eta).sample({10'000}).square(), expected)) << size << ' ' << eta;
    }
  }
}

TEST_F(Multivariate, UniformLKJDrawsMatchRejectionFromTheCube) {
  const Tensor below = (2 * at::rand({60'000, 4, 4}, at::kDouble) - 1).tril(-1);
  const Tensor cube = below + below.mT() + identity(4);
  const Tensor kept = cube.index({std::get<1>(at::linalg_cholesky_ex(cube)) == 0});
  const Tensor drawn = LKJ(4, 1).sample({kept.size(0)});
  const auto statistics = [](const Tensor& r) { return at::cat({r.det().unsqueeze(1), r.pow(4).flatten(1)}, 1); };
  EXPECT_TRUE(averages_to(statistics(kept) - statistics(drawn), numbers({0})));
}

TEST_F(Multivariate, VonMisesFisherIsRightAtAnyConcentration) {
  // In three dimensions the peak density is k / (2 pi (1 - exp(-2 k))).
  const Tensor pole = numbers({0, 0, 1});
  const Tensor k = numbers({1e-9, 1, 24.9, 25.1, 1e3, 1e12});
  EXPECT_TRUE(close(VonMisesFisher(pole, k).log_prob(pole), (k / -at::expm1(-2 * k)).log() - math::kLogTwoPi, 1e-13));
  EXPECT_TRUE(close(VonMisesFisher(pole, 0).log_prob(pole), SphericalUniform(3).log_prob(pole)));
  EXPECT_TRUE(close(VonMisesFisher(pole, 0).covariance(), identity(3) / 3));
  // In 1002 dimensions the Bessel function underflows at the first and overflows at the others. Values by mpmath.
  const Tensor axis = identity(1002)[0];
  EXPECT_TRUE(close(VonMisesFisher(axis, numbers({2, 5000, 2e5})).log_prob(axis),
                    numbers({2039.125642465031, 3367.979412570056, 5189.906887961956})));
}

TEST_F(Multivariate, VonMisesFisherDrawsHaveTheImplicitGradient) {
  // In three dimensions the cosine w has the cdf (exp(k w) - exp(-k)) / (2 sinh k), which stays fixed along a draw.
  const Tensor k = at::logspace(-2, 4, 200, 10, at::kDouble).requires_grad_();
  const Tensor w = VonMisesFisher(numbers({1, 0, 0}), k).sample().select(-1, 0);
  const Tensor cdf = ((k * (w - 1)).exp() - (-2 * k).exp()) / -at::expm1(-2 * k);
  EXPECT_TRUE(close(gradients(cdf.sum(), {k}).front() * k, at::zeros({200}), 1e-8));

  // In any dimension, the mean of w grows at the rate of its variance.
  for (const int64_t size : {2, 60}) {
    for (const double concentration : {0.0, 5.0, 400.0}) {
      const Tensor each = at::full({4000}, concentration, at::kDouble).requires_grad_();
      const VonMisesFisher d(identity(size)[0], each);
      EXPECT_TRUE(averages_to(gradients(d.sample().select(-1, 0).sum(), {each}).front(), d.variance()[0][0]))
          << size << ' ' << concentration;
    }
  }
}

TEST_F(Multivariate, AGaussianProcessTakesAKernelAndTrainsItsParameters) {
  kernels::Matern32 kernel;
  const Tensor x = noise({6, 2});
  const GaussianProcess d(kernel, x, {}, 0.1);
  EXPECT_TRUE(close(d.covariance(), kernel->matrix(x, x) + 0.1 * identity(6)));
  for (const Tensor& gradient : gradients(d.log_prob(noise({6})), kernel->parameters()))
    EXPECT_GT(gradient.abs().min().item<double>(), 0);
  EXPECT_EQ(Distribution(d).expand({2}).as<GaussianProcess>().name(), "GaussianProcess");
}

TEST_F(Multivariate, TheRegressionPosteriorIsTheJointOverTheMarginal) {
  const kernels::SquaredExponential kernel;
  const Tensor x = noise({7, 1});
  const Tensor y = noise({7});
  const auto mean = [](const Tensor& points) { return points.sin().sum(-1); };
  const GaussianProcessRegressionModel posterior(kernel, x.slice(0, 4), x.slice(0, 0, 4), y.slice(0, 0, 4), 0.2, {},
                                                 mean);
  EXPECT_TRUE(close(posterior.log_prob(y.slice(0, 4)),
                    GaussianProcess(kernel, x, mean, 0.2).log_prob(y) -
                        GaussianProcess(kernel, x.slice(0, 0, 4), mean, 0.2).log_prob(y.slice(0, 0, 4))));
  const GaussianProcessRegressionModel latent(kernel, x.slice(0, 4), x.slice(0, 0, 4), y.slice(0, 0, 4), 0.2, 0, mean);
  EXPECT_TRUE(close(latent.variance() + 0.2, posterior.variance()));
}

TEST_F(Multivariate, WithoutNoiseTheRegressionInterpolates) {
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    const kernels::SquaredExponential kernel(kernels::StationaryOptions().lengthscales({1}));
    const Tensor seen = numbers({0, 0, 1, 2.5}).to(dtype).unsqueeze(1);
    const Tensor grid = at::cat({seen, at::linspace(0, 3, 50, dtype).unsqueeze(1)});
    const GaussianProcessRegressionModel posterior(kernel, grid, seen, seen.sin().squeeze(1));
    EXPECT_TRUE(close(posterior.mean().slice(0, 0, 4), seen.sin().squeeze(1), 1e-4));
    EXPECT_LT(posterior.variance().slice(0, 0, 4).max().item<double>(), dtype == at::kFloat ? 1e-4 : 1e-8);
    EXPECT_TRUE(posterior.sample().isfinite().all().item<bool>());
  }
}

TEST_F(Multivariate, ErrorsNameTheArgumentAndTheRule) {
  const Tensor skew = numbers({1, 0.5, 0, 1}).view({2, 2});
  EXPECT_TRUE(
      throws([&] { MultivariateNormalFullCovariance(0, skew); }, {"covariance_matrix[0, 1] is 0.5", "symmetric"}));
  EXPECT_TRUE(throws([] { MultivariateNormalFullCovariance::from_precision(0, -identity(2)); },
                     {"precision_matrix", "positive definite"}));
  EXPECT_TRUE(throws([] { MultivariateNormalDiag(0, 1); }, {"loc has shape []", "[..., d]"}));
  EXPECT_TRUE(throws([] { LowRank(0, numbers({1, 1}), noise({3, 1})); }, {"cov_diag_factor has shape [2]", "[3, 1]"}));
  EXPECT_TRUE(throws([] { MatrixNormal(noise({2, 3}), identity(3), identity(2)); }, {"[2, 3]", "[3, 2]"}));
  EXPECT_TRUE(throws([] { Dirichlet(numbers({1, 0})); }, {"concentration[1] is 0", "positive"}));
  EXPECT_TRUE(throws([] { WishartTriL(2, identity(3)); }, {"df is 2", "above d - 1 = 2"}));
  EXPECT_TRUE(throws([] { LKJ(0, 1); }, {"dimension is 0"}));
  EXPECT_TRUE(throws([] { VonMisesFisher(numbers({3, 4}), 1); }, {"mean_direction is 5", "must be 1"}));
  const kernels::Matern12 kernel;
  EXPECT_TRUE(throws([&] { GaussianProcess(kernel, noise({4})); }, {"index_points has shape [4]", "features"}));
  EXPECT_TRUE(throws([&] { GaussianProcessRegressionModel(kernel, noise({2, 1}), noise({4, 1}), noise({4, 1})); },
                     {"observations has shape [4, 1]", "end in [4]"}));
  const auto negative = [](const Tensor& a, const Tensor& b) { return -a.mm(b.t()); };
  EXPECT_TRUE(throws([&] { GaussianProcess(negative, noise({3, 1})); }, {"GaussianProcess", "not positive definite"}));
}

}  // namespace
}  // namespace credence::test::multivariate
