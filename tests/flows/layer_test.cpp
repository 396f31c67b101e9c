#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;

flows::NetworkOptions small_network() { return flows::NetworkOptions().hidden({16, 16}); }

/// y = x^2 + 0.3 noise, for a standard normal x.
Tensor banana(int64_t rows) {
  const Tensor x = at::randn({rows}, at::kDouble);
  return at::stack({x, x * x + 0.3 * at::randn_like(x)}, 1);
}

double average(const Tensor& values) { return values.mean().item<double>(); }

TEST(Flow, LearnsADensityInAnyUnits) {
  seed(0);
  const Tensor units = at::tensor({1e4, 1e-3}, at::kDouble);
  const Tensor test = banana(2000);
  const Tensor truth = dist::Normal(0, 1).log_prob(test.select(1, 0)) +
                       dist::Normal(test.select(1, 0).square(), 0.3).log_prob(test.select(1, 1)) - units.log().sum();
  const auto net = small_network();
  for (const Flow& flow : {Flow(flows::RealNVP(net), flows::RealNVP(net)),
                           Flow(flows::MaskedAutoregressive(net), flows::LULinear(), flows::ActNorm()),
                           Flow(flows::SplineCoupling(net), flows::SplineCoupling(net)), Flow()}) {
    const auto model = Sequential(flow);
    const History history = fit(model, (banana(128 * 400) + 50) * units, FitOptions().epochs(1));
    EXPECT_EQ(history.replayed_steps, history.steps) << history.eager_reason;
    fit(model, (banana(128 * 400) + 50) * units, FitOptions().epochs(1).learning_rate(5e-4));
    EXPECT_NEAR(average(predict(model, test).log_prob((test + 50) * units)), average(truth), 0.1) << flow;
  }
}

TEST(Flow, LearnsTwoModesThatDependOnTheInput) {
  seed(0);
  const Tensor x = 1 + at::rand({128 * 600}, at::kDouble);
  const Tensor y = x * at::randn_like(x).sign() + 0.2 * at::randn_like(x);
  const auto model = Sequential(Flow(FlowOptions().conditional(true)));
  for (const double rate : {2e-3, 2e-4}) fit(model, 1000 * x, y, FitOptions().epochs(1).learning_rate(rate));
  const Tensor query = at::tensor({1.2, 1.8}, at::kDouble);
  const Distribution p = predict(model, 1000 * query);
  const double at_mode = dist::Normal(0, 0.2).log_prob(0).item<double>() - std::log(2);
  EXPECT_TRUE(close(p.log_prob(-query.unsqueeze(1)), at::full({2}, at_mode), 0.35));
  EXPECT_LT(p.log_prob(at::zeros({1})).max().item<double>(), -2);
  EXPECT_TRUE(close(p.stddev().squeeze(1), (query * query + 0.04).sqrt(), 0.05));
}

/// A fixed decoder for y = z1 - z0^2 + noise, whose posterior at y = 0 is curved.
Sequential curved_posterior(const std::optional<Stage>& flow) {
  auto model = Sequential(Dense(4), IndependentNormal(2));
  if (flow) model->push_back(*flow);
  model->push_back(KLDivergence());
  model->push_back(DistributionLambda(
      pure([](const Tensor& z) { return dist::Normal(z.select(1, 1) - z.select(1, 0).square(), 0.2); })));
  return model;
}

TEST(PosteriorFlow, BringsTheBoundCloseToTheEvidence) {
  seed(0);
  const Tensor z = at::linspace(-6, 6, 1201, at::kDouble);
  const Tensor joint = dist::Normal(0, 1).log_prob(z) + dist::Normal(-z * z, std::sqrt(1.04)).log_prob(0);
  const auto evidence = (joint.exp().sum() * 0.01).log().item<double>();
  const Tensor x = at::zeros({128, 1}, at::kDouble);
  const auto gap = [&](const Sequential& model) {
    fit(model, x, x, FitOptions().epochs(1000));
    return evidence + loss(model, {x, x}, LossOptions().samples(100)).total.item<double>();
  };
  EXPECT_GT(gap(curved_posterior({})), 0.5);
  EXPECT_NEAR(gap(curved_posterior(PosteriorFlow())), 0.04, 0.05);
}

/// A shift that refuses to be inverted.
struct OneWayImpl : Copyable<OneWayImpl, flows::Step> {
  OneWayImpl() { reset(); }
  void reset() final { shift = declare("shift"); }
  void build(const flows::Site& site) override { shift.initialize(at::ones({site.size}, site.options)); }
  [[nodiscard]] flows::FlowMap map() const override {
    return {
        "OneWay", shift.raw().size(0), {shift.value()}, [](const auto& w, const Tensor& x, const Tensor&, auto way) {
          require(way == flows::Direction::kForward, "the slow direction was used");
          return Mapped{x + w[0], at::zeros({}, x.options())};
        }};
  }
  Parameter shift;
};
TORCH_MODULE(OneWay);

TEST(PosteriorFlow, TheKLTermAndTheDecoderShareOneDrawAndNothingIsInverted) {
  const auto [x, y] = make_data(6);
  Tensor seen;
  const auto decode = [&](const Tensor& z) { return dist::Normal(seen = z, 1); };
  const auto encode = [](const Tensor& t) { return dist::Normal(t.narrow(1, 0, 2), 0.5); };
  auto model =
      Sequential(DistributionLambda(encode), PosteriorFlow(OneWay()), KLDivergence(), DistributionLambda(decode));
  model->build(x, y);
  const Tensor kl = loss(model, {x, y}).kl.front().value;
  const Tensor ratio = dist::Normal(x.narrow(1, 0, 2) + 1, 0.5).log_prob(seen) - dist::Normal(0, 1).log_prob(seen);
  EXPECT_TRUE(close(kl, ratio.sum(1).mean()));
}

TEST(TrainedPrior, LearnsTheDensityOfTheCodes) {
  seed(0);
  const Tensor x = banana(128 * 400);
  const Flow flow(flows::MaskedAutoregressive{small_network()});
  const GaussianMixture mixture(GaussianMixtureOptions(16).covariance(Covariance::kFull));
  for (const Stage& prior : {Stage(flow), Stage(mixture)}) {
    const auto code = DistributionLambda(pure([](const Tensor& t) { return dist::Normal(t, 0.01); }));
    const auto model = Sequential(code, KLDivergence(prior), code);
    const History history = fit(model, x, x, FitOptions().epochs(1));
    EXPECT_EQ(history.replayed_steps, history.steps) << history.eager_reason;
    // With so narrow a posterior, the KL term is the difference between the data's entropy and its own.
    EXPECT_NEAR(loss(model, {x, x}).kl.front().value.item<double>(), std::log(0.3) - (2 * std::log(0.01)), 0.15)
        << prior.module()->name();
  }
}

TEST(Flow, AConditionalOneServesAsAPosterior) {
  seed(0);
  const auto [x, y] = make_data(30);
  const auto encoder =
      Sequential(Flow(FlowOptions(flows::InverseAutoregressive(small_network())).conditional(true).size(4)));
  const History history =
      fit(Sequential(encoder, KLDivergence(), Dense(4), IndependentNormal(2)), x, y, FitOptions().epochs(50));
  EXPECT_LT(history.loss.back(), history.loss.front());
  EXPECT_EQ(predict(encoder, x).mean().sizes(), at::IntArrayRef({30, 4}));
}

TEST(Flow, APredictionOutlivesTrainingAndConverts) {
  const auto [x, y] = make_data(30);
  for (const bool conditional : {false, true}) {
    const auto net = small_network();
    auto model = Sequential(
        Flow(FlowOptions(flows::RealNVP(net), flows::ActNorm(), flows::LULinear()).conditional(conditional)));
    fit(model, x, y, FitOptions().epochs(5));
    const Distribution p = predict(model, x);
    const Tensor before = p.log_prob(y);
    fit(model, x, y, FitOptions().epochs(5));
    EXPECT_FALSE(close(predict(model, x).log_prob(y), before, 1e-4));
    model->to(at::kFloat);
    EXPECT_TRUE(p.log_prob(y).equal(before));
    const Tensor narrow = p.to(at::kFloat).log_prob(y);
    EXPECT_EQ(narrow.scalar_type(), at::kFloat);
    EXPECT_TRUE(close(narrow, before, 1e-4));
  }
}

TEST(Flow, ItsMeanFeedsAReplayedStep) {
  seed(0);
  const auto [x, y] = make_data(8);
  const auto model = Sequential(Dense(4), IndependentNormal(2), PosteriorFlow(flows::RealNVP(small_network())), Mean(),
                                GaussianLikelihood());
  const History history = fit(model, x, y, FitOptions().epochs(10));
  EXPECT_EQ(history.replayed_steps, 10) << history.eager_reason;
  EXPECT_LT(history.loss.back(), history.loss.front());
}

TEST(Flow, ActNormStartsFromTheDataThatReachIt) {
  const flows::ActNorm step;
  const Tensor points = 3 * banana(100) + 2;
  step.ptr()->build({.size = 2, .options = points.options(), .points = points});
  const Tensor x = step->bijector().inverse(points);
  EXPECT_TRUE(close(x.mean(0), at::zeros({2})));
  EXPECT_TRUE(close(x.square().mean(0), at::ones({2})));
}

TEST(Flow, TakesAConstantColumnAndInfiniteValues) {
  const Tensor x = at::stack({at::randn({40}), at::full({40}, 7.0)}, 1);
  const auto model = Sequential(Flow());
  EXPECT_TRUE(std::isfinite(fit(model, x, FitOptions().epochs(20)).loss.back()));
  const Tensor odd = at::tensor({INFINITY, 7.0F, NAN, 7.0F}).view({2, 2});
  EXPECT_TRUE(close(predict(model, x).log_prob(odd), at::tensor({-INFINITY, NAN})));
}

TEST(Flow, RefusesWhatItCannotModel) {
  const Data data = make_data(10);
  const auto builds = [&](const Sequential& model) { return [model, &data] { model.ptr()->build(data.x, data.y); }; };
  const auto conditional = [] { return FlowOptions().conditional(true); };
  EXPECT_TRUE(throws([] { flows::RealNVP(flows::NetworkOptions().hidden({4, 0})); }, {"hidden is [4, 0]"}));
  EXPECT_TRUE(throws([] { flows::SplineCoupling(flows::NetworkOptions().bins(1)); }, {"bins is 1"}));
  EXPECT_TRUE(throws(builds(Sequential(Flow(flows::RealNVP(flows::NetworkOptions().order(Shape{0, 0}))))),
                     {"Flow[0]", "order is [0, 0]"}));
  EXPECT_TRUE(throws(builds(Sequential(Flow(FlowOptions().size(5)))), {"size is 5", "2 columns"}));
  EXPECT_TRUE(throws(builds(Sequential(Flow(conditional()), Dense(4), IndependentNormal(2))), {"FlowOptions::size"}));
  EXPECT_TRUE(throws(builds(Sequential(Dense(2), PosteriorFlow())), {"PosteriorFlow[1]", "is a tensor"}));
  EXPECT_TRUE(throws(builds(Sequential(Dense(4), IndependentNormal(2), KLDivergence(Flow(conditional().size(2))))),
                     {"KLDivergence[2]", "density model"}));
  auto model = Sequential(Flow(conditional()));
  EXPECT_TRUE(throws([&] { model->build(data.x); }, {"y is missing"}));
  EXPECT_TRUE(throws([&] { predict(model, data.x); }, {"no values yet"}));
  model->build(data.x, data.y);
  EXPECT_TRUE(throws([&] { predict(model, data.y); }, {"Flow[0]", "must be 3"}));
}

}  // namespace
}  // namespace credence::test
