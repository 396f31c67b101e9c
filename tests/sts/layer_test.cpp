// A Sum as a model's last layer: fit, predict, save and export.
#include <torch/csrc/jit/serialization/import.h>
#include <unistd.h>

#include <filesystem>

#include "series.h"

namespace credence::test {
namespace {

using namespace sts;

class SeriesFiles : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  const std::filesystem::path path_ = std::filesystem::temp_directory_path() / fmt::format("credence_sts_{}", getpid());
};

/// A level, and an effect of x that no line fits, with some values missing.
std::pair<Tensor, Tensor> curved_series(int64_t steps) {
  const Tensor x = noise({steps, 1});
  const Tensor y = 0.1 * noise({steps}).cumsum(0) + 2 * (2 * x.squeeze(1)).sin() + 0.1 * noise({steps});
  return {x, y.index_fill(0, at::arange(7, steps, 25), dist::kNaN)};
}

TEST(SeriesLayer, FitNeitherShufflesNorSplits) {
  Sum sum(LocalLevel{});
  const History history =
      fit(Sequential(sum), at::arange(100), nile(), FitOptions().batch_size(16).learning_rate(0.03).epochs(700));
  EXPECT_EQ(history.steps, 700);
  EXPECT_EQ(history.eager_reason, "");
  EXPECT_NEAR(history.loss.back(), 6.325456, 1e-5);
  EXPECT_NEAR(sum->values()["level.level_scale"].square().item<double>(), 1469.1, 5);

  seed(0);
  const auto [x, y] = curved_series(3000);  // more than a build usually reads
  Sum longer(LocalLevel{}, Regression{});
  fit(longer, x, y, FitOptions().epochs(2));
  EXPECT_TRUE(close(longer->series(), y));
}

TEST(SeriesLayer, ANetworkLearnsItsRegressors) {
  seed(0);
  const auto [all_x, all_y] = curved_series(330);
  const Tensor x = all_x.slice(0, 0, 300);
  const Tensor ahead = all_x.slice(0, 300);
  Sequential network(layers::Dense(16), torch::nn::Tanh(), layers::Dense(2));
  Sum sum(LocalLevel{}, Regression{});
  Sequential model(network, sum);
  const Tensor y = all_y.slice(0, 0, 300);
  fit(model, x, y, FitOptions().epochs(2000).learning_rate(0.02));
  // A fresh Adam's first steps have the full rate, and would throw the model off its optimum.
  const History history =
      fit(model, x, y, FitOptions().epochs(10).learning_rate(1e-5).validation(ahead, all_y.slice(0, 300)));
  EXPECT_LT(sum->values()["observation_scale"].item<double>(), 0.15);
  EXPECT_TRUE(close(sum->regressors(), network->forward(x).mean()));

  const Distribution forecast = sum->forecast(network->forward(ahead).mean());
  const Distribution predicted = predict(model, ahead, PredictOptions().batch_size(4));
  EXPECT_TRUE(close(predicted.mean(), forecast.mean()));
  EXPECT_TRUE(close(predicted.variance(), forecast.variance()));
  EXPECT_TRUE(close(predict.moments(model, ahead).variance, forecast.variance()));
  EXPECT_TRUE(
      close(predict.function(model, ahead).variance() + sum->observation_scale.value().square(), forecast.variance()));
  const Tensor errors = all_y.slice(0, 300) - forecast.mean();
  EXPECT_LT((errors / forecast.stddev()).nan_to_num().abs().max().item<double>(), 3.5);
  const Evaluation scores = evaluate(model, ahead, all_y.slice(0, 300), PredictOptions().batch_size(4));
  EXPECT_NEAR(scores.rmse.value(), errors.square().nanmean().sqrt().item<double>(), 1e-10);
  EXPECT_NEAR(history.validation.back().rmse.value(), scores.rmse.value(), 1e-10);

  // After a step of one's own, prediction reads the past through the new weights.
  network->parameters().front().data().mul_(1.1);
  const Tensor changed = predict(model, ahead).mean();
  sum->observe(sum->series(), network->forward(x).mean());
  EXPECT_TRUE(close(changed, sum->forecast(network->forward(ahead).mean()).mean()));
}

TEST(SeriesLayer, EachDrawOfANetworkFiltersItsOwnPast) {
  seed(0);
  // With one regressor that is the same at every step, any weight is absorbed by the level.
  Sum sum(LocalLevel{}, Regression{});
  Sequential model(layers::DenseVariational(1), sum);
  fit(model, at::ones({100, 1}, at::kDouble), nile(), FitOptions().epochs(3).samples(2));
  sum->assign({{"regression.weights", 1e4}});
  Sum plain(LocalLevel{});
  plain->observe(nile()).assign({{"observation_scale", sum->values()["observation_scale"]},
                                 {"level.level_scale", sum->values()["level.level_scale"]}});
  const Distribution predicted = predict(model, at::ones({5, 1}, at::kDouble), PredictOptions().samples(7));
  EXPECT_TRUE(close(predicted.mean(), plain->forecast(5).mean(), 1e-8));
  EXPECT_TRUE(close(predicted.variance(), plain->forecast(5).variance(), 1e-8));
}

TEST(SeriesLayer, WhatWouldCutTheSeriesIsRefused) {
  const Tensor x = waves(100);
  const Tensor y = nile();
  Sequential model(layers::Dense(2), Sum(LocalLevel{}, Regression{}));
  EXPECT_TRUE(throws([&] { fit(model, x, y, FitOptions().validation_split(0.2)); }, {"would cut the time series"}));
  EXPECT_TRUE(throws([&] { fit(model, x, y, FitOptions().weights(y)); }, {"no weights"}));
  EXPECT_TRUE(throws([&] { fit(model, x, y, FitOptions().importance_samples(2)); }, {"importance_samples is 2"}));
  EXPECT_TRUE(throws([&] { fit(model, x.log(), y); }, {"x[0, 0]"}));
  EXPECT_TRUE(throws([&] { fit(model, x, y / 0); }, {"y[0]"}));
  std::vector<Batch> halves = {{x.slice(0, 0, 50), y.slice(0, 0, 50)}, {x.slice(0, 50), y.slice(0, 50)}};
  EXPECT_TRUE(throws([&] { fit(model, Batches(halves)); }, {"would cut the time series"}));
  model->build(x, y);
  EXPECT_TRUE(throws([&] { evaluate(model, Batches(halves)); }, {"would cut the time series"}));
  EXPECT_TRUE(throws([&] { sample_functions(model, x, 2); }, {"forecast()"}));
  EXPECT_TRUE(throws([&] { return joint_of(model, x); }, {"posterior()"}));
  EXPECT_TRUE(
      throws([&] { fit(Sequential(Sum(LocalLevel{}), layers::GaussianLikelihood()), x, y); }, {"must come last"}));
}

TEST_F(SeriesFiles, ASavedOrClonedModelForecastsTheSame) {
  Sum model = everything();
  model->observation_scale.prior(dist::HalfNormal(0.3));
  const Tensor ahead = waves(45).slice(0, 40);
  save(model, path_);
  for (const auto& again : {load.as<SumImpl>(path_), std::dynamic_pointer_cast<SumImpl>(model->clone())}) {
    EXPECT_TRUE(close(again->forecast(ahead).quantile(0.9), model->forecast(ahead).quantile(0.9), 0));
    const Tensor z = model->posterior().start(make_generator(0));
    EXPECT_TRUE(close(again->posterior().log_density(z), model->posterior().log_density(z), 0));
  }

  Sum rest(SumOptions({LocalLevel(), LocalLinearTrend(), Seasonal(SeasonalOptions(4).drift(false)),
                       SmoothSeasonal(SmoothSeasonalOptions(9, 1).drift(false)),
                       Arima(ArimaOptions(0, 1, 0).seasonal(0, 1, 1, 3).constant(true)),
                       DynamicRegression(DynamicRegressionOptions().diffuse(true))})
               .observation_noise(false));
  Sequential network(layers::Dense(2), rest);
  network->build(waves(100), nile());
  save(network, path_);
  EXPECT_TRUE(close(predict(load(path_), ahead).stddev(), predict(network, ahead).stddev(), 0));
}

TEST_F(SeriesFiles, AFitResumesFromItsCheckpoint) {
  const auto forecast_after = [&](int64_t epochs, bool keeps_checkpoint) {
    seed(0);
    Sequential model(layers::Dense(2), Sum(LocalLevel{}, Regression{}));
    auto options = FitOptions().epochs(epochs);
    if (keeps_checkpoint) options.callbacks({callbacks::checkpoint(path_)});
    const History history = fit(model, waves(144), gapped_passengers(), options);
    return std::pair(predict(model, waves(3)).mean(), history.resumed_steps);
  };
  forecast_after(10, true);
  const auto [resumed, steps] = forecast_after(20, true);
  EXPECT_EQ(steps, 10);
  EXPECT_TRUE(close(resumed, forecast_after(20, false).first, 1e-12));
}

void expect_exported(const Model& model, const std::filesystem::path& path, double tolerance) {
  export_torchscript(model, waves(3), path, ExportOptions().samples(5));
  torch::jit::Module module = torch::jit::load(path.string());
  for (const int64_t steps : {1, 7, 200}) {
    const Tensor x = waves(steps);
    const Distribution expected = predict(model, x, PredictOptions().samples(5).seed(0));
    const auto moments = module.forward({x}).toTuple();
    EXPECT_TRUE(close(moments->elements()[0].toTensor(), expected.mean(), tolerance));
    EXPECT_TRUE(close(moments->elements()[1].toTensor(), expected.variance(), tolerance));
    const Tensor y = expected.sample();
    EXPECT_TRUE(close(module.run_method("log_prob", x, y).toTensor(), expected.log_prob(y), tolerance));
    if (steps != 7) continue;
    const Tensor paths = module.run_method("sample", x, 4000).toTensor();
    EXPECT_LT(((paths.mean(0) - expected.mean()) / expected.stddev()).abs().max().item<double>(), 0.07);
    EXPECT_TRUE(near(paths.std(0), expected.stddev(), 0.07));
  }
  for (const auto& method : module.get_methods())
    EXPECT_THAT(method.graph()->toString(), testing::Not(testing::HasSubstr("credence::")));
}

TEST_F(SeriesFiles, AnExportedForecastIsRightAtAnyHorizon) {
  seed(0);
  expect_exported(everything(), path_, 1e-8);
  Sequential network(layers::DenseVariational(3), torch::nn::Tanh(),
                     Sum(LocalLinearTrend{}, Regression{}, DynamicRegression{}));
  network->build(waves(144).to(at::kFloat), gapped_passengers().to(at::kFloat));
  expect_exported(network, path_, 2e-3);

  Sum short_year(LocalLinearTrend{}, SmoothSeasonal(365.25, 4));  // its variances cancel
  short_year->observe(log_passengers().to(at::kFloat));
  export_torchscript(short_year, waves(3), path_);
  EXPECT_TRUE(near(torch::jit::load(path_.string()).run_method("forecast", 3).toTuple()->elements()[1].toTensor(),
                   short_year->forecast(3).variance(), 1e-4));

  Sum plain(LocalLevel{});
  plain->observe(nile()).assign({{"observation_scale", 30}, {"level.level_scale", 40}});
  expect_exported(plain, path_, 1e-8);
  torch::jit::Module module = torch::jit::load(path_.string());
  EXPECT_TRUE(
      close(module.run_method("forecast", 9).toTuple()->elements()[1].toTensor(), plain->forecast(9).variance()));
  const Tensor changes = module.run_method("sample", waves(2), 4000).toTensor().diff();
  EXPECT_TRUE(near(changes.var(), number(1600 + 2 * 900), 0.08));
}

}  // namespace
}  // namespace credence::test
