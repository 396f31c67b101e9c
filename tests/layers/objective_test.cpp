#include "support/gradients.h"
#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;

constexpr double kKLOfTwo = 1.636294;  // two of N(1, 0.5) against N(0, 1)

double kl_part(const Loss& value) { return (value.total - value.nll).item<double>(); }

TEST(Objective, DividesAGlobalKLByTheRowCountAtAnyBatchSize) {
  DenseVariational layer(1);  // one weight and one bias
  auto model = Sequential(layer, GaussianLikelihood());
  const Tensor x = at::linspace(0, 1, 100, at::kDouble).unsqueeze(1);
  model->build(x, x);
  layer->loc.assign(1);
  layer->scale.assign(0.5);
  for (const int64_t size : {1, 32, 100}) {
    EXPECT_NEAR(kl_part(loss(model, {x.slice(0, 0, size), x.slice(0, 0, size)})), kKLOfTwo / 100, 1e-8);
  }
  const Tensor half = x.slice(0, 0, 50);
  EXPECT_NEAR(fit(model, half, half, FitOptions().epochs(1)).kl.at("DenseVariational[0]").front(), kKLOfTwo / 50, 1e-7);
}

TEST(Objective, CountsAPerRowKLOnceHoweverNestedOrOftenCalled) {
  const auto posterior = DistributionLambda(
      [](const Tensor& x) { return dist::Independent(dist::Normal(at::ones_like(x.narrow(1, 0, 2)), 0.5), 1); });
  auto flat = Sequential(posterior, KLDivergence(), GaussianLikelihood());
  auto nested = Sequential(Sequential(Sequential(posterior), KLDivergence()), Sequential(GaussianLikelihood()));
  for (const int64_t rows : {5, 60}) {
    const auto [x, y] = make_data(rows);
    for (Sequential& model : std::vector{flat, nested}) {
      model->build(x, y);
      model->forward(x);
      EXPECT_NEAR(kl_part(loss(model, {x, y})), kKLOfTwo, 1e-6);
      EXPECT_NEAR(kl_part(loss(model, {x.slice(0, 0, 2), y.slice(0, 0, 2)}, LossOptions().samples(3))), kKLOfTwo, 1e-6);
    }
  }
}

TEST(Objective, CountsASharedLayerOnceAndDrawsItsWeightsOnce) {
  DenseVariational layer(DenseVariationalOptions(1).bias(false));
  auto model = Sequential(layer, layer, GaussianLikelihood(1e-12));
  const Tensor x = at::ones({10, 1}, at::kDouble);
  model->build(x, x);
  layer->loc.assign(1);
  layer->scale.assign(0.5);
  EXPECT_NEAR(loss(model, {x, x}).kl.at(0).value.item<double>(), kKLOfTwo / 2 / 10, 1e-7);
  EXPECT_EQ(loss(model, {x, x}).kl.size(), 1);
  EXPECT_NEAR(predict(model, x, PredictOptions().samples(4000)).mean()[0].item<double>(), 1.25, 0.005);  // E w^2
}

TEST(Objective, LatentsFollowTheirRows) {
  LatentVariable latent(1);
  Tensor seen;
  auto model = Sequential(latent, DistributionLambda([&](const Tensor& t) {
                            seen = t.select(1, -1).detach();
                            return dist::Normal(t.narrow(1, -1, 1), 1);
                          }));
  const Tensor x = at::zeros({6, 1}, at::kDouble);
  model->build(x, x);
  latent->loc.assign(at::arange(6.0).unsqueeze(1));
  latent->scale.assign(1e-9);
  const Batch batch{x.slice(0, 0, 2), x.slice(0, 0, 2), at::tensor({4, 1}, at::kLong)};
  const Tensor gradient = gradients(loss(model, batch).total, {latent->loc.raw()}).front();
  EXPECT_TRUE(close(seen, at::tensor({4.0, 1.0}), 1e-7));
  EXPECT_TRUE(close(gradient.flatten(), at::tensor({0.0, 1.0, 0.0, 0.0, 4.0, 0.0}), 1e-7));

  EXPECT_TRUE(throws([&] { loss(model, {x, x}); }, {"LatentVariable[0]", "no rows"}));
  EXPECT_TRUE(throws([&] { loss(model, {batch.x, batch.y, batch.rows + 2}); },
                     {"LatentVariable[0]", "rows[0] is 6", "6 rows"}));
  EXPECT_NEAR(predict(model, x, PredictOptions().samples(2000)).variance()[5].item<double>(), 2, 0.02);  // the prior
  model->eval();
  EXPECT_TRUE(loss(model, {x, x}).kl.empty());
}

TEST(Objective, LatentsSurviveShuffledMinibatches) {
  // y = w + noise, so row i has the exact posterior N(y_i / 2, sqrt(1 / 2)).
  seed(0);
  const LatentVariable latent(1);
  const auto model =
      Sequential(latent, DistributionLambda(pure([](const Tensor& t) { return dist::Normal(t.narrow(1, -1, 1), 1); })));
  const Tensor y = at::linspace(-3, 3, 23, at::kDouble).unsqueeze(1);
  fit(model, at::zeros_like(y), y, FitOptions().epochs(3000).batch_size(5).samples(50).learning_rate(1e-3));
  EXPECT_TRUE(close(latent->posterior().mean(), y / 2, 0.03));
  EXPECT_TRUE(close(latent->posterior().stddev(), at::full_like(y, std::sqrt(0.5)), 0.03));
}

TEST(Objective, AVariationalLayerFindsTheConjugatePosterior) {
  seed(0);
  const Tensor x = at::linspace(-1, 1, 20, at::kDouble).unsqueeze(1);  // centred, so weight and bias are independent
  const Tensor y = 2 * x + 1;
  const DenseVariational layer(1);
  const auto model = Sequential(layer, GaussianLikelihood(GaussianLikelihoodOptions(1).trainable(false)));
  fit(model, x, y, FitOptions().epochs(6000).samples(100).learning_rate(2e-3));
  const Tensor design = at::cat({x, at::ones_like(x)}, 1);
  const Tensor precision = design.square().sum(0).unsqueeze(1) + 1;
  EXPECT_TRUE(close(layer->posterior().mean(), design.t().mm(y) / precision, 0.01));
  EXPECT_TRUE(close(layer->posterior().stddev(), precision.rsqrt(), 0.01));
}

TEST(Objective, TargetsNeverBroadcast) {
  const Tensor x = at::tensor({1.0, 2.0, 3.0}, at::kDouble).unsqueeze(1);
  const auto model = Sequential(DistributionLambda([](const Tensor& t) { return dist::Normal(t, 1); }));
  EXPECT_NEAR(loss(model, {x, x.flatten()}).total.item<double>(), math::kLogTwoPi / 2, 1e-12);
  EXPECT_TRUE(throws([&] { loss(model, {x, at::zeros({3, 2})}); }, {"[3, 2]", "[3, 1]"}));
  EXPECT_TRUE(throws([&] { loss(model, {x}); }, {"y is missing"}));
}

TEST(Objective, WeightsCountRowsAndPriorsAreGlobal) {
  const auto [x, y] = make_data(2);
  GaussianLikelihood likelihood(0.5);
  auto model = Sequential(Dense(2), likelihood);
  model->build(x, y);
  const Tensor first = loss(model, {x.slice(0, 0, 1), y.slice(0, 0, 1)}).total;
  EXPECT_TRUE(close(loss(model, {.x = x, .y = y, .weights = at::tensor({2.0, 0.0})}).total, first));
  likelihood->variance.prior(dist::Normal(0, 1));
  const Loss with_prior = loss(model, {x, y}, LossOptions().kl_weight(0));
  EXPECT_EQ(with_prior.priors.at(0).name, "1.variance");
  EXPECT_NEAR(kl_part(with_prior), (0.125 + (math::kLogTwoPi / 2)) / 2, 1e-12);
}

TEST(Objective, RefusesToTrainThroughADrawWithoutGradient) {
  const auto [x, y] = make_data(5);
  const Dense first(2);
  const auto model = Sequential(first, IndependentBernoulli(2), Dense(2), GaussianLikelihood());
  EXPECT_TRUE(throws([&] { fit(model, x, y); }, {"IndependentBernoulli[1]", "no gradient"}));
  freeze(first);
  EXPECT_EQ(fit(model, x, y, FitOptions().epochs(3)).steps, 3);
}

TEST(Objective, HeadsStayFiniteOnExtremeOutputsInFloat32) {
  const std::vector<std::pair<Sequential, int64_t>> heads = {{Sequential(IndependentNormal(2)), 4},
                                                             {Sequential(IndependentBernoulli(2)), 2},
                                                             {Sequential(IndependentNormal(2), KLDivergence()), 4}};
  for (const auto& [model, width] : heads) {
    const Tensor raw = at::tensor({100.0F, -100.0F}).unsqueeze(1).repeat({1, width}).requires_grad_();
    const Tensor total = loss(model, {raw, at::eye(2)}).total;
    EXPECT_TRUE(total.isfinite().item<bool>());
    EXPECT_TRUE(gradients(total, {raw}).front().isfinite().all().item<bool>());
  }
}

TEST(Objective, GreyPixelsAreProbabilitiesAndOthersAreRefused) {
  const auto model = Sequential(IndependentBernoulli(1));
  const Tensor logit = at::full({1, 1}, std::log(3.0), at::kDouble);
  EXPECT_NEAR(loss(model, {logit, at::full({1, 1}, 0.5)}).total.item<double>(), -0.5 * std::log(0.75 * 0.25), 1e-12);
  EXPECT_TRUE(throws([&] { loss(model, {logit, at::full({1, 1}, 255.0)}); }, {"y[0, 0] is 255", "[0, 1]"}));
}

TEST(GaussianMixture, RecoversCorrelatedClusters) {
  seed(0);
  const dist::MixtureSameFamily truth(dist::Categorical::from_probs(at::tensor({0.3, 0.7})),
                                      dist::MultivariateNormalTriL(at::tensor({-3.0, 0.0, 3.0, 1.0}).view({2, 2}),
                                                                   at::tensor({1.0, 0.0, 0.9, 0.3}).view({2, 2})));
  const Tensor held_out = truth.sample({20'000});
  const auto model = Sequential(GaussianMixture(GaussianMixtureOptions(2).covariance(Covariance::kFull)));
  fit(model, truth.sample({4000}));
  EXPECT_LT((truth.log_prob(held_out) - predict(model, held_out).log_prob(held_out)).mean().item<double>(), 0.02);
}

TEST(GaussianMixture, DoesNotCollapseOnRepeatedPoints) {
  const Tensor points = at::tensor({0.0F, 1.0F}).repeat({20});
  const auto model = Sequential(GaussianMixture(5));
  const History history = fit(model, points, FitOptions().epochs(3000).learning_rate(0.05));
  EXPECT_GT(history.loss.back(), std::log(0.5e-4));
}

}  // namespace
}  // namespace credence::test
