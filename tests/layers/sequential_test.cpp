#include <sstream>
#include <thread>

#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;
namespace nn = torch::nn;

TEST(Sequential, StockLayersNeverSeeSampleDimensions) {
  // Scales of 1e-6 make every draw the same, so the mixture must equal one trip.
  const auto sharp = DistributionLambda([](const Tensor& t) { return dist::Normal(t.view({-1, 3, 1}), 1e-9); });
  const auto model = Sequential(sharp, nn::Softmax(1), nn::Flatten(), GaussianLikelihood(1.0));
  const Tensor x = make_data(4).x;
  model.ptr()->build(x, x);
  EXPECT_TRUE(close(predict(model, x, PredictOptions().samples(5)).mean(), x.softmax(1), 1e-7));
  EXPECT_TRUE(close(loss(model, {x, x}, LossOptions().samples(5)).total, loss(model, {x, x}).total, 1e-7));
}

TEST(Sequential, OurLayersWorkInTheStockContainerAndItInOurs) {
  const auto [x, y] = make_data(5, at::kFloat);
  nn::Sequential stock(Dense(4), IndependentNormal(2), KLDivergence(), Sample(), Dense(4), IndependentNormal(2));
  EXPECT_EQ(format_as(stock->forward<Distribution>(x)), "Independent(Normal)(batch [5], event [2])");
  const auto model =
      Sequential(nn::Sequential(Dense(4), IndependentNormal(2), KLDivergence(), Sample()), GaussianLikelihood());
  const History history = fit(model, x, y, FitOptions().epochs(3));
  EXPECT_TRUE(history.kl.contains("KLDivergence[0.2]"));
  EXPECT_EQ(history.replayed_steps, 3);
  EXPECT_TRUE(predict(model, x).is<dist::MixtureSameFamily>());
}

TEST(Sequential, ASharedLayerIsUpdatedOnceAndItsCloneKeepsTheTie) {
  const Tensor x = make_data(6).x;
  const nn::Linear shared(3, 3);
  auto model = Sequential(shared, Sequential(nn::Tanh(), shared), GaussianLikelihood());
  model->build(x, x);
  EXPECT_EQ(model->parameters().size(), 3);
  const Tensor expected =
      shared->weight - 0.1 * torch::autograd::grad({loss(model, {x, x}).total}, {shared->weight})[0];
  torch::optim::SGD optimizer(model->nn::Module::parameters(), 0.1);  // lists the layer twice
  fit(model, optimizer, x, x, FitOptions().epochs(1));
  EXPECT_TRUE(close(shared->weight, expected));

  freeze(shared);
  const auto copy = std::dynamic_pointer_cast<SequentialImpl>(model->clone());
  EXPECT_EQ(&copy->at<nn::LinearImpl>(0), &copy->at<SequentialImpl>(1).at<nn::LinearImpl>(1));
  EXPECT_FALSE(copy->at<nn::LinearImpl>(0).weight.is_same(shared->weight));
  EXPECT_FALSE(copy->at<nn::LinearImpl>(0).weight.requires_grad());
}

TEST(Sequential, ACloneKeepsASharedKernelSharedAndItsPrior) {
  const Tensor x = make_data(6).x;
  kernels::Matern32 kernel;
  kernel->variance.prior(dist::Normal(1, 1));
  auto model = Sequential(GP(GPOptions(3).kernel(kernel)), GP(GPOptions(3).kernel(kernel)));
  model->build(x, x);
  const Sequential copy(std::dynamic_pointer_cast<SequentialImpl>(model->clone()));
  EXPECT_EQ(copy->at<GPImpl>(0).kernel, copy->at<GPImpl>(1).kernel);
  EXPECT_NE(copy->at<GPImpl>(0).kernel, model->at<GPImpl>(0).kernel);
  EXPECT_EQ(copy->parameters().size(), model->parameters().size());
  EXPECT_EQ(loss(copy, {x, x}).priors.size(), 1);
  EXPECT_EQ(fit(copy, x, x, FitOptions().epochs(2)).steps, 2);
  EXPECT_TRUE(close(kernel->variance.value(), at::ones({})));
}

TEST(Sequential, ChangingDtypeLeavesCountsAlone) {
  const nn::BatchNorm1d norm(3);
  norm->num_batches_tracked.fill_(16'777'217);
  auto model = Sequential(Sequential(norm));
  model->to(at::kDouble);
  model->to(at::kCPU, at::kFloat);
  EXPECT_EQ(norm->num_batches_tracked.scalar_type(), at::kLong);
  EXPECT_EQ(norm->num_batches_tracked.item<int64_t>(), 16'777'217);
}

TEST(Build, LeavesGeneratorsStatisticsAndModesAlone) {
  const auto [x, y] = make_data(3000);
  nn::BatchNorm1d norm(4);
  nn::Dropout off(0.5);
  off->eval();
  auto model =
      Sequential(LatentVariable(1), norm, nn::Dropout(0.5), off, DenseVariational(3), GP(2), GaussianLikelihood());
  const Tensor before = at::detail::getDefaultCPUGenerator().get_state();
  model->build(x, y);
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(before));
  EXPECT_TRUE(close(norm->running_mean, at::zeros({4})));
  EXPECT_TRUE(norm->is_training());
  EXPECT_FALSE(off->is_training());
  EXPECT_EQ(model->row_count(), 3000);
}

TEST(Build, AFailureLeavesTheModelReadyForOtherData) {
  auto model = Sequential(Dense(2), GaussianLikelihood());
  EXPECT_TRUE(throws([&] { model->build(at::zeros({5, 7}, at::kDouble), at::zeros({5, 3})); }, {"[5, 3]", "[5, 2]"}));
  const auto [x, y] = make_data(5, at::kFloat);
  model->build(x, y);
  EXPECT_EQ(model->at<DenseImpl>(0).weight.raw().scalar_type(), at::kFloat);
  EXPECT_TRUE(throws([&] { predict(model, at::zeros({2, 4})); }, {"Dense[0]", "4]", "must be 3"}));
}

TEST(Build, LayersAndModelsStartDifferently) {
  const Tensor x = make_data(5).x;
  seed(0);
  Dense first(3);
  Dense second(3);
  EXPECT_FALSE(first->forward(x).equal(second->forward(x)));
}

TEST(Build, NamesAStockLayerThatDoesNotFit) {
  const auto [x, y] = make_data(5);
  EXPECT_TRUE(throws([&] { Sequential(Dense(2), nn::Linear(9, 2))->build(x, y); }, {"Linear[1]", "5x2"}));
  EXPECT_TRUE(
      throws([&] { Sequential(Dense(3), IndependentNormal(2))->build(x, y); }, {"IndependentNormal[1]", "must be 4"}));
  EXPECT_TRUE(throws([&] { Sequential(Dense(2), KLDivergence())->build(x, y); }, {"KLDivergence[1]", "tensor"}));
  EXPECT_TRUE(throws(
      [&] { Sequential(Dense(4), IndependentNormal(2), KLDivergence(dist::Normal(at::zeros({3}), 1)))->build(x, y); },
      {"KLDivergence[2]", "prior", "[2]"}));
}

TEST(Options, AreCheckedWhenALayerIsMade) {
  EXPECT_TRUE(throws([] { Dense(0); }, {"units is 0"}));
  EXPECT_TRUE(throws([] { GP(GPOptions(1).inducing(-3)); }, {"inducing is -3"}));
  EXPECT_TRUE(throws([] { GaussianLikelihood(-1.0); }, {"variance is -1"}));
  EXPECT_TRUE(throws([] { GaussianMixture(0); }, {"components is 0"}));
  EXPECT_TRUE(throws([] { IndependentNormal(0); }, {"event_shape is [0]"}));
  EXPECT_TRUE(
      throws([] { kernels::Matern12(kernels::StationaryOptions().lengthscales({1, 0})); }, {"lengthscale is 0"}));
}

TEST(Summary, ShowsConstrainedValues) {
  auto model = Sequential(nn::Linear(3, 2), GaussianLikelihood(GaussianLikelihoodOptions(0.25).trainable(false)));
  EXPECT_THAT(format_as(summary(model)), testing::HasSubstr("not built"));
  const auto [x, y] = make_data(5);
  model->build(x, y);
  EXPECT_THAT(format_as(summary(model)), testing::ContainsRegex("1.variance +Exp +- +no +\\[\\] +0.25\n"));
  EXPECT_THAT(format_as(summary(model)), testing::ContainsRegex("0.weight +Identity +- +yes +\\[2, 3\\]"));
  std::ostringstream printed;
  printed << *Sequential(Dense(2));
  EXPECT_THAT(printed.str(), testing::HasSubstr("Dense(units=2, bias=true)"));
}

struct OwnNoiseImpl : nn::Module {
  Tensor forward(const Tensor& x) { return x + x * at::randn_like(x); }
};
TORCH_MODULE(OwnNoise);

TEST(Predict, AveragesOverAUsersOwnDraws) {
  seed(0);
  auto model = Sequential(OwnNoise(), GaussianLikelihood(1.0));
  const Tensor x = at::tensor({0.0F, 2.0F}).unsqueeze(1);  // the first row shows no noise
  model->build(x, x);
  EXPECT_TRUE(close(predict(model, x, PredictOptions().samples(20'000)).variance(), 1 + x * x, 0.04));
}

TEST(Predict, ARowIsOneEventAndTakesTheTargetsThatFitTakes) {
  const auto head =
      DistributionLambda([](const Tensor& t) { return dist::Normal(t.narrow(1, 1, 1).expand({-1, 2}), 1e-3); });
  auto pair = Sequential(LatentVariable(1), head);
  const Tensor x = at::zeros({5}, at::kDouble);
  pair->build(x, at::zeros({5, 2}));
  const Tensor draws = predict(pair, x).sample({100});
  EXPECT_TRUE(close(draws.select(-1, 0), draws.select(-1, 1), 0.01));

  const Distribution p = predict(Sequential(DistributionLambda([](const Tensor& t) { return dist::Normal(t, 1); })), x);
  EXPECT_TRUE(close(p.log_prob(x), at::full({5}, -math::kLogTwoPi / 2, at::kDouble)));
  EXPECT_TRUE(close(p.cdf(x), at::full({5, 1}, 0.5)));
}

TEST(Predict, OutlivesTrainingAndRefusesWhatItCannotHold) {
  const auto [x, y] = make_data(30);
  const auto mixture = Sequential(GaussianMixture(2));
  EXPECT_TRUE(throws([&] { predict(mixture, x); }, {"GaussianMixture[0]", "fit"}));
  fit(mixture, x, FitOptions().epochs(1));
  const Distribution early = predict(mixture, x);
  const Tensor before = early.log_prob(x);
  fit(mixture, x, FitOptions().epochs(5));
  EXPECT_TRUE(early.log_prob(x).equal(before));

  auto model = Sequential(DenseVariational(2), GaussianLikelihood());
  model->build(x, y);
  EXPECT_TRUE(throws([&] { predict(model, x, PredictOptions().max_bytes(1000)); },
                     {"30 rows", "96000 bytes", "max_bytes is 1000"}));
}

TEST(Predict, IsSafeFromSeveralThreadsAndRestoresModes) {
  const auto [x, y] = make_data(200);
  const auto features = Sequential(Dense(4), nn::Dropout(0.5));
  auto model = Sequential(features, DenseVariational(2), GaussianLikelihood());
  model->build(x, y);
  const auto options = PredictOptions().seed(0).samples(4).batch_size(16);
  const auto worker = [&, x = x](const Sequential& part) {
    return std::jthread([&, part, expected = predict(part, x, options).mean()] {
      for (int i = 0; i < 20; ++i) EXPECT_TRUE(close(predict(part, x, options).mean(), expected));
    });
  };
  {
    const std::array workers = {worker(model), worker(model), worker(features)};
  }
  EXPECT_TRUE(features->at<nn::DropoutImpl>(1).is_training());
}

}  // namespace
}  // namespace credence::test
