#include <credence/credence.h>

#include "support/gradients.h"

namespace credence::test {
namespace {

TEST(Normal, KeepsItsTailInFloat32) {
  const Tensor tail = dist::Normal(0, 1).cdf(at::tensor({-6.0F}));
  EXPECT_EQ(tail.scalar_type(), at::kFloat);
  EXPECT_NEAR(tail.item<double>() / 9.8658765e-10, 1, 1e-5);
}

TEST(Numbers, TakeTheDtypeOfTheTensorsThatTheyMeet) {
  EXPECT_EQ(dist::Normal(at::zeros({2}, at::kFloat), 1.0).sample().scalar_type(), at::kFloat);
  EXPECT_EQ(dist::Normal(0, at::ones({2}, at::kDouble)).sample().scalar_type(), at::kDouble);
  EXPECT_EQ(dist::Normal(0, 1).sample().scalar_type(), at::kDouble);
  EXPECT_EQ(dist::Bernoulli(0.3).log_prob(at::ones({2}, at::kFloat)).scalar_type(), at::kFloat);
}

TEST(Validation, NamesTheArgumentTheValueAndTheRule) {
  EXPECT_TRUE(throws([] { dist::Normal(0, at::tensor({1.0, -2.0})); }, {"Normal", "scale[1] is -2", "positive"}));
  EXPECT_TRUE(throws([] { dist::Normal(NAN, 1); }, {"loc is nan", "finite"}));
  EXPECT_TRUE(throws([] { dist::Normal(at::zeros({3}), at::ones({2})); }, {"[3]", "[2]", "broadcast"}));
  EXPECT_TRUE(throws([] { dist::Normal(Tensor(), 1); }, {"undefined"}));
  EXPECT_TRUE(throws([] { dist::Bernoulli::from_probs(1.5); }, {"probs is 1.5", "[0, 1]"}));
  EXPECT_TRUE(throws([] { dist::Categorical::from_probs(at::zeros({2})); }, {"sum of probs is 0"}));
  EXPECT_TRUE(throws([] { dist::MultivariateNormalTriL(at::zeros({3}), at::eye(2)); }, {"[3]", "[2, 2]"}));
  EXPECT_TRUE(throws([] { dist::MultivariateNormalTriL(0, at::zeros({2, 2})); }, {"diagonal", "zero"}));
  EXPECT_TRUE(throws([] { dist::Independent(dist::Normal(0, 1), 1); }, {"dims is 1"}));
  EXPECT_TRUE(
      throws([] { dist::MixtureSameFamily(dist::Categorical(at::zeros({2})), dist::Normal(at::zeros({3}), 1)); },
             {"[3]", "2"}));
  EXPECT_TRUE(throws([] { std::ignore = dist::Normal(0, 1).quantile(2); }, {"probability is 2"}));
  EXPECT_TRUE(throws([] { std::ignore = dist::Normal(0, 1).covariance(); }, {"Normal has no covariance"}));
}

TEST(Handle, RecoversTheFamily) {
  const Distribution d = dist::Normal(1, 2);
  EXPECT_EQ(d.as<dist::Normal>().scale().item<double>(), 2);
  EXPECT_TRUE(throws([&] { std::ignore = d.as<dist::Bernoulli>(); }, {"Normal", "Bernoulli"}));
  EXPECT_EQ(fmt::format("{}", d.expand({3})), "Normal(batch [3], event [])");
}

TEST(Mixture, OfVectorsHasMarginalQuantilesAndCovariance) {
  seed(0);
  const dist::MixtureSameFamily mixture(
      dist::Categorical(at::randn({2, 3}, at::kDouble)),
      dist::MultivariateNormalTriL(2 * at::randn({3, 2}, at::kDouble), at::tensor({1.0, 0.0, 0.5, 0.7}).view({2, 2})));
  const Tensor x = mixture.sample({200'000});
  const Tensor centred = x - x.mean(0);
  EXPECT_TRUE(close(mixture.quantile(0.2), x.quantile(0.2, 0), 0.03));
  EXPECT_TRUE(close(mixture.covariance(), (centred.unsqueeze(-1) * centred.unsqueeze(-2)).mean(0), 0.03));
}

TEST(Marginals, OfVectorsMatchTheirDraws) {
  seed(0);
  const Tensor lower = at::tensor({1.0, 0.0, 0.5, 0.7}, at::kDouble).view({2, 2});
  for (const Distribution& d : std::vector<Distribution>{dist::Dirichlet(at::tensor({0.7, 2.0, 4.0}, at::kDouble)),
                                                         dist::MultivariateStudentT(3, 1, lower)}) {
    const Tensor share = (d.sample({100'000}) <= d.quantile(0.3)).to(at::kDouble).mean(0);
    EXPECT_TRUE(close(share, at::full_like(share, 0.3), 0.005)) << d;
  }
}

TEST(Mixture, ItsQuantileHasAGradient) {
  const auto quantile = [](const Tensors& p) {
    return dist::MixtureSameFamily(dist::Categorical(p[0]), dist::Normal(p[1], 1)).quantile(0.3);
  };
  expect_gradients_match(quantile, {at::tensor({0.2, -0.4}, at::kDouble), at::tensor({-1.0, 2.0}, at::kDouble)});
}

TEST(Transformed, RefusesMassesThatItCouldNotFindAgain) {
  EXPECT_TRUE(throws([] { dist::Transformed(dist::Empirical(at::rand({5})), bijectors::Exp()); },
                     {"Empirical", "point masses"}));
  const dist::Transformed halved(dist::Poisson(3), bijectors::Scale(0.5));
  EXPECT_TRUE(throws([&] { dist::Transformed(halved, bijectors::Exp()); }, {"point masses"}));
  EXPECT_TRUE(throws([&] { dist::Truncated(halved, 1, 2); }, {"Truncated", "before the bijector"}));
}

TEST(Transformed, GivesMassesNoJacobianAndRefusesAWrongOne) {
  const Tensor logits = at::tensor({0.2, -1.0, 0.5}, at::kDouble);
  const dist::Transformed doubled(dist::OneHotCategoricalStraightThrough(logits), bijectors::Scale(2));
  EXPECT_TRUE(close(doubled.log_prob(2 * at::eye(3, at::kDouble)), logits.log_softmax(0)));
  EXPECT_TRUE(
      throws([&] { dist::Transformed(dist::Dirichlet(logits.exp()), bijectors::Scale(2)); }, {"Scale", "simplex"}));
}

TEST(Mixture, RefusesToAddAMassToADensity) {
  EXPECT_TRUE(
      throws([] { dist::Mixture(at::full({2}, 0.5), {dist::Poisson(3), dist::Normal(0, 1)}); }, {"Poisson", "Normal"}));
}

TEST(Mixture, InBlocksEqualsTheWhole) {
  seed(0);
  const Tensor loc = at::randn({30'000, 50}, at::kDouble);
  const dist::Categorical weights(at::randn({50}, at::kDouble));
  const dist::MixtureSameFamily blocks(weights, dist::Normal(loc, 0.5));
  const dist::MixtureSameFamily whole(weights, dist::Normal(loc.clone().requires_grad_(), 0.5));
  EXPECT_TRUE(close(blocks.variance(), whole.variance()));
  EXPECT_TRUE(close(blocks.log_prob(1), whole.log_prob(1)));
  EXPECT_TRUE(close(blocks.cdf(1), whole.cdf(1)));
}

TEST(Transformed, KeepsItsDensityWhereTheBijectorSaturates) {
  const dist::Transformed squashed(dist::Normal(at::full({5}, 30.0F), 1), bijectors::Tanh());
  const auto [value, log_prob] = squashed.sample_and_log_prob();
  EXPECT_TRUE(close(value, at::ones({5})));
  EXPECT_TRUE(log_prob.isfinite().all().item<bool>());
}

TEST(Transformed, DrawsAfreshForEachMemberOfItsBijectorsBatch) {
  const dist::Transformed shifted(dist::Normal(0, 1), bijectors::Shift(at::zeros({2}, at::kDouble)));
  const Tensor x = shifted.sample({3});
  ASSERT_EQ(x.sizes(), at::IntArrayRef({3, 2}));
  EXPECT_FALSE(x.select(1, 0).equal(x.select(1, 1)));
}

TEST(Parameter, KeepsItsConstraintAndItsTensor) {
  Parameter scale("scale", bijectors::Softplus());
  const Tensor raw = scale.raw();
  EXPECT_TRUE(throws([&] { std::ignore = scale.value(); }, {"scale", "build"}));
  scale.initialize(at::tensor({1e-8, 500.0}, at::kDouble));
  EXPECT_TRUE(close(scale.value().log(), at::tensor({1e-8, 500.0}, at::kDouble).log()));
  scale.assign(2);
  EXPECT_TRUE(throws([&] { scale.assign(-1); }, {"scale", "is -1", "Softplus"}));
  EXPECT_TRUE(throws([&] { scale.assign(at::ones({3})); }, {"[3]", "[2]"}));
  EXPECT_TRUE(close(scale.value(), at::full({2}, 2)));
  EXPECT_TRUE(raw.is_same(scale.raw()));
  EXPECT_NEAR(scale.prior(dist::Normal(0, 1)).log_prior().item<double>(), -4 - math::kLogTwoPi, 1e-12);
}

}  // namespace
}  // namespace credence::test
