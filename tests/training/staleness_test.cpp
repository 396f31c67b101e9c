#include "support/models.h"

// Each way in which C++ state can change under a recording.
namespace credence::test {
namespace {

namespace nn = torch::nn;
using testing::HasSubstr;

struct GainImpl : nn::Module {
  Tensor forward(const Tensor& x) { return x * gain; }
  double gain = 1;
};
TORCH_MODULE(Gain);

struct Parts {
  nn::Linear linear{3, 4};
  nn::LeakyReLU activation;
  nn::Dropout dropout{0.3};
  Gain gain;
  layers::KLDivergence kl;
  layers::GP gp{layers::GPOptions(2).inducing(5)};
  Sequential model{
      linear, activation, dropout, pure(gain), layers::IndependentNormal(2), kl, gp, layers::GaussianLikelihood()};
};

struct Change {
  std::string name;
  void (*apply)(Parts&, EpochEnd&);
};

void PrintTo(const Change& change, std::ostream* stream) { *stream << change.name; }

class ChangeDuringFit : public testing::TestWithParam<Change> {};

// The change comes after run 2, and the next comparison with the eager step would be run 8.
TEST_P(ChangeDuringFit, TakesEffectAsItWouldEagerly) {
  const Data data = make_data(11);
  const auto train = [&](bool replay, bool change) {
    seed(0);
    Parts parts;
    const auto options = FitOptions().epochs(6).batch_size(8).replay(replay).on_epoch_end([&](EpochEnd& end) {
      if (change && end.epoch == 2) GetParam().apply(parts, end);
    });
    const History history = fit(parts.model, data.x, data.y, options);
    if (replay) {
      EXPECT_EQ(history.replayed_steps, GetParam().name == "GradientHook" ? 6 : 12) << history.eager_reason;
    }
    return at::cat({flat_parameters(*parts.model), at::tensor(history.loss, at::kDouble)});
  };
  const Tensor eager = train(false, true);
  EXPECT_TRUE(close(train(true, true), eager, 1e-8));
  EXPECT_FALSE(close(train(false, false), eager, 1e-6));
}

INSTANTIATE_TEST_SUITE_P(
    Staleness, ChangeDuringFit,
    testing::Values(
        Change{"LearningRate", [](Parts&, EpochEnd& end) { end.optimizer.param_groups()[0].options().set_lr(0.1); }},
        Change{"KLWeight", [](Parts&, EpochEnd& end) { end.kl_weight = 0.1; }},
        Change{"StockOption", [](Parts& p, EpochEnd&) { p.activation->options.negative_slope(0.5); }},
        Change{"OurOption", [](Parts& p, EpochEnd&) { p.gp->options.jitter(0.1); }},
        Change{"Prior", [](Parts& p, EpochEnd&) { p.kl->options.prior(dist::Normal(1, 3)); }},
        Change{"ParameterPrior", [](Parts& p, EpochEnd&) { p.gp->q_mu.prior(dist::Normal(1, 0.1)); }},
        Change{"UsersField", [](Parts& p, EpochEnd&) { p.gain->gain = 2; }},
        Change{"Frozen", [](Parts& p, EpochEnd&) { freeze(p.linear); }},
        Change{"EvaluationMode", [](Parts& p, EpochEnd&) { p.dropout->eval(); }},
        Change{"ReplacedMember", [](Parts& p, EpochEnd&) { p.linear->bias = at::ones({4}, at::kDouble); }},
        Change{"ReplacedData", [](Parts& p, EpochEnd&) { p.linear->bias.set_data(at::ones({4}, at::kDouble)); }},
        Change{"WrittenData", [](Parts& p, EpochEnd&) { p.linear->bias.data().mul_(3); }},
        Change{"OptimizerParameters",
               [](Parts&, EpochEnd& end) { end.optimizer.param_groups()[0].params().pop_back(); }},
        Change{"OptimizerState", [](Parts&, EpochEnd& end) { end.optimizer.state().clear(); }},
        Change{"GradientHook",
               [](Parts& p, EpochEnd&) { p.linear->weight.register_hook([](const Tensor& g) { return -g; }); }}),
    testing::PrintToStringParamName());

struct CountingImpl : nn::Module {
  Tensor forward(const Tensor& x) { return x * (++calls > 5 ? 2 : 1); }
  int calls = 0;
};
TORCH_MODULE(Counting);

struct SubclassImpl : layers::DenseImpl {
  using DenseImpl::DenseImpl;
};

struct OwnKernelImpl : kernels::Matern12Impl {};

struct OwnBijector final : Transform {
  [[nodiscard]] std::string name() const override { return "Own"; }
  [[nodiscard]] Tensor forward(const Tensor& x) const override { return x; }
  [[nodiscard]] Tensor inverse(const Tensor& y) const override { return y; }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override { return {x, at::zeros_like(x)}; }
};

TEST(Purity, UnknownCodeRunsEagerlyAndTheHistorySaysWhich) {
  using namespace layers;
  const auto [x, y] = make_data(6);
  const auto lambda = [](const Tensor& t) { return dist::Normal(t, 1); };
  const auto own_kernel = [] { return GP(GPOptions(2).kernel(nn::ModuleHolder<OwnKernelImpl>())); };
  const std::vector<std::pair<Sequential, std::string>> models = {
      {Sequential(Dense(2), Sequential(Counting()), GaussianLikelihood()), "Counting[1.0]"},
      {Sequential(Dense(2), DistributionLambda(lambda)), "DistributionLambda[1]"},
      {Sequential(Dense(2), nn::Functional(at::tanh), GaussianLikelihood()), "Functional[1]"},
      {Sequential(std::make_shared<SubclassImpl>(2), GaussianLikelihood()), "Subclass[0]"},
      {Sequential(own_kernel(), GaussianLikelihood()), "OwnKernel[0.kernel]"},
      {Sequential(Dense(4), IndependentNormal(2), KLDivergence(dist::Transformed(dist::Normal(0, 1), OwnBijector()))),
       "KLDivergence[2]"}};
  for (const auto& [model, culprit] : models) {
    const History history = fit(model, x, y, FitOptions().epochs(3));
    EXPECT_EQ(history.replayed_steps, 0);
    EXPECT_THAT(history.eager_reason, testing::AllOf(HasSubstr(culprit), HasSubstr("pure(")));
  }
  for (const Sequential& model :
       {Sequential(Dense(2), pure(DistributionLambda(lambda))), Sequential(pure(own_kernel()), GaussianLikelihood())}) {
    EXPECT_EQ(fit(model, x, y, FitOptions().epochs(3)).replayed_steps, 3);
  }
}

TEST(Purity, AChangeInsideAModuleOfUnknownSizeTakesEffect) {
  const Data data = make_data(40);
  const auto train = [&](bool replay, int64_t batch_size) {
    seed(0);
    Gain gain;
    const auto model = Sequential(layers::Dense(2), pure(nn::Sequential(gain)), layers::GaussianLikelihood());
    const auto options = FitOptions().epochs(6).batch_size(batch_size).replay(replay);
    return fit(model, data.x, data.y, FitOptions(options).on_epoch_end([&](EpochEnd&) { gain->gain *= 1.5; }));
  };
  for (const int64_t batch_size : {2, 40}) {
    const History history = train(true, batch_size);
    EXPECT_NEAR(history.loss.back(), train(false, batch_size).loss.back(), 1e-8);
    EXPECT_EQ(history.replayed_steps, batch_size == 2 ? 120 : 0);
    EXPECT_EQ(history.eager_reason.find("Gain[1.0]") == std::string::npos, batch_size == 2);
  }
}

TEST(Purity, AFalseClaimIsCaughtAndReported) {
  const auto [x, y] = make_data(6);
  const History history =
      fit(Sequential(layers::Dense(2), pure(Counting()), layers::GaussianLikelihood()), x, y, FitOptions().epochs(600));
  EXPECT_THAT(history.eager_reason, HasSubstr("disagreed"));
}

TEST(Purity, ASubclassOfAdamHasItsOwnStepCalled) {
  struct CountingAdam : torch::optim::Adam {
    using Adam::Adam;
    Tensor step(LossClosure closure) override { return ++steps, Adam::step(closure); }
    int steps = 0;
  };
  const auto [x, y] = make_data(6);
  const auto model = Sequential(layers::Dense(2), layers::GaussianLikelihood());
  CountingAdam optimizer(model->parameters());
  EXPECT_EQ(fit(model, optimizer, x, y, FitOptions().epochs(5)).replayed_steps, 5);
  EXPECT_EQ(optimizer.steps, 5);
}

}  // namespace
}  // namespace credence::test
