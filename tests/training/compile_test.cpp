#include "support/gradients.h"
#include "support/models.h"

namespace credence::test {
namespace {

using testing::HasSubstr;

TEST(Compile, FollowsItsArgumentsAndTheirShapesAndKeepsEarlierResults) {
  auto f = compile([](const Tensor& a, const Tensor& b) { return std::pair((a * b).sum(0), a.exp()); });
  std::vector<std::pair<Tensor, Tensor>> checks;
  for (int call = 0; call < 12; ++call) {
    const Tensor a =
        call % 4 == 3 ? at::randn({3, 9000}, at::kDouble).t() : at::randn({call % 2 == 0 ? 5 : 9000, 3}, at::kDouble);
    const Tensor b = at::randn({3}, at::kDouble);
    const auto [sum, exponential] = f(a, b);
    checks.insert(checks.end(), {{sum, (a * b).sum(0)}, {exponential, a.exp()}});
  }
  for (const auto& [actual, expected] : checks) EXPECT_TRUE(close(actual, expected));
  EXPECT_EQ(f.report().replayed, 6);
  EXPECT_EQ(f.report().recordings, 1);
}

TEST(Compile, KeepsWritesToArgumentsOnEveryCall) {
  auto f = compile([](const Tensor& x) { return x.mul_(2).sum(); });
  for (int call = 0; call < 12; ++call) {
    const Tensor x = at::full({9000}, call, at::kDouble);
    EXPECT_EQ(f(x).item<double>(), 18000.0 * call);
    EXPECT_TRUE(close(x, at::full_like(x, 2 * call)));
  }
  auto g = compile([](const Tensor& a, const Tensor& b) { return a.add_(1) * b; });
  const Tensor x = at::ones({3});
  EXPECT_THROW(g(x, x), std::invalid_argument);
  EXPECT_TRUE(close(x, at::ones({3})));
}

TEST(Compile, NeverCutsAutogradsHistorySilently) {
  auto slope = compile([](const Tensor& x) { return torch::autograd::grad({x.pow(3).sum()}, {x}, {}, true, true)[0]; });
  auto partial =
      compile([](const Tensor& a, const Tensor& b) { return torch::autograd::grad({(a * b).sum()}, {a})[0]; });
  for (int call = 0; call < 4; ++call) {
    const Tensor x = at::randn({3}, at::kDouble).requires_grad_();
    EXPECT_TRUE(close(torch::autograd::grad({slope(x).sum()}, {x})[0], 6 * x));
    EXPECT_TRUE(close(partial(x, x), 2 * x));
  }
  const Tensor weight = at::ones({3}).requires_grad_();
  torch::optim::SGD optimizer({weight}, 0.1);
  auto step = compile(optimizer, [](const Tensor& x) { return x.sum(); });
  EXPECT_THROW(step(2 * weight), std::invalid_argument);
}

TEST(Compile, ReplaysGradientsTakenInside) {
  auto f = compile([](const Tensor& x) {
    const Tensor value = dist::Normal(1, 2).log_prob(x).sum();
    return std::tuple(value, torch::autograd::grad({value}, {x})[0]);
  });
  for (int call = 0; call < 4; ++call) {
    const Tensor x = at::randn({7}, at::kDouble).requires_grad_();
    EXPECT_TRUE(close(std::get<1>(f(x)), (1 - x) / 4));
  }
  EXPECT_EQ(f.report().replayed, 4);
}

TEST(Compile, NeverLosesAGradientThatTheCallerCouldTake) {
  const Tensor weight = at::full({3}, 2.0).requires_grad_();
  const Tensor count = at::zeros({});
  auto f = compile([&](const Tensor& x) { return count.add_(1), (weight * x + normal_noise(x)).sum(); });
  const Tensor x = at::arange(3.0).requires_grad_();
  seed(0);
  const Tensor value = f(x);
  const Tensors found = gradients(value, {weight, x});
  EXPECT_TRUE(close(found[0], x) && close(found[1], weight));
  EXPECT_THAT(f.report().eager_reason, HasSubstr("history"));
  EXPECT_EQ(count.item<double>(), 1);
  seed(0);
  const at::NoGradGuard no_grad;
  EXPECT_TRUE(close(f(x), value, 1e-6));
  EXPECT_EQ(f.report().replayed, 1);
}

TEST(Compile, WritesThroughToArgumentsAndRaisesErrors) {
  auto f = compile([](const Tensor& x) { return dist::Normal(0, x.add_(1)).entropy(); });
  const Tensor x = at::zeros({2});
  for (int call = 0; call < 5; ++call) f(x);
  EXPECT_TRUE(close(x, at::full({2}, 5)));
  EXPECT_TRUE(throws([&] { f(at::full({2}, -3.0)); }, {"scale[0] is -2"}));
}

TEST(Compile, ATrainingStepEqualsTheEagerLoop) {
  const Data data = make_data(12);
  enum class Way : uint8_t { kEager, kWithOptimizer, kWholeLoopInside };
  const auto train = [&](Way way) {
    seed(0);
    auto model = Sequential(layers::DenseVariational(2), layers::GaussianLikelihood());
    model->build(data.x, data.y);
    torch::optim::Adam optimizer(model->parameters(), 0.05);
    const auto objective = [&](const Tensor& x, const Tensor& y) {
      return loss(model, {x, y}, LossOptions().replay(false)).total;
    };
    const auto by_hand = [&](const Tensor& x, const Tensor& y) {
      optimizer.zero_grad();
      Tensor value = objective(x, y);
      value.backward();
      optimizer.step();
      return value;
    };
    auto step = compile(optimizer, objective);
    auto whole = compile(by_hand);
    Tensors losses;
    for (int i = 0; i < 20; ++i) {
      if (i == 10) model->at<layers::GaussianLikelihoodImpl>(1).variance.trainable(false);
      const Tensor x = data.x.narrow(0, i % 8, 4);
      const Tensor y = data.y.narrow(0, i % 8, 4);
      losses.push_back(way == Way::kEager ? by_hand(x, y) : way == Way::kWithOptimizer ? step(x, y) : whole(x, y));
    }
    if (way == Way::kWithOptimizer) {
      EXPECT_EQ(step.report().replayed, 10);
      EXPECT_THROW(step(data.x.narrow(0, 0, 4) / 0, data.y.narrow(0, 0, 4)), NumericalError);
    }
    EXPECT_EQ(whole.report().eager_reason.find("backward()") != std::string::npos, way == Way::kWholeLoopInside);
    return at::cat({at::stack(losses), flat_parameters(*model)});
  };
  EXPECT_TRUE(close(train(Way::kWithOptimizer), train(Way::kEager), 1e-9));
  EXPECT_TRUE(close(train(Way::kWholeLoopInside), train(Way::kEager), 1e-9));
}

}  // namespace
}  // namespace credence::test
