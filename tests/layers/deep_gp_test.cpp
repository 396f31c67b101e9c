#include <gtest/gtest.h>

#include "support/models.h"

namespace credence::test {
namespace {

Shape gp_widths(const DeepGPOptions& options, int64_t columns) {
  Sequential model = deep_gp(DeepGPOptions(options).inducing(5));
  model->build(torch::randn({60, columns}), torch::randn({60, options.outputs()}));
  Shape widths;
  for (const Stage& stage : model->stages()) {
    if (const auto* gp = stage.module()->as<layers::GP>()) widths.push_back(gp->q_mu.raw().size(1));
  }
  return widths;
}

FitOptions brief_fit(int64_t rows, int64_t epochs) { return deep_gp_fit_options(rows).epochs(epochs); }

TEST(DeepGP, TakesItsWidthsFromTheData) {
  seed(0);
  EXPECT_EQ(gp_widths({}, 3), Shape({3, 1}));
  EXPECT_EQ(gp_widths(DeepGPOptions().layers(1), 3), Shape({1}));
  EXPECT_EQ(gp_widths(DeepGPOptions().layers(3).outputs(2), 40), Shape({30, 30, 2}));
  EXPECT_EQ(gp_widths(DeepGPOptions().width(5), 3), Shape({5, 1}));
}

TEST(DeepGP, AFailedBuildLeavesTheWidthOpen) {
  Sequential model = deep_gp(DeepGPOptions().inducing(5));
  EXPECT_THROW(model->build(torch::randn({20, 2}), torch::randn({20, 3})), std::invalid_argument);
  model->build(torch::randn({20, 4}), torch::randn({20, 1}));
  EXPECT_EQ(model->at<layers::GPImpl>(1).q_mu.raw().size(1), 4);
}

TEST(DeepGP, GivesEachLayerItsOwnKernel) {
  seed(0);
  const kernels::Matern32 kernel;
  const Sequential model = deep_gp(DeepGPOptions().inducing(5).kernel(kernel));
  const Tensor x = torch::randn({30, 2}, torch::kDouble);
  fit(model, x, x.prod(1), brief_fit(30, 5));
  const auto& hidden = model->at<layers::GPImpl>(1);
  EXPECT_NE(hidden.kernel, model->at<layers::GPImpl>(2).kernel);
  EXPECT_NE(dynamic_cast<kernels::Matern32Impl*>(hidden.kernel.get()), nullptr);
  EXPECT_FALSE(kernel->is_built());
}

TEST(DeepGP, TrainsTheMeansOnlyOnEnoughRows) {
  const auto trains = [](int64_t rows, std::optional<bool> choice) {
    const Sequential model = deep_gp(DeepGPOptions().inducing(5).train_means(choice));
    const Tensor x = torch::randn({rows, 3}, torch::kDouble);
    fit(model, x, x.prod(1), brief_fit(rows, 3));
    return !model->at<layers::GPImpl>(1).mean->forward(x).equal(x);
  };
  seed(0);
  EXPECT_FALSE(trains(44, {}));
  EXPECT_TRUE(trains(45, {}));
  EXPECT_TRUE(trains(44, true));
  EXPECT_FALSE(trains(45, false));
}

TEST(DeepGP, DoesNotDependOnUnits) {
  const auto score = [](double unit, double level) {
    seed(0);
    const Tensor x = torch::randn({40, 2}, torch::kDouble) * unit + level;
    const Tensor y = ((x - level) / unit).sin().sum(1, true) * unit - level;
    const Sequential model = deep_gp(DeepGPOptions().inducing(8));
    fit(model, x, y, brief_fit(40, 10));
    return predict(model, x).log_prob(y).mean().item<double>() + std::log(unit);
  };
  EXPECT_NEAR(score(1e4, 3e5), score(1, 0), 1e-4);
}

TEST(DeepGP, FitsAStepBetterThanOneGP) {
  const auto score = [](int64_t depth) {
    seed(0);
    const Tensor x = torch::rand({600, 1}, torch::kDouble) - 0.5;
    const Tensor y = x.sign() + 0.05 * torch::randn_like(x);
    const Sequential model = deep_gp(DeepGPOptions().layers(depth).inducing(15));
    const History history = fit(model, x.slice(0, 0, 200), y.slice(0, 0, 200), brief_fit(200, 3000));
    EXPECT_GT(history.replayed_steps, history.steps * 9 / 10) << history.eager_reason;
    return predict(model, x.slice(0, 200)).log_prob(y.slice(0, 200)).median().item<double>();
  };
  // The true density has a median of 1.85.
  const double deep = score(2);
  EXPECT_GT(deep, 1.2);
  EXPECT_GT(deep, score(1) + 0.5);
}

TEST(DeepGP, StandardizesOnlyRealTargets) {
  seed(0);
  const auto size_with = [](const Stage& likelihood) {
    return deep_gp(DeepGPOptions().likelihood(likelihood))->size();
  };
  EXPECT_EQ(size_with(layers::StudentTLikelihood()), 5);
  EXPECT_EQ(size_with(layers::PoissonLikelihood()), 4);
  EXPECT_EQ(deep_gp(DeepGPOptions().standardize_inputs(false).standardize_targets(false))->size(), 3);

  const Tensor x = torch::randn({200, 2}, torch::kDouble);
  const Tensor labels = (x.prod(1, true) > 0).to(torch::kDouble);
  const Sequential model = deep_gp(DeepGPOptions().inducing(12).likelihood(layers::BernoulliLikelihood()));
  fit(model, x, labels, brief_fit(200, 300));
  EXPECT_LT((predict(model, x).mean().round() - labels).abs().mean().item<double>(), 0.1);
}

TEST(DeepGP, FitOptionsGiveEvenBatchesAndBoundedSteps) {
  EXPECT_EQ(deep_gp_fit_options(10).batch_size(), 10);
  EXPECT_EQ(deep_gp_fit_options(258).batch_size(), 129);
  EXPECT_EQ(deep_gp_fit_options(258).epochs(), 3000);
  EXPECT_EQ(deep_gp_fit_options(256'000).epochs(), 20);
  EXPECT_EQ(deep_gp_fit_options(100'000'000).epochs(), 1);
}

TEST(DeepGP, RefusesBadOptions) {
  EXPECT_TRUE(throws([] { deep_gp(DeepGPOptions().layers(0)); }, {"deep_gp: layers is 0"}));
  EXPECT_TRUE(throws([] { deep_gp(DeepGPOptions().width(-1)); }, {"deep_gp: width is -1"}));
  EXPECT_TRUE(throws([] { deep_gp_fit_options(0); }, {"rows is 0"}));
  EXPECT_TRUE(throws([] { layers::GP(layers::GPOptions(3).narrow_to_inputs(true).latents(2)); }, {"narrow_to_inputs"}));
}

}  // namespace
}  // namespace credence::test
