#include <unistd.h>

#include <fstream>

#include "support/models.h"

namespace credence::test {
namespace {

Sequential small_network() {
  seed(0);
  return Sequential(layers::DenseVariational(4), torch::nn::Tanh(), layers::Dense(2), layers::GaussianLikelihood());
}

TEST(Validation, ScoresEachEpochAndLeavesTheTrainingAlone) {
  const Data train = make_data(40);
  const Data held = make_data(25);
  const auto options = FitOptions().epochs(12).batch_size(16).seed(1);
  const Sequential plain = small_network();
  fit(plain, train.x, train.y, options);
  const auto scores = [&](bool replay) {
    const Sequential model = small_network();
    const History history = fit(model, train.x, train.y, FitOptions(options).validation(held.x, held.y).replay(replay));
    EXPECT_TRUE(close(flat_parameters(*model), flat_parameters(*plain), replay ? 0 : 1e-8));
    EXPECT_NEAR(history.validation_loss.back(), -evaluate(model, held.x, held.y).log_density, 0.02);
    return at::tensor(history.validation_loss, at::kDouble);
  };
  EXPECT_TRUE(close(scores(true), scores(false), 1e-7));
  EXPECT_TRUE(throws([&] { fit(plain, train.x, train.y, FitOptions().validation(held.x / 0.0, held.y)); },
                     {"validation", "x[0, 0]"}));
}

TEST(Validation, ASplitHoldsRowsOutOfTraining) {
  const Data data = make_data(40);
  const Sequential model = small_network();
  const History history = fit(model, data.x, data.y, FitOptions().epochs(3).validation_split(0.25));
  EXPECT_EQ(model->row_count(), 30);
  const Tensor& rows = history.validation_rows;
  EXPECT_EQ(std::get<0>(at::_unique(rows)).numel(), 10);
  EXPECT_NEAR(history.validation.back().rmse.value_or(0),
              evaluate(model, data.x.index({rows}), data.y.index({rows})).rmse.value_or(1), 0.01);
  EXPECT_TRUE(throws([&] { fit(model, data.x, data.y, FitOptions().validation_split(0.001)); }, {"0 of 40 rows"}));
}

TEST(EarlyStopping, StopsAfterItsPatienceAndRestoresTheBestEpoch) {
  const Data train = make_data(12);
  const Data held = make_data(100);
  seed(0);
  const auto model = Sequential(layers::Dense(32), torch::nn::BatchNorm1d(32), torch::nn::Tanh(), layers::Dense(4),
                                layers::IndependentNormal(2));
  const History history =
      fit(model, train.x, train.y,
          FitOptions()
              .validation(held.x, held.y)
              .callbacks({callbacks::early_stopping(callbacks::EarlyStoppingOptions().patience(30))}));
  const auto best = std::ranges::min_element(history.validation_loss);
  EXPECT_EQ(history.restored_epoch, best - history.validation_loss.begin());
  EXPECT_EQ(history.validation_loss.end() - best, 31);
  EXPECT_NEAR(evaluate(model, held.x, held.y).loss(), *best, 1e-8);
  EXPECT_EQ(history.replayed_steps, history.steps);
}

TEST(Schedules, SetTheRateOfEachStepAndCompose) {
  const Data data = make_data(20);
  const Sequential model = small_network();
  torch::optim::SGD optimizer(model->parameters(), 1e-3);
  std::vector<double> rates;
  std::vector<double> kl_weights;
  const Callback watch{.before_step = [&](FitState& state) {
    rates.push_back(state.optimizer.param_groups()[0].options().get_lr());
    kl_weights.push_back(state.kl_weight);
  }};
  // The monitored value never falls, so the rate is halved after the third epoch and the fifth.
  const auto plateau = callbacks::PlateauOptions().patience(2).factor(0.5).monitor([](const History&) { return 1.0; });
  fit(model, optimizer, data.x, data.y,
      FitOptions().epochs(5).batch_size(10).callbacks(
          {callbacks::cosine_decay(0.1), callbacks::reduce_on_plateau(plateau), watch}));
  const Tensor progress = at::arange(10, at::kDouble) / 10;
  const Tensor cosine = 0.1 + 0.45 * (1 + (progress * std::numbers::pi).cos());
  EXPECT_TRUE(close(at::tensor(rates, at::kDouble) * 1e3, cosine * at::where(progress > 0.55, 0.5, 1)));
  EXPECT_NEAR(optimizer.param_groups()[0].options().get_lr(), 0.25e-3, 1e-15);

  kl_weights.clear();
  const History history =
      fit(model, data.x, data.y, FitOptions().epochs(10).kl_weight(2).callbacks({callbacks::kl_annealing(0.4), watch}));
  const Tensor weights = at::tensor(kl_weights, at::kDouble);
  EXPECT_TRUE(close(weights, 2 * (progress / 0.4).clamp_max(1)));
  EXPECT_TRUE(
      close(at::tensor(history.loss, at::kDouble),
            at::tensor(history.nll, at::kDouble) + weights * at::tensor(history.kl.begin()->second, at::kDouble)));
}

TEST(CsvLog, WritesALineForEachEpochAndAppendsOnlyToItsLike) {
  const Data data = make_data(20);
  const auto path = std::filesystem::temp_directory_path() / fmt::format("credence_log_{}.csv", getpid());
  const Sequential model = small_network();
  const auto logged = [&](bool append) { return FitOptions().epochs(2).callbacks({callbacks::csv_log(path, append)}); };
  fit(model, data.x, data.y, logged(false));
  const History history = fit(model, data.x, data.y, logged(true));
  EXPECT_TRUE(throws([&] { fit(model, data.x, data.y, logged(true).validation_split(0.5)); }, {"to append"}));

  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  std::filesystem::remove(path);
  ASSERT_EQ(lines.size(), 5);
  EXPECT_EQ(lines[0],
            R"("epoch","loss","nll","negative_elbo","kl DenseVariational[0]","learning_rate","kl_weight","seconds")");
  EXPECT_TRUE(lines[4].starts_with(fmt::format("1,{},{},", history.loss[1], history.nll[1])));
}

TEST(Fit, WeightsCountAsCopiesOfRows) {
  const Data data = make_data(12);
  const Tensor weights = at::arange(12) % 3;
  const auto train = [&](const Tensor& x, const Tensor& y, const Tensor& each) {
    const Sequential model = small_network();
    model.ptr()->build(data.x, data.y);
    model->at<layers::DenseVariationalImpl>(0).scale.trainable(false).assign(1e-12);
    fit(model, x, y, FitOptions().epochs(20).weights(each));
    return flat_parameters(*model);
  };
  EXPECT_TRUE(close(train(data.x, data.y, weights),
                    train(data.x.repeat_interleave(weights, 0), data.y.repeat_interleave(weights, 0), {}), 1e-7));
  EXPECT_TRUE(throws([&] { train(data.x, data.y, weights - 1); }, {"weights[0]", "not negative"}));
}

TEST(Fit, RowsOfWeightZeroSetNoStartingValues) {
  const Data data = make_data(12);
  const Tensor counts = at::arange(12) < 8;
  const layers::Destandardize units;
  const auto model = Sequential(layers::Dense(2), layers::GaussianLikelihood(), units);
  fit(model, data.x, at::where(counts.unsqueeze(1), data.y, 1e4), FitOptions().epochs(1).weights(counts));
  EXPECT_TRUE(close(units->shift, data.y.slice(0, 0, 8).mean(0)));
  EXPECT_EQ(model->row_count(), 12);
}

TEST(EarlyStopping, WatchesTheImportanceWeightedBound) {
  const Data data = make_data(30);
  seed(0);
  const auto model = Sequential(layers::LatentVariable(layers::LatentVariableOptions(1).encoder(layers::Dense(2))),
                                layers::Dense(2), layers::GaussianLikelihood());
  const History history = fit(model, data.x, data.y,
                              FitOptions().epochs(300).importance_samples(8).callbacks({callbacks::early_stopping()}));
  EXPECT_EQ(history.restored_epoch, std::ranges::min_element(history.loss) - history.loss.begin());
}

TEST(Fit, ClipsGradientsAsLibTorchDoes) {
  const Data data = make_data(20);
  const auto make = [&] {
    seed(0);
    auto model = Sequential(layers::Dense(2), layers::GaussianLikelihood());
    model->build(data.x, data.y);
    return model;
  };
  const Sequential own = make();
  torch::optim::SGD own_optimizer(own->parameters(), 0.1);
  for (int step = 0; step < 60; ++step) {
    own_optimizer.zero_grad();
    loss(own, {data.x, data.y}, LossOptions().replay(false)).total.backward();
    torch::nn::utils::clip_grad_value_(own->parameters(), 0.4);
    torch::nn::utils::clip_grad_norm_(own->parameters(), 0.6);
    own_optimizer.step();
  }
  const Sequential model = make();
  torch::optim::SGD optimizer(model->parameters(), 0.1);
  EXPECT_EQ(
      fit(model, optimizer, data.x, data.y, FitOptions().epochs(60).clip_value(0.4).clip_norm(0.6)).replayed_steps, 60);
  EXPECT_TRUE(close(flat_parameters(*model), flat_parameters(*own), 1e-4));
}

}  // namespace
}  // namespace credence::test
