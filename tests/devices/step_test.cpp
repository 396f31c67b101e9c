#include <credence/replay/primitives.h>
#include <credence/replay/step.h>
#include <torch/autograd.h>

#include "devices/on_device.h"
#include "replay/device/device_graph.h"

namespace credence::test {
namespace {

using replay::Step;

class DeviceStep : public testing::TestWithParam<at::Device> {
 protected:
  void SetUp() override {
    if (is_missing(device())) GTEST_SKIP();
    seed_with_device(0, device());
  }
  static at::Device device() { return GetParam(); }
  static Tensor numbers(const std::vector<double>& values) { return at::tensor(values, at::kDouble).to(device()); }

  /// Past the runs that are watched, captured and checked.
  static Step settled(const Step::Body& body) {
    Step step(body);
    for (int run = 0; run < 3; ++run) step.run();
    EXPECT_EQ(step.report().replayed, 2) << step.report().eager_reason;
    return step;
  }

  static Sequential small_model() {
    seed_with_device(0, device());
    Sequential model(layers::Dense(3), torch::nn::Tanh(), layers::Dense(2), layers::GaussianLikelihood());
    return model;
  }
};

TEST_P(DeviceStep, ATrippedGuardUndoesWritesAndDraws) {
  const auto run_all = [&](bool replays) {
    seed_with_device(0, device());
    const at::Generator own = make_generator(1, device());
    const Tensor x = numbers({1, 2});
    const Tensor total = numbers({0, 0, 0});
    Step step([&] {
      total.narrow(0, 0, 2).add_(normal_noise(x, own));
      total.narrow(0, 1, 2).add_(at::rand_like(x));
      return std::vector{replay::holds(x > 0) ? x.log() : x.square(), total};
    });
    if (!replays) step.disable("for comparison");
    std::vector<Tensor> all;
    for (int run = 0; run < 12; ++run) {
      if (run == 4 || run == 7) x.neg_();
      all.push_back(at::cat(step.run()));
    }
    EXPECT_EQ(step.report().disagreements, 0);
    EXPECT_EQ(step.report().recordings, replays ? 3 : 0) << step.report().eager_reason;
    return at::cat(all);
  };
  EXPECT_TRUE(close(run_all(true), run_all(false)));
}

TEST_P(DeviceStep, NothingOnTheHostIsFrozen) {
  const Tensor x = numbers({1, 2});
  const Tensor copied = at::ones({2});
  const Tensor factor = at::ones({}, at::kDouble);
  const Tensor sign = at::ones({1});
  const auto body = [&] {
    const Tensor shift = at::arange(2, at::kDouble).to(device()) + at::empty_like(x).copy_(copied);
    return std::vector{(at::where(x > 1, x, factor) * factor.exp() + copied.to(x.options()) + shift) *
                       (replay::surely_between(sign, 0, 9) ? 1 : 2)};
  };
  Step step = settled(body);
  copied.fill_(5);
  EXPECT_TRUE(close(step.run()[0], body()[0]));
  EXPECT_EQ(step.report().replayed, 3);
  for (const Tensor& changed : {factor, sign}) {
    step = settled(body);
    changed.neg_();
    EXPECT_TRUE(close(step.run()[0], body()[0]));
    EXPECT_EQ(step.report().disagreements, 0);
  }
}

TEST_P(DeviceStep, FollowsATensorThatIsReplacedOrMoved) {
  const Tensor x = numbers({1, 2});
  Step step = settled([&] { return std::vector{x * 2}; });
  for (const Tensor& other : {numbers({3, 4, 5}), at::ones({2}, at::kDouble), numbers({6})}) {
    x.set_data(other);
    const int64_t before = step.report().replayed;
    for (int run = 0; run < 4; ++run) EXPECT_TRUE(close(step.run()[0], other * 2));
    EXPECT_GE(step.report().replayed, before + 3);
  }
}

TEST_P(DeviceStep, WhatAGraphCannotRepeatRunsEagerlyAndSaysWhy) {
  const Tensor x = numbers({1, 2});
  const Tensor count = at::zeros({});
  const Tensor large = at::ones({20000});
  int calls = 0;
  const std::vector<std::pair<std::string, std::function<Tensor()>>> cases = {
      {"item()", [&] { return x * x.sum().item<double>(); }},
      {"item()", [&] { return x.cpu().to(device()); }},
      {"depends on the data", [&] { return x.masked_select(x > 0); }},
      {"draws on the CPU", [&] { return x * (at::rand({}) * 0); }},
      {"draws on the CPU", [&] { return x * (normal_noise(count) * 0); }},
      {"writes to a tensor on the CPU", [&] { return x * count.zero_(); }},
      {"large tensor", [&] { return x * large.sum(); }},
      {"is given a tensor that is on the CPU", [&] { return x.index({at::zeros({1}, at::kLong)}); }},
      {"only the CPU has", [&] { return dist::Beta(x, x).cdf(0.3); }},
      {"the capture failed", [&] { return std::get<0>(at::linalg_eigh(x.diag())); }},
      {"same operations", [&] { return ++calls == 3 && replay::holds(x < 0) ? x * 2 : x; }}};
  for (const auto& [reason, function] : cases) {
    Step step([&] { return std::vector{function(), x + 1}; });
    for (int run = 0; run < 3; ++run, x.add_(1)) {
      const Tensor result = step.run()[0];
      if (calls == 0) {
        EXPECT_TRUE(close(result, function())) << reason;
      }
    }
    EXPECT_THAT(step.report().eager_reason, testing::HasSubstr(reason));
    EXPECT_EQ(step.report().replayed, 0);
  }
  settled([&] { return std::vector{normal_noise(x)}; });  // the device is still good for graphs
}

TEST_P(DeviceStep, AChangeThatNoGraphSeesIsCaughtByTheChecks) {
  const Tensor x = numbers({1, 2});
  double factor = 1;
  Step step([&] { return std::vector{x * factor}; });
  for (int run = 0; run < 8; ++run, ++factor) EXPECT_TRUE(close(step.run()[0], x * factor));
  EXPECT_THAT(step.report().eager_reason, testing::HasSubstr("disagreed"));
}

TEST_P(DeviceStep, WithoutGraphsStepsRunEagerly) {
  const auto factory = std::exchange(replay::DeviceGraph::factory(device().type()), nullptr);
  const auto [x, y] = make_data(8);
  const History history = fit(small_model(), x.to(device()), y.to(device()), FitOptions().epochs(3));
  replay::DeviceGraph::factory(device().type()) = factory;
  EXPECT_THAT(history.eager_reason, testing::HasSubstr("no graphs"));
  EXPECT_LT(history.loss.back(), history.loss.front());
}

TEST_P(DeviceStep, TrainingGivesWhatTheCpuGives) {
  namespace optim = torch::optim;
  using Optimizer = std::unique_ptr<optim::Optimizer>;
  using Make = Optimizer (*)(const std::vector<Tensor>&);
  const Make optimizers[] = {
      [](auto& p) -> Optimizer { return std::make_unique<optim::Adam>(p, optim::AdamOptions(0.02).weight_decay(0.1)); },
      [](auto& p) -> Optimizer { return std::make_unique<optim::AdamW>(p, optim::AdamWOptions(0.02)); },
      [](auto& p) -> Optimizer { return std::make_unique<optim::SGD>(p, optim::SGDOptions(0.01).momentum(0.5)); }};
  const Data data = make_data(12);
  const Tensor weights = data.x.select(1, 0).abs();
  std::vector<Batch> loader;
  for (const Tensor& rows : at::arange(12).split(4))
    loader.push_back({data.x.index({rows}), data.y.index({rows}), rows, weights.index({rows})});
  for (const Make make : optimizers) {
    const auto train = [&](at::Device where) {
      Sequential model = small_model();
      model->build(data.x, data.y);
      model->to(where);
      const Optimizer optimizer = make(model->parameters());
      const History history =
          fit(model, *optimizer, loader, FitOptions().epochs(4).clip_norm(1).validation(Batches(loader)));
      EXPECT_GE(history.replayed_steps, 11) << history.eager_reason;
      return at::cat({flat_parameters(*model).cpu(), at::tensor(history.loss, at::kDouble),
                      at::tensor(history.validation_loss, at::kDouble)});
    };
    EXPECT_TRUE(close(train(device()), train(at::kCPU), 1e-9));
  }
}

TEST_P(DeviceStep, NaturalGradientsGiveWhatTheCpuGives) {
  const Data data = make_data(12, at::kFloat);
  const auto train = [&](at::Device where) {
    seed(0);
    Sequential model(layers::GP(layers::GPOptions(2).inducing(4)), layers::GaussianLikelihood());
    model->build(data.x, data.y);
    model->to(where);
    NaturalGradient optimizer(model);
    return at::tensor(fit(model, optimizer, data.x, data.y, FitOptions().epochs(5)).loss, at::kDouble);
  };
  EXPECT_TRUE(close(train(device()), train(at::kCPU), 1e-3));
}

TEST_P(DeviceStep, BadInputGivesTheEagerErrorAndLeavesTheModelAlone) {
  const Data data = make_data(4);
  Sequential model(layers::LatentVariable(1), layers::Dense(2), layers::GaussianLikelihood());
  model->build(data.x, data.y);
  model->to(device());
  torch::optim::Adam optimizer(model->parameters());
  auto step = compile(optimizer,
                      [&](const Tensor& x, const Tensor& rows) { return loss(model, Batch{x, data.y, rows}).total; });
  for (int run = 0; run < 4; ++run) step(data.x, at::arange(4));
  EXPECT_EQ(step.report().replayed, 3) << step.report().eager_reason;
  const Tensor before = flat_parameters(*model);
  EXPECT_TRUE(throws([&] { step(data.x, at::arange(4) + 1); }, {"rows[3] is 4"}));
  EXPECT_EQ(mock::faults(), 0);
  for (int run = 0; run < 2; ++run) EXPECT_ANY_THROW(step(data.x / 0, at::arange(4)));
  EXPECT_TRUE(flat_parameters(*model).equal(before));
}

TEST_P(DeviceStep, ACompiledFunctionTakesGradients) {
  auto slope = compile([](const Tensor& x) { return torch::autograd::grad({x.pow(3).sum()}, {x})[0]; });
  for (const double x : {1, 2, 3, 4}) EXPECT_TRUE(close(slope(numbers({x}).requires_grad_()), numbers({3 * x * x})));
  EXPECT_EQ(slope.report().replayed, 3) << slope.report().eager_reason;

  const Tensor weight = numbers({1}).requires_grad_();
  auto accumulate = compile([&](const Tensor& x) { return (x * weight).sum().backward(), x; });
  for (int run = 0; run < 4; ++run) accumulate(numbers({2}));
  EXPECT_TRUE(close(weight.grad(), numbers({8})));
  EXPECT_THAT(accumulate.report().eager_reason, testing::HasSubstr("backward()"));
}

TEST_P(DeviceStep, RunningStatisticsAndDropoutMatchEagerSteps) {
  const Data data = make_data(10);
  const auto train = [&](bool replay) {
    seed_with_device(0, device());
    const torch::nn::BatchNorm1d norm(3);
    const Sequential model(norm, torch::nn::Dropout(0.3), layers::Dense(2), layers::GaussianLikelihood());
    const History history =
        fit(model, data.x.to(device()), data.y.to(device()), FitOptions().epochs(4).batch_size(4).replay(replay));
    EXPECT_EQ(history.replayed_steps, replay ? 10 : 0) << history.eager_reason;  // the short batch has its own graph
    EXPECT_EQ(norm->num_batches_tracked.item<int64_t>(), 12);
    return at::cat({flat_parameters(*model), norm->running_mean, norm->running_var});
  };
  EXPECT_TRUE(close(train(true), train(false), 1e-9));
}

INSTANTIATE_TEST_SUITE_P(Devices, DeviceStep, testing::ValuesIn(kDevices),
                         [](const auto& each) { return name_of(each.param); });

TEST(MockDevice, KeepsCudasRules) {
  if (is_missing(mock::kDevice)) GTEST_SKIP();
  const Tensor x = at::ones({2}, mock::kDevice);
  EXPECT_TRUE(throws([&] { return x + at::ones({2}); }, {"two devices"}));
  EXPECT_TRUE(throws([&] { return normal_noise(x, make_generator(0)); }, {"another device"}));
  const int64_t before = mock::waits();
  EXPECT_EQ(x.sum().item<double>(), 2);
  EXPECT_EQ(mock::waits(), before + 1);
}

}  // namespace
}  // namespace credence::test
