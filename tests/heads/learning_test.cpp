#include <credence/credence.h>

#include "support/expect.h"

namespace credence::test {
namespace {

using namespace layers;

/// A quarter of the points lie round -2 and the rest round 2, with standard deviation 0.5.
Tensor two_clusters() {
  const Tensor centres = at::where(at::arange(400) % 4 == 0, -2.0, 2.0).to(at::kDouble);
  return (centres + 0.5 * at::randn({400}, make_generator(0), at::kDouble)).unsqueeze(1);
}

/// How much less likely the points are under `density` than under the truth, for each point.
double shortfall(const Distribution& density, const Tensor& points) {
  const dist::Mixture truth(at::tensor({0.25, 0.75}, at::kDouble), {dist::Normal(-2, 0.5), dist::Normal(2, 0.5)});
  return (truth.log_prob(points).mean() - density.log_prob(points).mean()).item<double>();
}

TEST(Variable, WithAMixtureHeadItLearnsADensity) {
  const Tensor points = two_clusters();
  for (uint64_t each = 0; each < 10; ++each) {
    seed(each);
    const auto model = Sequential(Variable(MixtureNormalImpl::params_size(3)), MixtureNormal(3));
    const History history = fit(model, points, FitOptions().learning_rate(0.02));
    EXPECT_EQ(history.replayed_steps, history.steps) << history.eager_reason;
    EXPECT_LT(shortfall(predict(model, points), points), 0.01) << "seed " << each;
  }
}

TEST(Variable, StartsWhereItIsToldAndGivesRowsIfAsked) {
  Variable given(VariableOptions(Shape{2, 3}).start(at::arange(3)).for_each_row(true));
  const Tensor rows = given(at::full({4, 5}, NAN));
  EXPECT_TRUE(close(rows, at::arange(3).expand({4, 2, 3})));
  EXPECT_EQ(given->parameters().front().sizes(), at::IntArrayRef({2, 3}));

  const Tensor x = at::ones({4, 1});
  EXPECT_TRUE(
      throws([&] { Sequential(Variable(2), IndependentNormal(1), Dense(2), IndependentNormal(1))->build(x, x); },
             {"Dense[2]", "for_each_row"}));
}

TEST(TrainedPrior, AMixtureLearnsTheCodes) {
  // The posteriors are fixed and narrow, so the best prior is the density of their means.
  const Tensor points = two_clusters();
  const auto code = DistributionLambda(pure([](const Tensor& t) { return dist::Normal(t, 0.01); }));
  seed(0);
  for (const auto& prior : {Sequential(GaussianMixture(2)), Sequential(Variable(9), MixtureNormal(3, 1)),
                            Sequential(Variable(9), MixtureNormal(3))}) {
    auto model = Sequential(code, KLDivergence(prior), code);
    model->build(points, points);
    const at::Generator generator = make_generator(0);
    for (const Tensor& parameter : prior->parameters())  // k-means alone would pass
      parameter.detach().add_(0.5 * at::randn(parameter.sizes(), generator, at::kDouble));
    EXPECT_GT(shortfall(predict(prior, points), points), 0.1);
    const History history = fit(model, points, points, FitOptions().learning_rate(0.02));
    EXPECT_EQ(history.replayed_steps, history.steps) << history.eager_reason;
    EXPECT_LT(shortfall(predict(prior, points), points), 0.01) << prior;
  }
}

TEST(TrainedPrior, UsesTheFormulaWhereThereIsOne) {
  const Tensor x = at::ones({3, 2}, at::kDouble);
  const auto code = DistributionLambda([](const Tensor& t) { return dist::Normal(t, 0.5); });
  const auto unit = DistributionLambda([](const Tensor& t) { return dist::Normal(t, 1); });
  auto model = Sequential(code, KLDivergence(Sequential(Variable(VariableOptions(2).start_stddev(0)), unit)), code);
  model->build(x, x);
  EXPECT_NEAR(loss(model, {x, x}).kl.front().value.item<double>(), 1.636294, 1e-6);
  EXPECT_TRUE(throws([&] { Sequential(code, KLDivergence(Variable(2)), code)->build(x, x); }, {"gives a tensor"}));
  EXPECT_TRUE(throws([&] { Sequential(code, KLDivergence(unit), code)->build(x, x); }, {"density model"}));
}

TEST(MixtureHead, LearnsBothBranchesOfAnInverse) {
  seed(0);
  const Tensor x = at::rand({400, 1}) + 1;
  const Tensor y = x * (2 * at::randint(2, {400, 1}) - 1) + 0.1 * at::randn({400, 1});
  const auto model = Sequential(Dense(8), torch::nn::Tanh(), Dense(12), MixtureNormal(4));
  fit(model, x, y);
  const Distribution p = predict(model, at::full({1, 1}, 1.5));
  EXPECT_NEAR(p.quantile(0.25).item<double>(), -1.5, 0.1);
  EXPECT_NEAR(p.quantile(0.75).item<double>(), 1.5, 0.1);
}

/// Predicts with a head whose input is noisy.
Distribution after_noise(const Stage& head) {
  const int64_t size = head.module()->as<DistributionLayer>()->params_size();
  const auto noise = DistributionLambda([](const Tensor& t) { return dist::Normal(t, 0.5); });
  return predict(Sequential(noise, head), at::randn({3, size}, make_generator(0), at::kDouble),
                 PredictOptions().samples(10).seed(0));
}

TEST(StochasticModel, QuantilesInvertTheCdfAndAgreeWithDraws) {
  for (const Stage& head : std::vector<Stage>{MixtureNormal(2), MixtureLogistic(2, 2), IndependentPoisson(2),
                                              MixtureSameFamily(2, IndependentPoisson(1)), Categorical(4)}) {
    SCOPED_TRACE(type_name(*head.module()));
    const Distribution p = after_noise(head);
    const Tensor q = p.quantile(0.7);
    const Tensor below = (p.sample({4000}, make_generator(0)) <= q).to(at::kDouble).mean(0);
    EXPECT_TRUE(close(below, p.cdf(q), 0.02));
    if (p.support().is_integer) {
      EXPECT_TRUE(q.equal(q.round()) && (p.cdf(q) >= 0.7).logical_and(p.cdf(q - 1) < 0.7).all().item<bool>());
    } else {
      EXPECT_TRUE(close(p.cdf(q), at::full_like(q, 0.7)));
    }
  }
}

TEST(StochasticModel, AClassifierHasProbabilitiesAndAMode) {
  const Distribution labels = after_noise(Categorical(4));
  const Tensor probs = labels.log_prob(at::arange(4).unsqueeze(1)).exp().t();
  EXPECT_TRUE(close(dist::class_probs(labels), probs));
  EXPECT_TRUE(labels.mode().equal(probs.argmax(1)));

  const Distribution vectors = after_noise(CategoricalMixtureOfOneHotCategorical(4, 2));
  EXPECT_TRUE(close(dist::class_probs(vectors), vectors.mean()));
  EXPECT_TRUE(close(vectors.mode(), at::one_hot(vectors.mean().argmax(1), 4)));
  EXPECT_TRUE(throws([] { return after_noise(MixtureNormal(2)).mode(); }, {"has no mode"}));
}

}  // namespace
}  // namespace credence::test
