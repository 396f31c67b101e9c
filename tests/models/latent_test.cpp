#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;

/// y = w z + noise with z ~ N(0, 1), whose evidence is N(0, w^2 + noise). The encoder is far from the posterior.
struct LinearLatent {
  LinearLatent() {
    model->build(x, y);
    model->at<DenseImpl>(1).weight.assign(at::tensor({0.0, 2.0}, at::kDouble));
    encoder->weight.assign(0.0);
    encoder->bias.assign(at::tensor({0.3, 1.0}, at::kDouble));
  }
  Tensor y = at::linspace(-2, 2, 5, at::kDouble).unsqueeze(1);
  Tensor x = at::ones_like(y);
  Dense encoder{2};
  Sequential model{LatentVariable(LatentVariableOptions(1).encoder(encoder)), Dense(DenseOptions(1).bias(false)),
                   GaussianLikelihood(0.5)};
  double evidence = dist::Normal(0.0, std::sqrt(4.5)).log_prob(y).mean().item<double>();
};

TEST(ImportanceWeights, TheBoundRisesToTheEvidence) {
  const LinearLatent fixture;
  const auto bound = [&](int64_t repeats) {
    const auto options =
        LossOptions().samples(40000 / repeats).importance_samples(repeats).generator(make_generator(0));
    return -loss(fixture.model, {fixture.x, fixture.y}, options).total.item<double>();
  };
  EXPECT_LT(bound(1), bound(4) - 1);
  EXPECT_LT(bound(4), bound(20) - 0.1);
  EXPECT_LT(bound(20), fixture.evidence);
  EXPECT_NEAR(bound(2000), fixture.evidence, 0.015);
}

TEST(ImportanceWeights, WeightsAreSharedByTheDrawsOfARow) {
  // With nothing latent, sharing leaves the ELBO. Averaging over the weights inside the logarithm would pass it.
  const auto [x, y] = make_data(6);
  auto model = Sequential(DenseVariational(DenseVariationalOptions(2).initial_scale(1)), GaussianLikelihood(0.1));
  model->build(x, y);
  const Loss value = loss(model, {x, y}, LossOptions().samples(3).importance_samples(8));
  EXPECT_TRUE(close(value.total, value.nll + value.kl[0].value));
}

TEST(ImportanceWeights, TightenTheBoundOfADeepGp) {
  seed(0);
  const Tensor x = at::rand({200, 1}, at::kDouble);
  const Tensor y = x + at::randn_like(x).sign() + 0.1 * at::randn_like(x);
  const auto encoder = Sequential(Dense(10), torch::nn::Tanh(), Dense(2));
  const auto model = Sequential(LatentVariable(LatentVariableOptions(1).encoder(encoder)),
                                GP(GPOptions(2).inducing(12).mean(means::Identity())), GP(GPOptions(1).inducing(12)),
                                GaussianLikelihood());
  const History history =
      fit(model, x, y, FitOptions().epochs(800).batch_size(100).importance_samples(5).learning_rate(0.02));
  EXPECT_EQ(history.replayed_steps, history.steps) << history.eager_reason;
  EXPECT_LT(history.loss.back(), history.negative_elbo.back());
  EXPECT_GT(evaluate(model, x, y, PredictOptions().samples(300)).log_density, -0.8);  // a normal scores -1.42
}

TEST(ImportanceWeights, ADrawThatTheWeightDoesNotMatchIsRefused) {
  const auto [x, y] = make_data(6);
  auto model = Sequential(Dense(4), IndependentNormal(2), KLDivergence(), Mean(), GaussianLikelihood());
  EXPECT_TRUE(throws([&, x = x, y = y] { fit(model, x, y, FitOptions().importance_samples(2)); },
                     {"importance_samples is 2", "not sampled"}));
}

TEST(Encoder, LearnsTheExactPosteriorOfALinearModel) {
  seed(0);
  LinearLatent fixture;
  freeze(fixture.model);
  unfreeze(fixture.encoder);
  fit(fixture.model, fixture.x, fixture.y,
      FitOptions().epochs(3000).samples(32).learning_rate(0.03).callbacks({callbacks::cosine_decay()}));
  const Tensor y = at::tensor({0.7, -1.5}, at::kDouble);  // rows that it has not seen
  const Distribution q = fixture.model->at<LatentVariableImpl>(0).posterior(at::ones({2}), y);
  EXPECT_TRUE(close(q.mean().squeeze(1), y * (2 / 4.5), 0.01));
  EXPECT_TRUE(close(q.variance(), at::full({2, 1}, 0.5 / 4.5), 0.005));
  const Evaluation score = evaluate(fixture.model, fixture.x, fixture.y, PredictOptions().samples(4000));
  EXPECT_NEAR(score.elbo.value_or(0), fixture.evidence, 0.03);
  EXPECT_NEAR(score.log_density, fixture.evidence, 0.01);
}

TEST(Encoder, AWrongWidthIsRefused) {
  const auto [x, y] = make_data(6);
  auto model = Sequential(LatentVariable(LatentVariableOptions(2).encoder(Dense(3))), Dense(2), GaussianLikelihood());
  EXPECT_TRUE(throws([&, x = x, y = y] { model->build(x, y); }, {"encoder gives a tensor of shape [3]", "4 numbers"}));
}

TEST(BayesianGplvm, RecoversACurveAndSwitchesOffTheSpareDimension) {
  seed(0);
  const Tensor t = at::linspace(-1.5, 1.5, 120, at::kDouble);
  const Tensor clean = at::stack({t, t.square(), (2 * t).sin(), t.exp(), t.tanh(), (2 * t).cos()}, 1);
  const Tensor y = 100 + 10 * (clean + 0.03 * at::randn_like(clean));
  const Sequential model = bayesian_gplvm(3, GPOptions(6).inducing(20));
  fit(model, y, y, FitOptions().epochs(4000).learning_rate(0.02).callbacks({callbacks::cosine_decay()}));

  const Distribution q = model->at<LatentVariableImpl>(0).posterior();
  EXPECT_GT(at::corrcoef(at::stack({q.mean().select(1, 0), t}))[0][1].abs().item<double>(), 0.9);
  EXPECT_LT(q.stddev().mean(0).min().item<double>(), 0.1);
  EXPECT_GT(q.stddev().mean(0).max().item<double>(), 0.8);
  auto decoder = Sequential();
  for (size_t i = 1; i < model->size(); ++i) decoder->push_back(model->stages()[i]);
  EXPECT_LT(evaluate(decoder, q.mean(), y).rmse.value_or(1), 0.45);  // the noise is 0.3
}

}  // namespace
}  // namespace credence::test
