#include "support/models.h"

namespace credence::test {
namespace {

template <class Function>
Sequential fixed_model(Function function) {
  return Sequential(layers::DistributionLambda(pure(function)));
}

TEST(Evaluate, ScoresANormalAsTheFormulasDo) {
  const Tensor x = at::randn({40000, 1}, make_generator(0), at::kDouble);
  const Tensor y = x + at::randn({40000, 1}, make_generator(1), at::kDouble);
  const auto with_scale = [&](double scale) {
    return evaluate(fixed_model([scale](const Tensor& t) { return dist::Normal(t, scale); }), x, y);
  };
  const Evaluation right = with_scale(1);
  EXPECT_NEAR(right.log_density, dist::Normal(x, 1).log_prob(y).mean().item<double>(), 1e-10);
  EXPECT_NEAR(right.rmse.value_or(0), (y - x).square().mean().sqrt().item<double>(), 1e-10);
  EXPECT_LT(right.calibration_error.value_or(1), 0.005);
  EXPECT_FALSE(right.accuracy || right.elbo);

  const Tensor levels = at::arange(1, 20, at::kDouble) / 20;
  const Tensor covered = 2 * at::special_ndtr(0.5 * at::special_ndtri(0.5 + levels / 2)) - 1;
  EXPECT_NEAR(with_scale(0.5).calibration_error.value_or(0), (levels - covered).mean().item<double>(), 0.005);
}

TEST(Evaluate, ScoresClassesInEachCoding) {
  const Tensor p = at::tensor({0.9, 0.1, 0.9, 0.1, 0.3, 0.7, 0.45, 0.55}, at::kDouble).reshape({4, 2});
  const Tensor labels = at::tensor({0, 1, 1, 0}, at::kLong);
  const Tensor three = at::constant_pad_nd(p.log(), {0, 1}, -100);
  for (const Evaluation& score :
       {evaluate(fixed_model([](const Tensor& t) { return dist::Categorical(t); }), three, labels),
        evaluate(fixed_model([](const Tensor& t) { return dist::OneHotCategorical(t); }), three,
                 at::one_hot(labels, 3)),
        evaluate(fixed_model([](const Tensor& t) { return dist::Bernoulli(t); }), p.select(1, 1).logit(), labels)}) {
    EXPECT_NEAR(score.log_density, std::log(0.9 * 0.1 * 0.7 * 0.45) / 4, 1e-12);
    EXPECT_EQ(score.accuracy, 0.5);
    EXPECT_NEAR(score.calibration_error.value_or(0), (0.8 + 0.3 + 0.55) / 4, 1e-12);
  }
}

TEST(Evaluate, TrueCountsAreCalibrated) {
  const Tensor rate = at::rand({20000, 1}, make_generator(0), at::kDouble) * 2 + 0.1;
  const auto model = fixed_model([](const Tensor& t) { return dist::Poisson(t); });
  const Evaluation score = evaluate(model, rate, at::poisson(rate, make_generator(1)));
  EXPECT_LT(score.calibration_error.value_or(1), 0.01);
  EXPECT_FALSE(score.accuracy);
  EXPECT_GT(evaluate(model, rate, at::poisson(3 * rate, make_generator(1))).calibration_error.value_or(0), 0.1);
}

TEST(Evaluate, GivesTheFiguresThatSuitALikelihoodByQuadrature) {
  const auto score = [](auto function) {
    const Tensor x = at::linspace(0, 1, 6, at::kDouble);
    Sequential model(layers::GP(1), layers::QuadratureLikelihood(pure(function)));
    model->build(x, at::arange(6));
    return evaluate(model, x, at::arange(6));
  };
  const Evaluation counts = score([](const Tensor& f) { return dist::Binomial(5, f); });
  EXPECT_TRUE(counts.rmse && !counts.accuracy);
  EXPECT_FALSE(score([](const Tensor& f) { return dist::Cauchy(f, 1); }).rmse);
}

TEST(Evaluate, TheBoundIsTightEvenForAWideEncoder) {
  // z ~ N(0, 1) and y ~ N(z, 1), with q = N(0, 2^2), whose plain ELBO is 2.5 too low.
  const auto model = Sequential(
      layers::DistributionLambda(pure([](const Tensor& t) { return dist::Independent(dist::Normal(0 * t, 2), 1); })),
      layers::KLDivergence(), layers::DistributionLambda(pure([](const Tensor& z) { return dist::Normal(z, 1); })));
  const Tensor y = at::zeros({2000, 1}, at::kDouble);
  EXPECT_NEAR(evaluate(model, y, y, PredictOptions().seed(0)).elbo.value_or(0), -0.5 * std::log(4 * M_PI), 0.02);
  EXPECT_LT(evaluate(model, y, y, PredictOptions().seed(0).samples(1)).elbo.value_or(0), -3);
}

TEST(Evaluate, WeightsCountAsCopiesAndBatchesDoNotMatter) {
  const auto [x, y] = make_data(50);
  auto model = Sequential(layers::DenseVariational(2), layers::GaussianLikelihood());
  model->build(x, y);
  const Tensor weights = at::arange(50) % 3;
  const auto options = PredictOptions().seed(0).samples(9);
  const auto weighted = evaluate(model, Batches(Batch{x, y, {}, weights}), PredictOptions(options).batch_size(4));
  const auto copied = evaluate(model, x.repeat_interleave(weights, 0), y.repeat_interleave(weights, 0), options);
  ASSERT_EQ(weighted.figures().size(), 3);
  for (size_t i = 0; i < 3; ++i) EXPECT_NEAR(weighted.figures()[i].second, copied.figures()[i].second, 1e-10);
  EXPECT_NEAR(evaluate(model, x, y, options).log_density, predict(model, x, options).log_prob(y).mean().item<double>(),
              1e-10);
}

TEST(Evaluate, ScoresADensityModel) {
  const Tensor x = make_data(200).x;
  const auto model = Sequential(layers::GaussianMixture(2));
  const History history = fit(model, x, FitOptions().epochs(8).validation(x, {}));
  EXPECT_NEAR(-history.validation_loss.back(), predict(model, x).log_prob(x).mean().item<double>(), 1e-9);
}

}  // namespace
}  // namespace credence::test
