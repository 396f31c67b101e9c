#include <credence/credence.h>

#include "support/expect.h"

namespace credence::test {
namespace {

using namespace layers;

Tensor row_of(at::ArrayRef<double> values) { return at::tensor(values, at::kDouble).unsqueeze(0); }

struct HeadCase {
  Stage head;
  int64_t params_size;
  Tensor target;
  double log_prob;
  double first_mean;
};

/// The numbers are from reference_heads.py, for the input sin(1), sin(2), ...
std::vector<HeadCase> head_cases() {
  const Tensor real = row_of({0.3, -1.2});
  const Tensor second = row_of({0, 1, 0});
  return {
      {IndependentNormal(2), 4, real, -15.897923033, 0.841470985},
      {IndependentLogistic(2), 4, real, -5.778362569, 0.841470985},
      {IndependentBernoulli(2), 2, row_of({1, 0}), -1.606199320, 0.698774932},
      {IndependentPoisson(2), 2, row_of({3, 0}), -4.069701068, 2.319776825},
      {OneHotCategorical(3), 3, second, -0.874751961, 0.389621937},
      {CategoricalMixtureOfOneHotCategorical(3, 2), 8, second, -1.208585940, 0.350306898},
      {MixtureNormal(3, 2), 15, real, -3.777456944, 0.013881353},
      {MixtureLogistic(3, 2), 15, real, -3.672574622, 0.013881353},
  };
}

double nll_of(const Stage& head, const Tensor& x, const Tensor& y) {
  return loss(Sequential(head), {x, y}).nll.item<double>();
}

TEST(Heads, ReadTheirInputAsTensorFlowProbabilityDoes) {
  for (const auto& [head, size, target, log_prob, first_mean] : head_cases()) {
    SCOPED_TRACE(type_name(*head.module()));
    EXPECT_EQ(head.module()->as<DistributionLayer>()->params_size(), size);
    const Tensor x = at::arange(1, size + 1, at::kDouble).sin().unsqueeze(0);
    const Distribution p = to_distribution(head(x));
    EXPECT_NEAR(p.log_prob(target).item<double>(), log_prob, 2e-4);  // our scales are larger by 1e-6
    EXPECT_NEAR(p.mean().flatten()[0].item<double>(), first_mean, 1e-8);
    EXPECT_NEAR(nll_of(head, x, target), -p.log_prob(target).item<double>(), 1e-12);

    const Distribution many = to_distribution(head(x.expand({4, 5, size})));
    EXPECT_EQ(many.sample({6}).sizes().vec(), concatenate({6, 4, 5}, p.event_shape()));
    EXPECT_TRUE(throws([&] { head(at::zeros({2, size + 1})); }, {fmt::format("last size must be {}", size)}));
  }
  EXPECT_EQ(MixtureNormalImpl::params_size(3), MixtureNormal(3)->params_size());
  EXPECT_EQ(MixtureLogisticImpl::params_size(3, 4), MixtureLogistic(3, Shape{2, 2})->params_size());
  EXPECT_EQ(CategoricalMixtureOfOneHotCategoricalImpl::params_size(3, 2), 8);
}

TEST(Heads, StayFiniteAtExtremeOutputsInFloat32) {
  std::vector<HeadCase> cases = head_cases();
  cases.push_back({MixtureSameFamily(2, IndependentPoisson(2)), 6, row_of({3, 0}), 0, 0});
  cases.push_back({MixtureSameFamily(2, MultivariateNormalTriL(2)), 12, row_of({3, 0}), 0, 0});
  cases.push_back({MixtureSameFamily(2, Categorical(3)), 8, row_of({1}), 0, 0});
  for (const HeadCase& each : cases) {
    SCOPED_TRACE(type_name(*each.head.module()));
    const Tensor x = (200 * at::randint(2, {500, each.params_size}, make_generator(0), at::kFloat) - 100);
    const Tensor y = each.target.to(at::kFloat).repeat({500, 1});
    const auto model = Sequential(each.head);
    auto step = compile([&](const Tensor& raw) {
      const Tensor total = loss(model, {raw, y}).total;
      return std::pair(total, torch::autograd::grad({total}, {raw})[0]);
    });
    x.requires_grad_();
    for (int call = 0; call < 3; ++call) {
      const auto [total, gradient] = step(x);
      EXPECT_TRUE(total.isfinite().item<bool>() && gradient.isfinite().all().item<bool>());
    }
    EXPECT_EQ(step.report().eager_reason, "");
    EXPECT_THAT(step.report().library_calls, testing::IsEmpty());
  }
}

TEST(Heads, APoissonRateIsPulledBackFromEitherExtreme) {
  const Tensor x = at::tensor({-200.0F, 100.0F}).unsqueeze(1).requires_grad_();
  loss(Sequential(IndependentPoisson(1)), {x, at::full({2}, 3)}).total.backward();
  EXPECT_FLOAT_EQ(x.grad()[0].item<float>(), -1.5);
  EXPECT_NEAR(x.grad()[1].item<double>() / std::exp(30), 0.5, 1e-4);
}

TEST(Heads, LabelsMayBeIntegersOrWholeFloatsInAVectorOrAColumn) {
  const Tensor x = at::randn({6, 3}, make_generator(0), at::kDouble);
  const Tensor labels = at::arange(6) % 3;
  const auto expected = at::cross_entropy_loss(x, labels).item<double>();
  for (const Tensor& y : {labels, labels.unsqueeze(1), labels.to(at::kFloat), labels.to(at::kByte).unsqueeze(1)}) {
    Sequential(Categorical(3))->build(x, y);
    EXPECT_NEAR(nll_of(Categorical(3), x, y), expected, 1e-12);
  }
  EXPECT_NEAR(nll_of(Categorical(3), row_of({0, -dist::kInfinity, 0}), row_of({2})), std::log(2), 1e-12);
}

TEST(Heads, SoftTargetsTrainByCrossEntropy) {
  const Tensor x = at::randn({5, 8}, make_generator(0), at::kDouble);
  const Tensor soft = at::randn({5, 3}, make_generator(1), at::kDouble).softmax(1);
  const Tensor logits = x.slice(1, 0, 3);
  EXPECT_NEAR(nll_of(OneHotCategorical(3), logits, soft), at::cross_entropy_loss(logits, soft).item<double>(), 1e-12);

  const Tensor weights = x.slice(1, 0, 2).softmax(1);
  const Tensor each = x.slice(1, 2).view({5, 2, 3});
  const Tensor probs = (weights.unsqueeze(2) * each.softmax(2)).sum(1);
  EXPECT_NEAR(nll_of(CategoricalMixtureOfOneHotCategorical(3, 2), x, soft),
              at::cross_entropy_loss(probs.log(), soft).item<double>(), 1e-12);

  const Tensor grey = soft.unsqueeze(1);
  const Tensor masses = (each.sigmoid().pow(grey) * (-each).sigmoid().pow(1 - grey)).prod(2);
  EXPECT_NEAR(nll_of(MixtureSameFamily(2, IndependentBernoulli(3)), x, soft),
              -(weights * masses).sum(1).log().mean().item<double>(), 1e-12);
}

TEST(Heads, RefuseTargetsOutsideTheSupportBeforeTheFirstStep) {
  const auto fits = [](const Stage& head, const Tensor& good, double last) {
    return [=] {
      const Tensor y = good.repeat({3000, 1});
      y[2999][-1] = last;
      const int64_t size = head.module()->as<DistributionLayer>()->params_size();
      fit(Sequential(Dense(size), head), at::zeros({3000, 1}), y);
    };
  };
  EXPECT_TRUE(throws(fits(IndependentPoisson(2), row_of({0, 7}), 1.5), {"y[2999, 1] is 1.5", "whole"}));
  EXPECT_TRUE(throws(fits(MixtureSameFamily(2, IndependentPoisson(1)), row_of({0}), -1), {"y[2999, 0] is -1"}));
  EXPECT_TRUE(throws(fits(Categorical(3), row_of({2}).to(at::kLong), 3), {"y[2999, 0] is 3", "from 0 to 2"}));
  EXPECT_TRUE(throws(fits(Categorical(3), row_of({2}), 0.5), {"y[2999, 0] is 0.5"}));
  EXPECT_TRUE(throws(fits(OneHotCategorical(2), row_of({1, 0}), -1), {"y[2999, 1] is -1"}));
  EXPECT_TRUE(throws(fits(CategoricalMixtureOfOneHotCategorical(2, 3), row_of({1, 0}).to(at::kLong), 1),
                     {"the sum of y[2999] is 2"}));
}

TEST(Heads, RefuseBadOptions) {
  EXPECT_TRUE(throws([] { return Categorical(1); }, {"classes is 1", "IndependentBernoulli"}));
  EXPECT_TRUE(throws([] { return OneHotCategorical(Shape{2, 2}); }, {"OneHotCategorical", "[2, 2]"}));
  EXPECT_TRUE(throws([] { return MixtureNormal(0); }, {"components is 0"}));
  EXPECT_TRUE(throws([] { return Variable(0); }, {"shape is [0]"}));
  EXPECT_TRUE(throws([] { return Variable(VariableOptions(2).start(at::ones({3}))); }, {"start has shape [3]"}));
  EXPECT_TRUE(throws([] { return ToTensor(ToTensor::Function()); }, {"function is empty"}));
  EXPECT_TRUE(throws([] { MixtureSameFamily(2, torch::nn::Tanh())(at::ones({3, 4})); }, {"gives a tensor"}));
}

TEST(Heads, AnyLayerMayBeAComponent) {
  const auto unit = DistributionLambda([](const Tensor& t) { return dist::Normal(t, 1); });
  MixtureSameFamily mixture(2, unit);
  const Distribution p = mixture(row_of({0, 0, -1, -1, 1, 1}));
  EXPECT_EQ(p.event_shape(), Shape{2});
  // The two elements come from the same component.
  EXPECT_NEAR(p.log_prob(row_of({1, 1})).item<double>(), std::log(0.5 + 0.5 * std::exp(-4)) - math::kLogTwoPi, 1e-12);
  EXPECT_TRUE(throws([&] { mixture(at::ones({1, 5})); }, {"[1, 5]", "2 logits"}));
  EXPECT_TRUE(throws([&] { return mixture->params_size(); }, {"DistributionLambda", "no params_size"}));
  EXPECT_EQ(MixtureSameFamily(2, MixtureNormal(3))->params_size(), 20);
}

TEST(ToTensor, TheChoiceReachesTheNextLayerAndSurvivesKLDivergence) {
  const Tensor x = row_of({1, -2, 0, 0}).requires_grad_();
  const auto through = [&](const Stage& head) {
    Tensor seen;
    const auto last = DistributionLambda([&](const Tensor& t) { return dist::Normal(seen = t, 1); });
    const auto model = Sequential(head, KLDivergence(dist::Laplace(0.0, 1.0)), last);
    EXPECT_EQ(loss(model, {x, row_of({0, 0})}).kl.size(), 1);
    return seen;
  };
  const auto event = [](const ToTensor& choice) { return EventOptions(2).to_tensor(choice); };
  EXPECT_FALSE(close(through(IndependentNormal(2)), row_of({1, -2})));
  EXPECT_TRUE(close(through(IndependentNormal(event(ToTensor::kMean))), row_of({1, -2})));
  EXPECT_TRUE(close(through(IndependentLogistic(event(ToTensor::kMode))), row_of({1, -2})));
  EXPECT_TRUE(close(through(IndependentNormal(event(&Distribution::stddev))), row_of({1, 1}) * std::log(2), 1e-5));
  const auto lambda = [](const Tensor& t) { return dist::Normal(t.slice(1, 0, 2), 1); };
  EXPECT_TRUE(close(through(DistributionLambda(lambda, ToTensor::kMean)), row_of({1, -2})));

  const Tensor six = row_of({0, 0, 1, 0, 3, 0});
  EXPECT_TRUE(close(to_tensor(MixtureNormal(2, EventOptions(1).to_tensor(ToTensor::kMean))(six)), row_of({2})));
  EXPECT_TRUE(close(to_tensor(MultivariateNormalTriL(event(ToTensor::kMean))(six.slice(1, 1))), row_of({0, 1})));
  const Tensor label = to_tensor(Categorical(CategoricalOptions(6).to_tensor(ToTensor::kMode))(six));
  EXPECT_TRUE(label.equal(row_of({4})[0]) && label.is_floating_point());
}

TEST(ToTensor, AFunctionIsReplayedOnlyIfItIsMarkedPure) {
  const auto upper = [](const Distribution& d) { return d.mean() + d.stddev(); };
  const Tensor x = at::randn({8, 2}, make_generator(0));
  const auto history = [&](const ToTensor& choice) {
    const auto model = Sequential(Dense(4), IndependentNormal(EventOptions(2).to_tensor(choice)), IndependentNormal(1));
    return fit(model, x, x.sum(1), FitOptions().epochs(3));
  };
  EXPECT_THAT(history(upper).eager_reason, testing::HasSubstr("IndependentNormal[1]"));
  EXPECT_EQ(history(pure(upper)).replayed_steps, 3);
}

TEST(ToTensor, TrainingThroughADiscreteModeIsRefused) {
  const auto model =
      Sequential(Dense(2), IndependentBernoulli(EventOptions(2).to_tensor(ToTensor::kMode)), IndependentNormal(1));
  EXPECT_TRUE(throws([&] { fit(model, at::ones({4, 1}), at::ones({4})); }, {"IndependentBernoulli[1]", "no gradient"}));
}

}  // namespace
}  // namespace credence::test
