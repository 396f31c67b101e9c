#include "kernels/table.h"

namespace credence::test {
namespace {

Tensor quarters(int64_t rows) { return at::arange(2 * rows, at::kDouble).view({rows, 2}) / 4; }

means::Linear given_linear(int64_t inputs) {
  means::Linear linear;
  linear->weight.initialize(quarters(inputs));
  linear->bias.initialize(at::tensor({0.5, -1.0}, at::kDouble));
  return linear;
}

Tensor built_values(const Shared<means::MeanFunction>& mean, const Tensor& x, const Tensor& targets = {}) {
  if (targets.defined()) mean->start_from_targets(x, targets);
  mean->build(x, 2, /*is_hidden=*/false);
  return mean->forward(x).expand({x.size(0), 2});
}

TEST(Means, MatchGPflow) {
  const Tensor x = from_gpflow("a").view({-1, 3});
  means::Polynomial polynomial(3);
  polynomial->weight.initialize(quarters(20));
  const means::Linear linear = given_linear(3);
  const means::Constant constant(means::ConstantOptions().c({2, -3}));
  EXPECT_TRUE(close(built_values(polynomial, x).flatten(), from_gpflow("MeanPolynomial")));
  EXPECT_TRUE(close(built_values(linear * constant + linear, x).flatten(), from_gpflow("MeanNested")));
  EXPECT_TRUE(close(built_values(means::Switched(constant, means::Identity(), given_linear(2)), x).flatten(),
                    from_gpflow("MeanSwitched")));
}

TEST(Means, StartAtTheLevelOfTheTargets) {
  const Tensor x = kernel_points({30});
  const Tensor y = x.narrow(1, 1, 2) + 1000;
  const means::MeanFunctions all = {means::Constant(), means::Linear(), means::Polynomial(2),
                                    means::Linear() + means::Constant(), means::Linear() * means::Polynomial(1)};
  for (const auto& mean : all) EXPECT_TRUE(close(built_values(mean, x, y), y.mean(0).expand_as(y)));
  const Tensor by_label = built_values(means::Switched(means::Constant(), means::Linear(), means::Constant()), x, y);
  EXPECT_TRUE(close(by_label.select(1, 1), y.select(1, 1)));
}

TEST(Means, AProductOfDefaultsHasAGradient) {
  const means::Linear first;
  const Tensor total = built_values(first * means::Linear(), kernel_points({5})).sum();
  EXPECT_TRUE(close(gradients(total, {first->bias.raw()})[0], at::full({2}, 5)));
}

TEST(Means, WrapAnyModule) {
  const Tensor x = kernel_points({5}).to(at::kFloat);
  torch::nn::Sequential stock(torch::nn::Linear(3, 4), torch::nn::Tanh(), torch::nn::Linear(4, 2));
  const means::FromModule mean(stock);
  EXPECT_TRUE(built_values(mean, x).equal(stock->forward(x)));
  const auto copy = std::dynamic_pointer_cast<means::FromModuleImpl>(mean->clone());
  EXPECT_NE(copy->inner, mean->inner);
  EXPECT_TRUE(copy->forward(x).equal(stock->forward(x)));
  layers::Dense dense(2);
  const Tensor values = built_values(means::FromModule(Sequential(dense)), x);
  EXPECT_TRUE(values.equal(dense(x)));
}

TEST(Means, BadInputIsRefusedByName) {
  const Tensor x = from_gpflow("a").view({-1, 3});
  const auto on_x = [&](const Shared<means::MeanFunction>& mean) { return [=] { built_values(mean, x); }; };
  EXPECT_TRUE(throws(on_x(means::Switched(means::Zero(), means::Zero())), {"Switched: index[1] is 2", "0 to 1"}));
  EXPECT_TRUE(throws(on_x(means::Constant(means::ConstantOptions().c({1, 2, 3}))), {"3 values", "2 outputs"}));
  EXPECT_TRUE(throws(on_x(means::FromModule(torch::nn::Tanh())), {"gave [4, 3]", "[rows, 2]"}));
  EXPECT_TRUE(throws(on_x(means::Polynomial(200)), {"degree 200", "too many terms"}));
}

}  // namespace
}  // namespace credence::test
