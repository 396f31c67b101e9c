#include "support/gradients.h"
#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;
namespace nn = torch::nn;

constexpr int64_t kTrials = 1500;

/// [kTrials, 1 + parameters]: the expected log likelihood's estimate, then its gradient.
Tensor estimator_trials(const Sequential& model, const Data& data) {
  auto trial = compile([&](const Tensor& x, const Tensor& y) {
    const Tensor nll = loss(model, {x, y}).nll;
    Tensors parts = gradients(nll, model->parameters());
    for (Tensor& part : parts) part = part.flatten();
    parts.insert(parts.begin(), nll.detach().reshape({1}));
    return at::cat(parts);
  });
  Tensors all;
  for (int64_t i = 0; i < kTrials; ++i) all.push_back(trial(data.x, data.y));
  return at::stack(all);
}

/// Each estimator agrees with one plain draw, within five standard errors, and has under half of its variance.
void expect_same_mean_and_less_variance(const std::function<Sequential(Estimator)>& make,
                                        const std::vector<Estimator>& estimators) {
  const Data data = make_data(32);
  const auto trials = [&](Estimator estimator) {
    seed(0);
    const Sequential model = make(estimator);
    model.ptr()->build(data.x, data.y);
    for (const auto& entry : distinct_parameters(*model)) {
      if (entry.key().ends_with("lower")) entry.value().data().normal_();
    }
    return estimator_trials(model, data);
  };
  const Tensor plain = trials(Estimator::kReparameterization);
  for (const Estimator estimator : estimators) {
    const Tensor own = trials(estimator);
    const Tensor error = ((plain.var(0) + own.var(0)) / kTrials).sqrt() + 1e-12;
    EXPECT_LT(((own.mean(0) - plain.mean(0)) / error).abs().max().item<double>(), 5) << static_cast<int>(estimator);
    EXPECT_LT((own.var(0).sum() / plain.var(0).sum()).item<double>(), 0.5) << static_cast<int>(estimator);
  }
}

DenseVariationalOptions noisy_dense(int64_t units, Estimator estimator) {
  return DenseVariationalOptions(units).initial_scale(0.4).estimator(estimator);
}

TEST(Estimators, AgreeInADenseNetwork) {
  expect_same_mean_and_less_variance(
      [](Estimator e) {
        return Sequential(DenseVariational(noisy_dense(8, e)), nn::Tanh(), DenseVariational(noisy_dense(2, e)),
                          GaussianLikelihood(1.0));
      },
      {Estimator::kLocalReparameterization, Estimator::kFlipout, Estimator::kAuto});
}

TEST(Estimators, AgreeForALayerThatRunsThreeTimes) {
  expect_same_mean_and_less_variance(
      [](Estimator e) {
        const DenseVariational shared(noisy_dense(3, e));
        return Sequential(shared, nn::Tanh(), shared, nn::Tanh(), shared, Dense(2), GaussianLikelihood(1.0));
      },
      {Estimator::kLocalReparameterization, Estimator::kFlipout});
}

TEST(Estimators, AgreeForAFullCovariance) {
  expect_same_mean_and_less_variance(
      [](Estimator e) {
        return Sequential(DenseVariational(noisy_dense(1, e).posterior(WeightPosterior::kFullCovariance)), Dense(2),
                          GaussianLikelihood(1.0));
      },
      {Estimator::kLocalReparameterization});
}

TEST(Estimators, AgreeInAConvolution) {
  expect_same_mean_and_less_variance(
      [](Estimator e) {
        return Sequential(nn::Unflatten(1, Shape{1, 3}),
                          ConvVariational(ConvVariationalOptions(6, 2).initial_scale(0.6).estimator(e)), nn::Tanh(),
                          nn::Flatten(), Dense(2), GaussianLikelihood(1.0));
      },
      {Estimator::kFlipout});
}

TEST(Estimators, GiveEachRowOneSetOfWeightsForAllItsUses) {
  const Tensor x = make_data(6).x;
  for (const auto& options : {noisy_dense(2, Estimator::kAuto), noisy_dense(2, Estimator::kFlipout),
                              noisy_dense(1, Estimator::kAuto).posterior(WeightPosterior::kFullCovariance)}) {
    DenseVariational layer(options);
    Pass pass(Pass::Purpose::kLoss);
    pass.copies = 2;
    const Tensor first = layer(x);
    const Tensor bias = layer(at::zeros_like(x));
    const Tensor weights = layer(at::eye(3, x.options()).expand({6, 3, 3})) - bias.unsqueeze(1);
    EXPECT_TRUE(close(x.unsqueeze(1).bmm(weights).squeeze(1) + bias, first));
    EXPECT_FALSE(close(weights[0], weights[1]));
    EXPECT_TRUE(throws([&] { layer(x.slice(0, 0, 2)); }, {"[6, 3] and [2, 3]", "kReparameterization"}));
  }
}

TEST(Estimators, ShareOneDrawWhereRowsAreNotIndependent) {
  const Tensor x = at::ones({6, 3});
  const auto is_shared = [](const Tensor& y) { return y.eq(y.flatten()[0]).all().item<bool>(); };
  for (const Estimator estimator : {Estimator::kAuto, Estimator::kFlipout}) {
    DenseVariational layer(noisy_dense(1, estimator));
    const auto output = [&](Pass::Purpose purpose, int64_t repeats, const Tensor& rows) {
      Pass pass(purpose);
      pass.repeats = repeats;
      pass.rows = rows;
      return layer(x);
    };
    EXPECT_FALSE(is_shared(output(Pass::Purpose::kLoss, 1, at::arange(6))));
    EXPECT_TRUE(is_shared(output(Pass::Purpose::kLoss, 1, at::arange(2))));  // three positions folded into each row
    EXPECT_TRUE(is_shared(output(Pass::Purpose::kLoss, 2, {})));
    EXPECT_TRUE(is_shared(output(Pass::Purpose::kPredict, 1, {})));
  }
  const Pass pass(Pass::Purpose::kLoss);
  EXPECT_TRUE(is_shared(DenseVariational(1)(x.view({2, 3, 3}))));
  EXPECT_TRUE(throws([&] { DenseLocalReparameterization(1)(x.view({2, 3, 3})); }, {"[2, 3, 3]", "[rows, inputs]"}));
}

TEST(Estimators, HaveFiniteGradientsAtARowOfZeros) {
  const DenseVariational layer(DenseVariationalOptions(2).bias(false));
  auto model = Sequential(Dense(DenseOptions(2).bias(false)), layer, layer, GaussianLikelihood(1.0));
  const Tensor x = at::zeros({4, 2});
  model->build(x, x + 1);
  for (const Tensor& gradient : gradients(loss(model, {x, x + 1}).total, model->parameters()))
    EXPECT_TRUE(gradient.isfinite().all().item<bool>());
}

}  // namespace
}  // namespace credence::test
