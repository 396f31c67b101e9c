// What predict keeps between calls, against predict with replay(false), which keeps nothing.
#include <ATen/CPUGeneratorImpl.h>

#include <future>

#include "prediction/prediction.h"
#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;
namespace nn = torch::nn;

constexpr int kCallsToRecord = 7;

PredictOptions few(uint64_t seed = 1) { return PredictOptions().samples(4).seed(seed); }

Tensor both(const Model& model, const Tensor& x, const PredictOptions& options) {
  const auto [mean, variance] = predict.mean_and_variance(model, x, options);
  return at::stack({mean, variance});
}

testing::AssertionResult is_as_eager(const Model& model, const Tensor& x, const PredictOptions& options = few()) {
  return close(both(model, x, options), both(model, x, PredictOptions(options).replay(false)), 1e-6);
}

/// Past the recording and its early checks, so that the next call is a bare replay.
void settle(const Model& model, const Tensor& x) {
  for (int i = 0; i < kCallsToRecord + 9; ++i) both(model, x, few());
}

int64_t kept_bytes(const Sequential& model) {
  int64_t bytes = 0;
  for (const auto& item : model->shelf().items) bytes += static_cast<const Prediction*>(item.get())->bytes();
  return bytes;
}

Sequential built(Sequential model, const Data& data) {
  seed(0);
  fit(model, data.x, data.y, FitOptions().epochs(3).learning_rate(0.1).replay(false));
  return model;
}

Sequential deep_gp(const Data& data) {
  return built(
      Sequential(LatentVariable(1), GP(GPOptions(2).inducing(5)), GP(GPOptions(2).inducing(5)), GaussianLikelihood()),
      data);
}

class KeptRow : public testing::TestWithParam<ModelRow> {};

TEST_P(KeptRow, FollowsNewWeightsRowsAndSeeds) {
  const Data data = make_data(20, at::kDouble, GetParam());
  const Sequential model = built(GetParam().make(), data);
  const Tensor targets = data.y.defined() ? data.y : data.x;
  const Tensor x = data.x.slice(0, 0, 19);
  const Tensor y = targets.slice(0, 0, 19);
  const auto small = [](uint64_t seed) { return few(seed).batch_size(3); };  // seven batches, the last one short
  const Distribution earlier = predict(model, data.x, small(1));
  const Tensor earlier_scores = earlier.log_prob(targets);
  EXPECT_TRUE(close(predict.log_prob(model, data.x, targets, small(1)), earlier_scores, 1e-6));

  for (const Tensor& parameter : model->parameters()) parameter.data().mul_(0.9);  // leaves no trace but the values
  const Tensor expected = predict(model, x, few(2).replay(false)).log_prob(y);
  EXPECT_TRUE(close(predict(model, x, small(2)).log_prob(y), expected, 1e-6));
  EXPECT_TRUE(close(predict.log_prob(model, x, y, small(2)), expected, 1e-6));
  EXPECT_TRUE(close(earlier.log_prob(targets), earlier_scores, 0));
}

INSTANTIATE_TEST_SUITE_P(, KeptRow, testing::ValuesIn(model_table()), testing::PrintToStringParamName());

TEST(Kept, EachCallGivesWhatTheWholeDistributionGives) {
  const Data data = make_data(30);
  const Sequential model = deep_gp(data);
  const Distribution whole = predict(model, data.x, few().replay(false));
  for (int call = 0; call < kCallsToRecord; ++call) {
    EXPECT_TRUE(close(both(model, data.x, few()), at::stack({whole.mean(), whole.variance()}), 1e-7));
    EXPECT_TRUE(close(predict.moments(model, data.x, few()).variance, whole.variance(), 1e-7));
    EXPECT_TRUE(close(predict.log_prob(model, data.x, data.y, few()), whole.log_prob(data.y), 1e-7));
    EXPECT_TRUE(close(predict.function(model, data.x, few()).mean(), whole.mean(), 1e-7));
  }
  EXPECT_EQ(model->shelf().items.size(), 4);
  EXPECT_GT(kept_bytes(model), 0);
  EXPECT_TRUE(throws([&] { std::ignore = predict.log_prob(model, data.x); }, {"y is missing"}));
  EXPECT_TRUE(throws([&] { std::ignore = predict.log_prob(model, data.x, data.x); }, {"each row of y has shape [3]"}));
  EXPECT_TRUE(throws([&] { std::ignore = predict.log_prob(model, data.x, data.y / 0); }, {"predict", "y[0, 0]"}));
  EXPECT_TRUE(throws([&] { both(model, data.x, few().max_bytes(100)); }, {"max_bytes is 100"}));
}

TEST(Kept, BinaryTargetsKeepTheDigitsOfATinyVariance) {
  nn::Linear logits(2, 4);
  Sequential model(LatentVariable(1), logits, IndependentBernoulli(4));
  const Tensor x = at::randn({6, 1});
  model->build(x, at::ones({6, 4}));
  logits->bias.data().copy_(at::tensor({-40.0, -1.0, 0.0, 40.0}));
  const auto [mean, variance] = predict.mean_and_variance(model, x, few());
  model->to(at::kDouble);
  const Distribution whole = predict(model, x, few());
  const Tensor each = whole.as<dist::MixtureSameFamily>().components().as<dist::Independent>().base().parameters()[0];
  EXPECT_TRUE(close(mean.log(), each.sigmoid().mean(1).log(), 1e-5));
  EXPECT_TRUE(close(variance.log(), (each.sigmoid().mean(1) * (-each).sigmoid().mean(1)).log(), 1e-5));
}

TEST(Kept, TakesAnyRowCountDtypeAndStrides) {
  const Data data = make_data(200);
  const Sequential model = deep_gp(data);
  for (const int64_t rows : {1, 9, 10, 33, 200}) {
    const Tensor x = data.x.slice(0, 0, rows);
    for (const Tensor& form : {x, x.t().contiguous().t(), x.to(at::kFloat), x.clone().requires_grad_()}) {
      for (int call = 0; call < kCallsToRecord; ++call) both(model, form * 2, few().batch_size(24));
      EXPECT_TRUE(is_as_eager(model, form, few().batch_size(24))) << rows;
    }
  }
}

TEST(Kept, DrawsAfreshWithoutASeedAndFollowsTheGlobalOne) {
  const Data data = make_data(10);
  const Sequential model = deep_gp(data);
  settle(model, data.x);
  const auto unseeded = PredictOptions().samples(4);
  seed(5);
  const Tensor first = both(model, data.x, unseeded);
  EXPECT_FALSE(close(both(model, data.x, unseeded), first, 1e-4));
  seed(5);
  EXPECT_TRUE(close(both(model, data.x, PredictOptions(unseeded).replay(false)), first, 1e-7));
}

TEST(Kept, DrawsFallOneInEachInterval) {
  Sequential model(LatentVariable(LatentVariableOptions(2000).keep_input(false)));
  const Tensor x = at::randn({3, 1}, at::kDouble);
  model->build(x, at::randn({3, 2000}, at::kDouble));
  const Distribution mixture = predict(model, x.slice(0, 0, 1), PredictOptions().samples(5).seed(0));
  const Tensor place = 5 * at::special_ndtr(mixture.as<dist::MixtureSameFamily>().components().mean()[0]);  // [5, 2000]
  EXPECT_TRUE(close(place.floor().msort(), at::arange(5).unsqueeze(1).expand({5, 2000})));
  // Each draw meets each interval equally often, and lies anywhere within it: four standard errors.
  EXPECT_LT((at::one_hot(place.to(at::kLong)).to(at::kDouble).mean(1) - 0.2).abs().max().item<double>(), 0.036);
  EXPECT_NEAR(place.frac().mean().item<double>(), 0.5, 0.012);
  EXPECT_NEAR(place.frac().var().item<double>(), 1.0 / 12, 0.003);
}

TEST(Kept, FollowsEveryKindOfChange) {
  const Data data = make_data(10);
  LatentVariable latent(LatentVariableOptions(1).prior(dist::Normal(0.0, 1.0)));
  nn::Linear linear(4, 4);
  nn::LeakyReLU leaky;
  kernels::SquaredExponential kernel(kernels::StationaryOptions().active_dims({0, 1}));
  GP gp(GPOptions(2).inducing(5).kernel(kernel));
  Sequential inner(gp);
  Sequential model = built(Sequential(latent, linear, leaky, inner, GaussianLikelihood()), data);
  const std::vector<std::function<void()>> changes = {
      [&] { fit(model, data.x, data.y, FitOptions().epochs(2).learning_rate(0.1).replay(false)); },
      [&] { leaky->options.negative_slope(0.5); },
      [&] { linear->weight.set_data(2 * linear->weight.detach()); },
      [&] { linear->bias = at::ones({4}, at::kDouble); },
      [&] { kernel->options.active_dims()[1] = 2; },
      [&] { kernel->lengthscales.assign(0.7); },
      [&] { gp->options.whiten(false); },
      [&] { latent->options.prior(std::nullopt).prior(dist::Normal(3.0, 1.0)); },
      [&] { inner->push_back(nn::Tanh()); },
      [&] { model->push_back(nn::Sigmoid()); },
  };
  for (size_t i = 0; i < changes.size(); ++i) {
    settle(model, data.x);
    ASSERT_GT(kept_bytes(model), 0);
    const Tensor before = both(model, data.x, few());
    changes[i]();
    EXPECT_TRUE(is_as_eager(model, data.x)) << "change " << i;
    EXPECT_FALSE(close(both(model, data.x, few()), before, 1e-5)) << "change " << i;
  }
}

TEST(Kept, FollowsTheModelToAnotherDtypeAndOutOfInferenceMode) {
  const Data data = make_data(10);
  Sequential model = built(Sequential(DenseVariational(4), nn::Tanh(), Dense(2), GaussianLikelihood()), data);
  {
    const c10::InferenceMode inference;
    settle(model, data.x.clone());
  }
  const Tensor wide = both(model, data.x, few(2));
  model->to(at::kFloat);
  const Tensor narrow = both(model, data.x, few(2));
  EXPECT_EQ(narrow.scalar_type(), at::kFloat);
  EXPECT_TRUE(close(narrow, wide, 1e-4));
}

TEST(Kept, NothingIsKeptOfCodeThatIsOnlySaidToBePure) {
  const Data data = make_data(10);
  double scale = 1;
  const auto head = [&](const Tensor& t) { return dist::Normal(t * scale, 1); };
  const auto choice = pure([&](const Distribution& d) { return d.mean() * scale; });
  for (const Sequential& each :
       {Sequential(Dense(2), DistributionLambda(pure(head))),
        Sequential(Dense(2), pure(nn::Functional([&](const Tensor& t) { return t * scale; })), GaussianLikelihood()),
        Sequential(Dense(4), IndependentNormal(EventOptions(2).to_tensor(choice)), Dense(2), GaussianLikelihood())}) {
    const Sequential model = built(each, data);
    settle(model, data.x);
    scale *= 2;
    EXPECT_TRUE(is_as_eager(model, data.x));
    EXPECT_TRUE(model->shelf().items.empty());
  }
}

TEST(Kept, AFailedCallLeavesNothingBehind) {
  const Sequential model(nn::Embedding(5, 2), nn::Flatten());
  const Tensor ids = at::randint(5, {9, 1}, at::kLong);
  settle(model, ids);
  EXPECT_TRUE(throws([&] { both(model, ids + 5, few()); }, {"Embedding[0]"}));
  EXPECT_TRUE(is_as_eager(model, ids));
}

TEST(Kept, GoesWithTheModelAndStaysSmall) {
  const Data data = make_data(10);
  Sequential model = deep_gp(data);
  for (int64_t samples = 1; samples < 12 + std::thread::hardware_concurrency(); ++samples)
    both(model, data.x, few().samples(samples));
  EXPECT_EQ(model->shelf().items.size(), 8 + std::thread::hardware_concurrency());
  EXPECT_TRUE(std::dynamic_pointer_cast<SequentialImpl>(model->clone())->shelf().items.empty());
  predict.forget(model);
  EXPECT_TRUE(model->shelf().items.empty());

  settle(model, data.x);
  const std::weak_ptr<nn::Module> layer = model->children()[1];
  model = Sequential(nullptr);
  EXPECT_TRUE(layer.expired());
}

TEST(Kept, AModelMayHoldASparseBuffer) {
  const Data data = make_data(10);
  Sequential model = built(Sequential(Dense(2), GaussianLikelihood()), data);
  model->register_buffer("links", at::eye(3).to_sparse());
  settle(model, data.x);
  EXPECT_TRUE(is_as_eager(model, data.x));
}

TEST(Kept, ASeedRepeatsDrawsThatRejectionMakes) {
  const Data data = make_data(11);
  const auto gamma = [](const Tensor& t) { return dist::Gamma(t.exp(), 1.0); };
  const Sequential model =
      built(Sequential(Dense(2), DistributionLambda(pure(gamma)), Sample(), GaussianLikelihood()), data);
  const Tensor global = at::detail::getDefaultCPUGenerator().get_state();
  const Tensor first = both(model, data.x, few().batch_size(1));
  const double score = evaluate(model, data.x, data.y, few().batch_size(1)).log_density;
  EXPECT_TRUE(close(both(model, data.x, few().batch_size(1)), first, 0));
  EXPECT_EQ(evaluate(model, data.x, data.y, few().batch_size(1)).log_density, score);
  EXPECT_FALSE(close(both(model, data.x, few(2).batch_size(1)), first, 1e-3));
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(global));
}

TEST(Kept, ThreadsDoNotShareARecording) {
  const Data data = make_data(10);
  const Sequential model = deep_gp(data);
  std::vector<std::future<bool>> threads;
  for (const uint64_t own : {1, 2, 3, 4}) {
    const Tensor x = data.x * static_cast<double>(own);
    threads.push_back(std::async(std::launch::async, [&, own, x, expected = both(model, x, few(own).replay(false))] {
      bool is_right = true;
      for (int call = 0; call < 200; ++call) is_right = is_right && close(both(model, x, few(own)), expected, 1e-7);
      return is_right;
    }));
  }
  for (auto& thread : threads) EXPECT_TRUE(thread.get());
  EXPECT_TRUE(model->is_training());
}

TEST(Kept, ARecordingOfTheCallersSeesThePrediction) {
  const Data data = make_data(10);
  const Sequential model = built(Sequential(Dense(2), GaussianLikelihood()), data);
  settle(model, data.x);
  auto compiled = compile([&](const Tensor& x) { return both(model, x, few()); });
  for (const double factor : {1.0, 2.0, 3.0, 4.0})
    EXPECT_TRUE(close(compiled(data.x * factor), both(model, data.x * factor, few().replay(false))));
}

}  // namespace
}  // namespace credence::test
