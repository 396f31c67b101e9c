#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;

TEST(Uncertainty, AGpSplitsIntoItsMarginalAndTheNoise) {
  const auto [x, unit_y] = make_data(30);
  const Tensor y = 1000 + 50 * unit_y;
  GP gp(GPOptions(2).inducing(10));
  const GaussianLikelihood likelihood;
  const auto model = Sequential(gp, likelihood, Destandardize());
  fit(model, x, y, FitOptions().epochs(50));

  const Tensor spread = y.std(0, /*unbiased=*/false);
  const Moments moments = predict.moments(model, x);
  EXPECT_TRUE(close(moments.mean, gp(x).mean() * spread + y.mean(0)));
  EXPECT_TRUE(close(moments.epistemic, gp(x).variance() * spread.square()));
  EXPECT_TRUE(close(moments.aleatoric, (likelihood->variance.value() * spread.square()).expand({30, 2})));
  const Distribution f = predict.function(model, x, PredictOptions().batch_size(4));
  EXPECT_TRUE(close(f.mean(), moments.mean));
  EXPECT_TRUE(close(f.variance(), moments.epistemic));
  EXPECT_TRUE(close(f.quantile(0.975), moments.mean + 1.959963984540054 * moments.epistemic.sqrt()));
}

TEST(Uncertainty, WeightsAreEpistemicAndLatentVariablesAleatoric) {
  // y = a x + b w + noise, with a ~ N(1, 0.5^2), b ~ N(2, 0.5^2), w ~ N(0, 1) and a noise variance of 0.1.
  const Tensor x = at::tensor({0.0, 1.0, 3.0}, at::kDouble).unsqueeze(1);
  const DenseVariational dense(DenseVariationalOptions(1).bias(false).initial_scale(0.5));
  auto model = Sequential(LatentVariable(1), dense, GaussianLikelihood(0.1));
  model->build(x, x);
  model->at<DenseVariationalImpl>(1).loc.assign(at::tensor({1.0, 2.0}, at::kDouble).unsqueeze(1));
  const auto options = PredictOptions().samples(40000).seed(0);
  const Moments moments = predict.moments(model, x, options);
  EXPECT_TRUE(close(moments.epistemic, 0.25 * (x.square() + 1), 0.03));
  EXPECT_TRUE(close(moments.aleatoric, at::full_like(x, 4.1), 0.03));
  EXPECT_TRUE(close(moments.variance, predict(model, x, options).variance()));
}

TEST(Uncertainty, ANetworkHasOnlyNoise) {
  const auto [x, y] = make_data(100);
  auto model = Sequential(Dense(4), IndependentNormal(2), Dense(4), IndependentNormal(2));
  model->build(x, y);
  const auto options = PredictOptions().seed(0).batch_size(8);
  const Moments moments = predict.moments(model, x, options);
  EXPECT_TRUE(close(moments.epistemic, at::zeros_like(y)));
  EXPECT_TRUE(close(moments.aleatoric, predict(model, x, options).variance()));
  EXPECT_TRUE(close(predict.function(model, x, options).mean(), moments.mean));
}

TEST(FunctionSamples, AreTheSameInEveryCallAndHaveThePosteriorsMoments) {
  const auto [x, y] = make_data(30);
  for (const Sequential& model : {Sequential(DenseVariational(5), torch::nn::Tanh(), Dense(2), GaussianLikelihood()),
                                  Sequential(GP(GPOptions(2).inducing(8)), GaussianLikelihood(), Destandardize()),
                                  Sequential(GP(GPOptions(3).inducing(8).mean(means::Identity())),
                                             GP(GPOptions(2).inducing(8)), GaussianLikelihood())}) {
    seed(0);
    fit(model, x, y, FitOptions().epochs(100));
    const FunctionSamples few = sample_functions(model, x, 4);
    const Tensor values = few(x);
    ASSERT_EQ(values.sizes(), at::IntArrayRef({4, 30, 2}));
    EXPECT_TRUE(close(few(x.slice(0, 5, 7).flip(0)), values.slice(1, 5, 7).flip(1), 1e-8));

    const Tensor point = x.slice(0, 0, 1).clone().requires_grad_();
    const Tensor slope = torch::autograd::grad({few(point).sum()}, {point})[0].sum();
    EXPECT_TRUE(close(slope, (few(point.detach() + 1e-5) - few(point.detach() - 1e-5)).sum() / 2e-5, 1e-5));

    const Tensor many = sample_functions(model, x, 600)(x.slice(0, 0, 3));
    const Distribution f = predict.function(model, x.slice(0, 0, 3), PredictOptions().samples(2000));
    EXPECT_LT(((many.mean(0) - f.mean()) / f.stddev()).abs().max().item<double>(), 4 / std::sqrt(600));
    EXPECT_TRUE(close(many.std(0) / f.stddev(), at::ones({3, 2}), 0.08));
  }
}

TEST(Standardize, UsesEveryRowAndLeavesConstantColumnsAtZero) {
  Tensor x = 1e9 + 5 * at::randn({5000, 3}, make_generator(0), at::kDouble);
  x.select(1, 2).fill_(0.1);
  Standardize layer;
  Sequential(layer, Dense(1), GaussianLikelihood())->build(x, x.select(1, 0));
  EXPECT_TRUE(close(layer(x).mean(0), at::zeros({3}), 1e-7));
  EXPECT_TRUE(close(layer(x).std(0, false), at::tensor({1.0, 1.0, 0.0})));
  EXPECT_TRUE(throws([&] { layer(at::zeros({4, 1})); }, {"[4, 1]", "size 3"}));

  const Tensor images = at::randint(256, {10, 2, 4, 4}, at::kByte);
  Standardize by_channel(StandardizeOptions().dim(1));
  EXPECT_TRUE(close(by_channel(images).square().mean(at::IntArrayRef{0, 2, 3}), at::ones({2}), 1e-5));
}

TEST(Standardize, AChangeOfUnitsChangesOnlyTheUnits) {
  const auto [x, y] = make_data(60);
  const auto train = [&, x = x, y = y](double shift, double scale) {
    seed(0);
    const auto model = Sequential(Standardize(), GP(GPOptions(2).inducing(8)), GaussianLikelihood(), Destandardize());
    const History history = fit(model, x * scale + shift, y * scale + shift, FitOptions().epochs(30));
    const Distribution p = predict(model, x * scale + shift);
    return std::pair((p.quantile(0.9) - shift) / scale, history.loss.back() - (2 * std::log(scale)));
  };
  const auto [quantile, loss] = train(0, 1);
  const auto [other_quantile, other_loss] = train(-3e6, 1e4);
  EXPECT_TRUE(close(other_quantile, quantile, 1e-6));
  EXPECT_NEAR(other_loss, loss, 1e-6);
}

TEST(Standardize, DestandardizeRefusesWhatHasNoUnits) {
  const auto [x, y] = make_data(10);
  const auto refuses = [&, x = x, y = y](const Sequential& model, std::initializer_list<std::string> parts) {
    return throws([&] { fit(model, x, (y > 0).to(at::kDouble)); }, parts);
  };
  EXPECT_TRUE(refuses(Sequential(Dense(2), IndependentBernoulli(2), Destandardize()), {"Destandardize[2]", "real"}));
  EXPECT_TRUE(refuses(Sequential(Dense(2), Destandardize(), GaussianLikelihood()), {"after the likelihood"}));
}

}  // namespace
}  // namespace credence::test
