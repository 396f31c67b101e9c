#include "support/gradients.h"
#include "support/models.h"

namespace credence::test {
namespace {

class EveryModel : public testing::TestWithParam<ModelRow> {
 protected:
  static Sequential make() {
    seed(0);
    return GetParam().make();
  }
  static Data data(int64_t rows, at::ScalarType dtype = at::kDouble) { return make_data(rows, dtype, GetParam()); }
  static Sequential trained(const Data& data) {
    Sequential model = make();
    fit(model, data.x, data.y, FitOptions().epochs(10));
    return model;
  }
  static Tensor fixed_loss(const Sequential& model, const Data& data) {
    seed(1);
    return loss(model, {data.x, data.y, at::arange(data.x.size(0))}, LossOptions().samples(2).replay(false)).total;
  }
};

TEST_P(EveryModel, GradientsReachEveryParameterAndMatchFiniteDifferences) {
  const Data some = data(9);
  const Sequential model = trained(some);
  const Tensors parameters = model->parameters();
  const Tensors exact = gradients(fixed_loss(model, some), parameters);
  const at::NoGradGuard no_grad;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Tensor direction = 1e-6 * at::randn(parameters[i].sizes(), make_generator(i), at::kDouble);
    parameters[i].add_(direction);
    const Tensor above = fixed_loss(model, some);
    parameters[i].sub_(2 * direction);
    const Tensor estimate = (above - fixed_loss(model, some)) / 2e-6;
    parameters[i].add_(direction);
    EXPECT_TRUE(close((exact[i] * direction).sum() / 1e-6, estimate, 1e-5)) << "parameter " << i;
    EXPECT_GT(exact[i].abs().max().item<double>(), 1e-10) << "parameter " << i;
  }
}

TEST_P(EveryModel, ReplayedTrainingEqualsEagerTraining) {
  for (const auto& [dtype, tolerance] : {std::pair(at::kDouble, 1e-7), std::pair(at::kFloat, 2e-3)}) {
    const Data some = data(50, dtype);
    const auto train = [&](bool replay) {
      const Sequential model = make();
      // Adam would turn a gradient that is only rounding into a whole step.
      torch::optim::Adam optimizer(model->parameters(), torch::optim::AdamOptions(0.01).eps(1e-3));
      const History history =
          fit(model, optimizer, some.x, some.y, FitOptions().epochs(6).batch_size(16).samples(2).replay(replay));
      EXPECT_EQ(history.replayed_steps, replay ? 24 : 0) << history.eager_reason;
      EXPECT_LT(history.loss.back(), history.loss.front());
      return at::cat({flat_parameters(*model).to(at::kDouble), at::tensor(history.loss, at::kDouble)});
    };
    EXPECT_TRUE(close(train(true), train(false), tolerance)) << dtype;
  }
}

TEST_P(EveryModel, AReplayedLossHasTheEagerGradients) {
  const Data some = data(9);
  const Sequential model = make();
  build(model, some.x, some.y);
  const auto results = [&](bool replay) {
    seed(1);
    std::vector<Tensor> all;
    for (int i = 0; i < 5; ++i) {
      const Loss value = loss(model, {some.x + (0.1 * i), some.y, at::arange(9)}, LossOptions().replay(replay));
      for (const Tensor& slope : gradients(i < 4 ? value.total : value.nll, model->parameters()))
        all.push_back(slope.flatten());
    }
    return at::cat(all);
  };
  EXPECT_TRUE(close(results(true), results(false), 1e-7));
}

TEST_P(EveryModel, TheSameSeedGivesTheSameBits) {
  const Data some = data(20);
  EXPECT_TRUE(flat_parameters(*trained(some)).equal(flat_parameters(*trained(some))));
}

TEST_P(EveryModel, ACloneIsEqualAndIndependent) {
  const Data some = data(9);
  const Sequential model = trained(some);
  model->parameters().back().set_requires_grad(false);
  const Sequential copy(std::dynamic_pointer_cast<SequentialImpl>(model->clone()));
  EXPECT_TRUE(fixed_loss(copy, some).equal(fixed_loss(model, some)));
  EXPECT_FALSE(copy->parameters().back().requires_grad());
  const Tensor before = flat_parameters(*model);
  fit(copy, some.x, some.y, FitOptions().epochs(2));
  EXPECT_TRUE(flat_parameters(*model).equal(before));
  EXPECT_FALSE(flat_parameters(*copy).equal(before));
}

TEST_P(EveryModel, ConvertsToFloat32) {
  const Data some = data(9);
  Sequential model = trained(some);
  const Tensor before = predict(model, some.x, PredictOptions().seed(0)).mean();
  model->to(at::kFloat);
  const Tensor after = predict(model, some.x, PredictOptions().seed(0)).mean();
  EXPECT_EQ(after.scalar_type(), at::kFloat);
  EXPECT_TRUE(close(after, before, 2e-2));  // a GP's jitter is larger in float32
  EXPECT_EQ(fixed_loss(model, some).scalar_type(), at::kFloat);
}

TEST_P(EveryModel, PredictsTheSameDistributionInAnyBatches) {
  const Sequential model = trained(data(9));
  const auto [x, y] = data(31);
  const auto options = PredictOptions().seed(3).samples(7);
  const Distribution whole = predict(model, x, options);
  EXPECT_EQ(whole.is<dist::MixtureSameFamily>(), GetParam().is_random || GetParam().name.ends_with("Mixture"));
  EXPECT_FALSE(whole.requires_grad());
  for (const int64_t batch_size : {3, 10}) {  // the first is replayed
    const Distribution batched = predict(model, x, PredictOptions(options).batch_size(batch_size));
    EXPECT_EQ(format_as(batched), format_as(whole));
    EXPECT_TRUE(close(batched.variance(), whole.variance()));
    EXPECT_TRUE(close(batched.log_prob(y.defined() ? y : x), whole.log_prob(y.defined() ? y : x)));
  }
  if (y.defined()) {
    EXPECT_TRUE(close(predict(model, x.slice(0, 4, 5), options).mean(), whole.mean().slice(0, 4, 5)));
  }
}

TEST_P(EveryModel, PredictionMatchesManyTripsThroughTheModel) {
  Sequential model = trained(data(9));
  const Tensor x = data(2).x;
  const Distribution p = predict(model, x, PredictOptions().samples(2000));
  model->eval();
  const at::NoGradGuard no_grad;
  Tensors draws;
  auto trip = compile([&](const Tensor& rows) { return model->forward(rows).sample(); });
  for (int i = 0; i < 1000; ++i) draws.push_back(trip(x));
  const Tensor standardised = (at::stack(draws) - p.mean()) / p.stddev();
  EXPECT_LT(standardised.mean(0).abs().max().item<double>(), 5 / std::sqrt(1000));
  EXPECT_LT((standardised.square().mean(0) - 1).abs().max().item<double>(),
            5 * standardised.square().std().item<double>() / std::sqrt(1000) + 0.05);
}

TEST_P(EveryModel, MomentsAndScoresAreThoseOfThePrediction) {
  const Sequential model = trained(data(9));
  const auto [x, y] = data(31);
  const auto options = PredictOptions().seed(3).samples(7).batch_size(3);
  const Distribution p = predict(model, x, options);
  const Moments moments = predict.moments(model, x, options);
  EXPECT_TRUE(close(moments.mean, p.mean(), 1e-9));
  EXPECT_TRUE(close(moments.epistemic + moments.aleatoric, p.variance(), 1e-9));
  EXPECT_GE(moments.epistemic.min().item<double>(), 0);
  const Tensor targets = y.defined() ? y.reshape(moments.mean.sizes()) : x;
  EXPECT_NEAR(evaluate(model, x, y, options).log_density, p.log_prob(targets).mean().item<double>(), 1e-9);
}

TEST_P(EveryModel, TrainsAndPredictsOnAGpu) {
  if (!at::hasCUDA()) GTEST_SKIP() << "there is no CUDA device";
  const Data some = data(40);
  Sequential model = make();
  const History history =
      fit(model, some.x.cuda(), some.y.defined() ? some.y.cuda() : some.y, FitOptions().epochs(20).batch_size(16));
  EXPECT_LT(history.loss.back(), history.loss.front());
  const Distribution on_gpu = predict(model, some.x, PredictOptions().seed(0));
  EXPECT_TRUE(on_gpu.sample({3}).is_cuda());
  model->to(at::kCPU);
  const Distribution on_cpu = predict(model, some.x, PredictOptions().seed(0));
  EXPECT_TRUE(close(on_gpu.mean(), on_cpu.mean(), 1e-8));
  EXPECT_TRUE(close(on_gpu.quantile(0.3), on_cpu.quantile(0.3), 1e-8));
}

INSTANTIATE_TEST_SUITE_P(Layers, EveryModel, testing::ValuesIn(model_table()), testing::PrintToStringParamName());

}  // namespace
}  // namespace credence::test
