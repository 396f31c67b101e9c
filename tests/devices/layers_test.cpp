#include <torch/autograd.h>

#include "devices/on_device.h"

namespace credence::test {
namespace {

/// Nothing where the family has no such statistic.
std::optional<Tensor> if_it_has(const std::function<Tensor()>& statistic) {
  try {
    return statistic();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

class OnDevice : public testing::TestWithParam<std::tuple<ModelRow, at::Device>> {
 protected:
  void SetUp() override {
    if (is_missing(device())) GTEST_SKIP();
  }
  static const ModelRow& row() { return std::get<0>(GetParam()); }
  static at::Device device() { return std::get<1>(GetParam()); }
  static Data data(int64_t rows) { return make_data(rows, at::kDouble, row()); }
  static Sequential make() {
    seed_with_device(0, device());
    return row().make();
  }
};

TEST_P(OnDevice, GraphsTrainAsEagerStepsDoAndWaitOnce) {
  const Data some = data(16);
  std::vector<int64_t> waits;
  const auto train = [&](bool replay) {
    Sequential model = make();
    model->to(device());
    Callback watch{.before_step = [&](auto& state) {
      waits.push_back(mock::waits());
      state.kl_weight = 1 - (0.1 * static_cast<double>(waits.size() % 6));
    }};
    torch::optim::Adam optimizer(model->parameters(), torch::optim::AdamOptions(0.01).eps(1e-3));
    const History history = fit(model, optimizer, some.x, some.y,
                                FitOptions().epochs(3).batch_size(8).samples(2).replay(replay).callbacks({watch}));
    EXPECT_EQ(history.replayed_steps, replay ? 5 : 0) << history.eager_reason;
    return at::cat({flat_parameters(*model).cpu(), at::tensor(history.loss, at::kDouble)});
  };
  const Tensor replayed = train(true);
  if (!device().is_cuda()) {
    EXPECT_EQ(waits[5] - waits[3], 2);  // the first three steps are watched, captured and checked
  }
  EXPECT_TRUE(close(replayed, train(false), 1e-9));
}

TEST_P(OnDevice, GeneratedKernelsGiveTheEagerLossAndGradients) {
  // The mock's compiler takes a second for each model.
  const auto sum = std::reduce(row().name.begin(), row().name.end(), GTEST_FLAG_GET(random_seed));
  if (!device().is_cuda() && sum % 8 != 0) GTEST_SKIP() << "another --gtest_random_seed chooses this model";
  if (row().name == "KernelChangePoints") GTEST_SKIP() << "the gradient of its sort gives ATen indices";
  const Data some = data(16);
  Sequential model = make();
  model->to(device());
  const Tensor x = some.x.to(device());
  const Tensor y = some.y.defined() ? some.y.to(device()) : some.y;
  model->build(x, y);
  const Batch batch{x, y, at::arange(16, device())};
  std::vector<Tensor> trainable = model->parameters();
  std::erase_if(trainable, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  const auto body = [&] {
    const Tensor total = loss(model, batch, LossOptions().samples(2)).total;
    std::vector<Tensor> results = torch::autograd::grad({total}, trainable, {}, false, false, /*allow_unused=*/true);
    results.push_back(total);
    return results;
  };
  const auto shake = [&] {
    for (const Tensor& parameter : trainable) parameter.detach().add_(at::randn_like(parameter), 0.01);
  };
  expect_fuses(device(), body, shake, 1e-8);
}

TEST_P(OnDevice, AModelMovesThereAndPredictsTheSame) {
  const auto [x, y] = data(14);
  Sequential model = make();
  fit(model, x, y, FitOptions().epochs(2).replay(false));
  const auto options = PredictOptions().seed(0).samples(3);
  const Distribution expected = predict(model, x, options);
  const double score = evaluate(model, x, y, options).log_density;

  model->to(device());
  const int64_t launches = mock::launches();
  const Distribution p = predict(model, x, PredictOptions(options).batch_size(2));
  if (!device().is_cuda() && y.defined()) {
    EXPECT_EQ(mock::launches() - launches, 6);
  }
  EXPECT_EQ(p.sample({2}).device(), device());
  EXPECT_TRUE(close(p.mean(), expected.mean(), 1e-8));
  EXPECT_TRUE(close(p.variance(), expected.variance(), 1e-8));
  if (const auto quantile = if_it_has([&] { return expected.quantile(0.3); })) {
    EXPECT_TRUE(close(p.quantile(0.3), *quantile, 1e-8));
  }
  EXPECT_NEAR(evaluate(model, x, y, options).log_density, score, 1e-8);
  model->to(at::kCPU);
  EXPECT_TRUE(predict(model, x, options).mean().equal(expected.mean()));
}

INSTANTIATE_TEST_SUITE_P(Layers, OnDevice,
                         testing::Combine(testing::ValuesIn(model_table()), testing::ValuesIn(kDevices)),
                         [](const auto& each) {
                           return std::get<0>(each.param).name + name_of(std::get<1>(each.param));
                         });

}  // namespace
}  // namespace credence::test
