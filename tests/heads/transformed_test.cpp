#include <credence/credence.h>

#include "support/expect.h"

namespace credence::test {
namespace {

namespace bij = bijectors;

TEST(TransformedHead, RefusesASupportOutsideTheDomain) {
  const dist::Normal line(0, 1);
  const Distribution plane = dist::Independent(dist::Normal(at::zeros({2}), 1), 1);
  const std::vector<std::pair<Distribution, Bijector>> outside = {
      {line, bij::Square()},
      {line, bij::Chain({bij::Log(), bij::Shift(100)})},
      {dist::Transformed(line, bij::Shift(1)), bij::Power(2)},
      {dist::Uniform(at::tensor({0.0, -0.1}), 1), bij::Log()},
      {dist::Exponential(1), bij::Invert(bij::Sigmoid())},
      {dist::Poisson(1), bij::Chain({bij::Square(), bij::Shift(-1)})},
      {plane, bij::Independent(bij::Log(), 1)},
  };
  for (const auto& pair : outside)
    EXPECT_TRUE(throws([&] { dist::Transformed(pair.first, pair.second); }, {pair.second.name(), "domain"}));

  const std::vector<std::pair<Distribution, Bijector>> inside = {
      {dist::HalfNormal(1), bij::Square()},
      {dist::Transformed(line, bij::Exp()), bij::Log()},
      {dist::Uniform(0.1, 0.4), bij::Invert(bij::Chain({bij::Affine(0.1, 0.3), bij::Sigmoid()}))},
      {line, bij::Chain({bij::Softsign(), bij::Exp()})},
      {line, bij::Reciprocal()},
      {dist::Poisson(1), bij::Square()},
      {plane, bij::SoftmaxCentered()},
  };
  for (const auto& [base, bijector] : inside) EXPECT_NO_THROW(dist::Transformed(base, bijector)) << bijector.name();
}

TEST(TransformedHead, AnAffineImageOfANormalHasThatNormalsMoments) {
  const Tensor shift = at::tensor({1e6, -1.0, 0.0}, at::kDouble);
  const Tensor scale = at::tensor({1e-3, -2.0, 3.0}, at::kDouble);
  const Bijector map = bij::Chain({bij::Shift(shift), bij::Invert(bij::Scale(1 / scale))});
  const dist::Transformed d(dist::Normal(1, 2), map);
  const dist::Normal same(shift + scale, 2 * scale.abs());
  EXPECT_TRUE(close(d.mean(), same.mean()) && close(d.mode(), same.mode()) && close(d.entropy(), same.entropy()));
  EXPECT_TRUE(close(d.variance().log(), same.variance().log(), 1e-13));
  const Distribution sliced = d.map_batch([](const Tensor& t) { return t.slice(0, 1); });
  EXPECT_TRUE(close(sliced.quantile(0.2), same.quantile(0.2).slice(0, 1)));

  const Tensor lower = at::rand({2, 3, 3}, make_generator(0), at::kDouble).tril() + at::eye(3);
  const dist::Transformed joint(dist::Independent(dist::Normal(at::zeros_like(shift), 1), 1),
                                bij::Chain({bij::Shift(scale), bij::ScaleMatvecTriL(lower)}));
  const dist::MultivariateNormalTriL truth(scale, lower);
  EXPECT_TRUE(close(joint.mean(), truth.mean()) && close(joint.covariance(), truth.covariance()));
  EXPECT_TRUE(close(joint.variance(), truth.variance()) && close(joint.entropy(), truth.entropy()));

  EXPECT_TRUE(throws([&] { return dist::Transformed(same, bij::Chain({bij::Exp(), map})).mean(); }, {"not affine"}));
}

TEST(TransformedHead, IsPredictedIfWhatVariesByRowIsAffine) {
  const Tensor x = at::randn({20, 1}, make_generator(0), at::kDouble);
  const auto predicted = [&](const layers::DistributionLambdaImpl::Function& head) {
    return predict(Sequential(pure(layers::DistributionLambda(head))), x, PredictOptions().batch_size(3));
  };
  const Distribution p = predicted([](const Tensor& t) {
    const dist::Transformed scaled(dist::Exponential(1), bij::Scale(t.exp()));
    return dist::Transformed(scaled, bij::Log());
  });
  EXPECT_TRUE(close(p.quantile(0.5), x + std::log(std::log(2))));
  const auto skewed = [](const Tensor& t) { return dist::Transformed(dist::Normal(0, 1), bij::SinhArcsinh(t, 1)); };
  EXPECT_TRUE(throws([&] { return predicted(skewed); }, {"batch of its own", "Affine"}));
}

}  // namespace
}  // namespace credence::test
