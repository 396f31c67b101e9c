#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;
namespace optim = torch::optim;

Sequential small_model() {
  seed(0);
  return Sequential(DenseVariational(4), torch::nn::Tanh(), Dense(2), GaussianLikelihood());
}

TEST(Fit, MatchesAHandWrittenLoopWithEveryOptimizer) {
  using Make = std::function<std::unique_ptr<optim::Optimizer>(const std::vector<Tensor>&)>;
  const std::vector<Make> makers = {
      [](const auto& p) {
        return std::make_unique<optim::Adam>(p, optim::AdamOptions(0.02).betas({0.8, 0.9}).weight_decay(0.1));
      },
      [](const auto& p) { return std::make_unique<optim::Adam>(p, optim::AdamOptions(0.02).amsgrad(true)); },
      [](const auto& p) { return std::make_unique<optim::AdamW>(p, optim::AdamWOptions(0.02).weight_decay(0.3)); },
      [](const auto& p) { return std::make_unique<optim::SGD>(p, optim::SGDOptions(1e-3).momentum(0.9)); },
      [](const auto& p) { return std::make_unique<optim::RMSprop>(p); },
  };
  const auto [x, y] = make_data(10);
  for (const Make& make : makers) {
    const auto train = [&, x = x, y = y](int64_t epochs_by_fit) {
      seed(0);
      auto model = Sequential(Dense(4), torch::nn::Tanh(), Dense(4), IndependentNormal(2));
      const auto optimizer = make(model->parameters());  // before the model is built
      model->build(x, y);
      if (epochs_by_fit > 0) {
        const auto options = FitOptions().epochs(epochs_by_fit).batch_size(4).shuffle(false);
        EXPECT_EQ(fit(model, *optimizer, x, y, options).replayed_steps, 3 * epochs_by_fit);
      }
      // The rest by hand, which works only if the state stayed in the optimizer.
      for (int64_t step = 3 * epochs_by_fit; step < 18; ++step) {
        const int64_t start = 4 * (step % 3);
        optimizer->zero_grad();
        loss(model, {x.slice(0, start, start + 4), y.slice(0, start, start + 4)}, LossOptions().replay(false))
            .total.backward();
        optimizer->step();
      }
      return flat_parameters(*model);
    };
    EXPECT_TRUE(close(train(4), train(0), 1e-9));
  }
}

TEST(Fit, AdagradMadeBeforeTheModelIsBuiltTrains) {
  const auto [x, y] = make_data(10);
  const Sequential model = small_model();
  optim::Adagrad optimizer(model->parameters(), optim::AdagradOptions(0.1));
  const History history = fit(model, optimizer, x, y, FitOptions().epochs(50));
  EXPECT_LT(history.loss.back(), history.loss.front());
}

TEST(Fit, LbfgsFindsTheLeastSquaresSolution) {
  const auto [x, y] = make_data(30);
  const Dense linear(DenseOptions(2).bias(false));
  const auto model = Sequential(linear, GaussianLikelihood());
  optim::LBFGS optimizer(model->parameters(), optim::LBFGSOptions(1).line_search_fn("strong_wolfe"));
  fit(model, optimizer, x, y, FitOptions().epochs(5));
  EXPECT_TRUE(close(linear->weight.value().t(), at::linalg_solve(x.t().mm(x), x.t().mm(y)), 1e-4));
}

TEST(Fit, EachEpochVisitsEveryRowOnceInANewOrder) {
  std::vector<double> seen;
  const auto model = Sequential(DistributionLambda([&](const Tensor& t) {
                                  for (const Tensor& value : t.unbind()) {
                                    if (Pass::current().is_loss()) seen.push_back(value.item<double>());
                                  }
                                  return dist::Normal(t, 1);
                                }),
                                GaussianLikelihood());
  fit(model, at::arange(10.0), at::arange(10.0), FitOptions().epochs(2).batch_size(4));
  const Tensor order = at::tensor(seen).view({2, 10});
  EXPECT_TRUE(close(std::get<0>(order.sort(1)), at::arange(10).expand({2, 10})));
  EXPECT_FALSE(order[0].equal(order[1]));
}

TEST(Fit, HistoryAveragesOverRowsAndItsTermsAddUp) {
  const auto [x, y] = make_data(10);
  auto model = Sequential(GP(2), GaussianLikelihood());
  optim::SGD still(model->parameters(), 0);
  const History history = fit(model, still, x, y, FitOptions().epochs(2).batch_size(7));
  EXPECT_NEAR(history.loss[1], loss(model, {x, y}).total.item<double>(), 1e-9);
  EXPECT_NEAR(history.loss[1], history.nll[1] + history.kl.at("GP[0]")[1], 1e-12);
  EXPECT_EQ(history.steps, 4);
}

TEST(Fit, AnnealingReachesTheLossAndTheElboStaysUnweighted) {
  const auto [x, y] = make_data(10);
  const auto anneal = [](EpochEnd& end) { end.kl_weight = static_cast<double>(end.epoch + 1) / 10; };
  const History history = fit(small_model(), x, y, FitOptions().epochs(11).kl_weight(0).on_epoch_end(anneal));
  EXPECT_EQ(history.replayed_steps, 11);
  for (size_t epoch = 0; epoch < 11; ++epoch) {
    const double kl = history.kl.at("DenseVariational[0]")[epoch];
    EXPECT_NEAR(history.loss[epoch], history.nll[epoch] + (static_cast<double>(epoch) / 10 * kl), 1e-10);
    EXPECT_NEAR(history.negative_elbo[epoch], history.nll[epoch] + kl, 1e-10);
  }
}

TEST(Fit, ItsOwnSeedLeavesTheGlobalGeneratorAlone) {
  const auto [x, y] = make_data(10);
  const auto train = [&, x = x, y = y](uint64_t fit_seed) {
    const Sequential model = small_model();
    const Tensor before = at::detail::getDefaultCPUGenerator().get_state();
    fit(model, x, y, FitOptions().epochs(3).batch_size(4).seed(fit_seed));
    EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(before));
    return flat_parameters(*model);
  };
  EXPECT_TRUE(train(1).equal(train(1)));
  EXPECT_FALSE(train(1).equal(train(2)));
}

TEST(Fit, FrozenLayersStayPutAndACallbackCanStop) {
  const auto [x, y] = make_data(10);
  const Dense frozen(4);
  freeze(frozen);
  auto model = Sequential(frozen, Dense(2), GaussianLikelihood());
  model->build(x, y);
  const Tensor before = flat_parameters(*frozen);
  EXPECT_EQ(fit(model, x, y, FitOptions().on_epoch_end([](EpochEnd& end) { end.stop = end.epoch == 2; })).steps, 3);
  EXPECT_TRUE(flat_parameters(*frozen).equal(before));
  freeze(model);
  EXPECT_TRUE(throws([&, x = x, y = y] { fit(model, x, y); }, {"nothing to train"}));
}

TEST(Fit, OtherRowCountsRestartTheLatentsAndTheirOptimizerState) {
  const auto model = Sequential(LatentVariable(1), Dense(2), GaussianLikelihood());
  optim::Adam optimizer(model->parameters());
  for (const int64_t rows : {10, 25}) {
    const auto [x, y] = make_data(rows);
    EXPECT_EQ(fit(model, optimizer, x, y, FitOptions().epochs(3)).replayed_steps, 3);
    EXPECT_EQ(model->at<LatentVariableImpl>(0).loc.raw().size(0), rows);
  }
}

TEST(Fit, TakesVectorsIntegersAndAConstantColumn) {
  const Tensor t = at::linspace(0, 1, 30);
  const auto falls = [](const Tensor& x, const Tensor& y) {
    const History history =
        fit(Sequential(GP(GPOptions(1).inducing(5)), GaussianLikelihood()), x, y, FitOptions().epochs(50));
    return history.loss.back() < history.loss.front();
  };
  EXPECT_TRUE(falls(t, t.sin()));
  EXPECT_TRUE(falls(at::stack({t, at::full_like(t, 0.1)}, 1), t.sin().to(at::kDouble)));
  EXPECT_TRUE(falls(at::arange(30).unsqueeze(1), at::arange(30)));
  const at::NoGradGuard no_grad;
  EXPECT_TRUE(falls(t, t));
}

TEST(Fit, ALayerThatWorksInPlaceLeavesTheDataAlone) {
  const auto [x, y] = make_data(10);
  const Tensor before = x.clone();
  const auto model =
      Sequential(torch::nn::ReLU(torch::nn::ReLUOptions(true)), DenseVariational(2), GaussianLikelihood());
  fit(model, x, y, FitOptions().epochs(3));
  predict(model, x);
  EXPECT_TRUE(x.equal(before));
}

TEST(Fit, BatchNormalisationGetsNoBatchOfOneAndIsSeenWhileBuilding) {
  const auto [x, y] = make_data(129);
  const GP gp(2);
  EXPECT_EQ(
      fit(Sequential(torch::nn::BatchNorm1d(3), gp, GaussianLikelihood()), 1000 * x, y, FitOptions().epochs(2)).steps,
      2);
  EXPECT_LT(gp->inducing_points.value().abs().max().item<double>(), 5);
}

TEST(Fit, AGPFindsDetailOnALevelFarFromZero) {
  const Tensor x = at::linspace(0, 1, 100);
  const auto model = Sequential(GP(GPOptions(1).inducing(15)), GaussianLikelihood());
  fit(model, x, 1000 + (6 * x).sin());
  EXPECT_TRUE(close(predict(model, x).mean().flatten() - 1000, (6 * x).sin(), 0.05));
}

TEST(Fit, DrawsAProgressBar) {
  const auto [x, y] = make_data(10);
  testing::internal::CaptureStderr();
  fit(small_model(), x, y, FitOptions().epochs(7).progress(true));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("epoch 7/7"));
}

TEST(BadInput, IsRefusedBeforeTheFirstStep) {
  const Data data = make_data(6);
  const Sequential model = small_model();
  const auto refused = [&](const Tensor& x, const Tensor& y, const FitOptions& options,
                           std::initializer_list<std::string> parts) {
    return throws([&] { fit(model, x, y, options); }, parts);
  };
  const Tensor with_nan = data.x.clone();
  with_nan[3][0] = NAN;
  EXPECT_TRUE(refused(with_nan, data.y, {}, {"x[3, 0] is nan"}));
  EXPECT_TRUE(refused(data.x, data.y / 0, {}, {"y[0, 0] is", "inf"}));
  EXPECT_TRUE(refused(data.x.slice(0, 0, 0), data.y.slice(0, 0, 0), {}, {"[0, 3]", "at least one row"}));
  EXPECT_TRUE(refused(data.x, data.y.slice(0, 1), {}, {"[6, 3]", "[5, 2]"}));
  EXPECT_TRUE(refused(data.x, data.x, {}, {"[6, 3]", "[6, 2]"}));
  EXPECT_TRUE(refused(Tensor(), data.y, {}, {"x is an undefined"}));
  EXPECT_TRUE(refused(data.x, Tensor(), {}, {"y is missing"}));
  EXPECT_TRUE(refused(data.x, data.y, FitOptions().epochs(0), {"epochs is 0"}));
  EXPECT_TRUE(refused(data.x, data.y, FitOptions().batch_size(-1), {"batch_size is -1"}));
  EXPECT_TRUE(refused(data.x, data.y, FitOptions().learning_rate(NAN), {"learning_rate is nan"}));
  EXPECT_TRUE(refused(data.x, data.y, FitOptions().kl_weight(-1), {"kl_weight is -1"}));
  EXPECT_EQ(model->row_count(), 0);

  EXPECT_TRUE(throws([&] { fit(Sequential(Dense(2)), data.x, data.y); }, {"Dense[0]", "distribution"}));
  optim::Adam of_another(small_model()->parameters());
  EXPECT_TRUE(throws([&] { fit(model, of_another, data.x, data.y); }, {"none of the optimizer's parameters"}));
  EXPECT_TRUE(throws([&] { fit(model, of_another, data.x, data.y, FitOptions().learning_rate(0.1)); },
                     {"set the rate on the optimizer"}));
}

/// Trains five good steps, then one in which `spoil` acts on the model's output.
void expect_stop(const std::function<Tensor(const Tensor&, const Tensor&)>& spoil,
                 std::initializer_list<std::string> parts) {
  const auto [x, y] = make_data(8);
  const Tensor trigger = at::ones({}, at::kDouble);
  const torch::nn::BatchNorm1d norm(2);
  const auto model =
      Sequential(Dense(2), pure(torch::nn::Functional([&](const Tensor& t) { return spoil(t, trigger); })), norm,
                 GaussianLikelihood());
  Tensor good;
  const auto arm = [&](EpochEnd& end) {
    good = at::cat({flat_parameters(*model), norm->running_mean});
    if (end.epoch == 4) trigger.zero_();
  };
  EXPECT_TRUE(throws([&, x = x, y = y] { fit(model, x, y, FitOptions().on_epoch_end(arm)); }, parts));
  EXPECT_TRUE(at::cat({flat_parameters(*model), norm->running_mean}).equal(good));
}

TEST(NotFinite, ALossStopsBeforeTheUpdate) {
  expect_stop([](const Tensor& t, const Tensor& trigger) { return t / trigger; },
              {"step 6", "negative log-likelihood is"});
}

TEST(NotFinite, AGradientStopsBeforeTheUpdate) {
  expect_stop([](const Tensor& t, const Tensor& trigger) { return t + (t * t * trigger).sqrt(); },
              {"step 6", "gradient of 0.weight"});
}

TEST(NotFinite, AKLTermIsNamed) {
  const auto [x, y] = make_data(8);
  GP gp(2);
  auto model = Sequential(gp, GaussianLikelihood());
  model->build(x, y);
  gp->q_sqrt.assign(0);
  EXPECT_THROW(fit(model, x, y), NumericalError);
  EXPECT_TRUE(throws([&, x = x, y = y] { fit(model, x, y); }, {"step 1 ", "KL term of GP[0] is inf"}));
}

TEST(NotFinite, AnUpdateThatOverflowsIsTakenBack) {
  const auto [x, y] = make_data(8, at::kFloat);
  Sequential model = small_model();
  model->build(x, y);
  const Tensor before = flat_parameters(*model);
  optim::SGD optimizer(model->parameters(), 3e38);
  EXPECT_TRUE(throws([&, x = x, y = y] { fit(model, optimizer, x, y); }, {"step 1 ", "optimizer made a parameter"}));
  EXPECT_TRUE(flat_parameters(*model).equal(before));
}

TEST(Fit, DataWithoutNoiseTrainForAsLongAsAsked) {
  const Tensor x = at::arange(8, at::kFloat).unsqueeze(1);
  const Tensor y = at::zeros_like(x);
  auto model = Sequential(layers::Dense(1), layers::GaussianLikelihood());
  model->build(x, y);
  model->at<layers::DenseImpl>(0).weight.trainable(false).assign(0.0);
  model->at<layers::DenseImpl>(0).bias.trainable(false).assign(0.0);
  EXPECT_LT(fit(model, x, y, FitOptions().epochs(30000)).loss.back(), -15);
}

}  // namespace
}  // namespace credence::test
