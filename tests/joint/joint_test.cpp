#include <credence/credence.h>

#include <numbers>

#include "support/expect.h"

namespace credence {
namespace {

using test::close;
using test::throws;

Tensor numbers(std::initializer_list<double> values) { return torch::tensor(std::vector(values), torch::kDouble); }

double log_normal(double x, double mean, double scale) {
  return (-0.5 * std::pow((x - mean) / scale, 2)) - std::log(scale * std::sqrt(2 * std::numbers::pi));
}

Joint scale_model() {
  return Joint([](Trace& t) {
    const Tensor scale = t.sample("scale", dist::Exponential(1.0));
    t.deterministic("variance", scale.square());
    t.sample("y", dist::Sample(dist::Normal(0.0, scale), {2}));
  });
}

/// Compares an evaluator with the eager formula and central differences, and returns its report.
replay::Report check_evaluator(const Posterior& posterior, double tolerance = 1e-6, double h = 1e-5) {
  Evaluator evaluator(posterior);
  const int64_t size = posterior.dimension();
  const auto generator = make_generator(1);
  for (int i = 0; i < 3; ++i) {
    const Tensor z = posterior.start(generator, 1) + (0.1 * torch::randn({size}, generator, torch::kDouble));
    const Tensor gradient = torch::empty_like(z);
    const double value = evaluator.evaluate({z.data_ptr<double>(), static_cast<size_t>(size)},
                                            {gradient.data_ptr<double>(), static_cast<size_t>(size)});
    EXPECT_TRUE(close(Operand(value).tensor(), posterior.log_density(z), tolerance));
    const Tensor steps = h * torch::eye(size, torch::kDouble);
    const Tensor differences = posterior.log_density_at(z + steps) - posterior.log_density_at(z - steps);
    EXPECT_TRUE(close(gradient, differences / (2 * h), tolerance));
  }
  return evaluator.report();
}

TEST(Joint, LogProbAndLogDensityHaveTheirClosedForms) {
  const Tensor y = numbers({0.5, -1});
  const double joint = -2 + log_normal(0.5, 0, 2) + log_normal(-1, 0, 2);
  EXPECT_NEAR(scale_model().log_prob({{"scale", 2.0}, {"y", y}}).item<double>(), joint, 1e-12);

  const Posterior posterior = scale_model().pin({{"y", y.to(torch::kFloat)}});
  const Tensor z = numbers({std::numbers::ln2});
  EXPECT_NEAR(posterior.log_density(z).item<double>(), joint + std::numbers::ln2, 1e-12);
  EXPECT_NEAR(posterior.log_terms(z).prior.item<double>(), -2 + std::numbers::ln2, 1e-12);
  EXPECT_NEAR(posterior.constrain(z)["variance"].item<double>(), 4, 1e-12);
  EXPECT_TRUE(close(posterior.unconstrain({{"scale", 2.0}}), z));
  EXPECT_EQ(check_evaluator(posterior).eager, 0);
}

TEST(Joint, DrawsHaveThePriorAndPredictiveMoments) {
  const auto generator = make_generator(0);
  const Tensor untouched = at::detail::getDefaultCPUGenerator().get_state();
  const Values prior = scale_model().sample({100, 200}, generator);
  EXPECT_EQ(prior["y"].sizes(), at::IntArrayRef({100, 200, 2}));
  EXPECT_NEAR(prior["scale"].mean().item<double>(), 1, 0.03);
  EXPECT_NEAR((prior["y"] / prior["scale"].unsqueeze(-1)).var().item<double>(), 1, 0.03);

  const Values draws = {{"scale", torch::full({4, 2500}, 3.0, torch::kDouble)}, {"other", 1}};
  EXPECT_NEAR(scale_model().sample_given(draws, generator)["y"].std().item<double>(), 3, 0.06);
  const Joint broadcast([](Trace& t) { t.sample("y", dist::Normal(0.0, t.sample("scale", dist::Exponential(1.0)))); });
  const Posterior posterior = broadcast.pin({{"y", torch::zeros({5})}});
  const Tensor y = posterior.sample_predictive(draws, generator)["y"];
  EXPECT_EQ(y.sizes(), at::IntArrayRef({4, 2500, 5}));
  EXPECT_NEAR(y.var(-1).mean().item<double>(), 9, 0.25);
  EXPECT_NEAR(posterior.sample_prior(20'000, generator).exp().mean().item<double>(), 1, 0.03);
  EXPECT_TRUE(untouched.equal(at::detail::getDefaultCPUGenerator().get_state()));
}

TEST(Joint, GivenWholeNumbersStillServeAsIndices) {
  const Tensor means = numbers({0, 10});
  const Joint model([&](Trace& t) {
    t.sample("y", dist::Normal(means.index({t.sample("z", dist::Categorical(numbers({0, 0})))}), 1e-3));
  });
  const Tensor z = model.sample({30}, make_generator(0))["z"];
  EXPECT_LT((model.sample_given({{"z", z}}, make_generator(1))["y"] - 10 * z).abs().max().item<double>(), 0.01);
}

TEST(Joint, OnlyABareDensityIsOne) {
  const Posterior bare([](const Tensor& x) { return -x.square(); }, numbers({0}));
  EXPECT_TRUE(bare.is_bare_density());
  EXPECT_TRUE(bare.starting_at({{"x", 1.0}}).is_bare_density());
  EXPECT_FALSE(bare.model().pin({}).is_bare_density());
}

TEST(Joint, ASupportMayDependOnAnotherVariable) {
  const Joint model([](Trace& t) { t.sample("b", dist::Uniform(0.0, t.sample("a", dist::Exponential(1.0)))); });
  const Posterior posterior = model.pin({});
  const Tensor axis = torch::arange(-16, 16, 0.25, torch::kDouble);
  const Tensor grid = torch::cartesian_prod({axis, axis});
  const Tensor mass = posterior.log_density_at(grid).exp() / 16;
  EXPECT_NEAR(mass.sum().item<double>(), 1, 1e-5);
  EXPECT_NEAR((mass * posterior.constrain(grid)["b"]).sum().item<double>(), 0.5, 1e-5);
}

TEST(Joint, EveryKindOfSupportRoundTripsAndReplays) {
  const Tensor eye = torch::eye(3, torch::kDouble);
  const Joint model([&](Trace& t) {
    t.sample("weights", dist::Dirichlet(numbers({1, 2, 3})));
    t.sample("factors", dist::Sample(dist::CholeskyLKJ(3, 2.0), {2}));
    t.sample("wishart", dist::WishartTriL(5.0, eye));
    t.sample("p", dist::Beta(numbers({2, 3}), 2.0));
    t.sample("cut", dist::TruncatedNormal(0.0, 1.0, -1.0, 3.0));
    const Tensor ordered = t.flat("ordered", {3}, {"ordered", bijectors::Ascending()});
    t.factor("penalty", -ordered.square() - t.flat("rate", {}, Support::positive()));
  });
  const Posterior posterior = model.pin({});
  EXPECT_EQ(posterior.dimension(), 2 + 6 + 6 + 2 + 1 + 3 + 1);
  EXPECT_EQ(posterior.coordinate_name(6), "factors[1, 1]");
  EXPECT_FALSE(posterior.has_proper_prior());
  const Tensor z = torch::randn({2, 20, posterior.dimension()}, make_generator(0), torch::kDouble);
  EXPECT_TRUE(close(posterior.unconstrain(posterior.constrain(z)), z, 1e-7));
  EXPECT_EQ(check_evaluator(posterior).eager, 0);
}

TEST(Joint, MinibatchesAverageToTheWhole) {
  const Tensor x = numbers({1, 2, 3, 4});
  const Joint model([&](Trace& t) {
    const Rows rows = t.rows(4);
    const Tensor slope = t.sample("slope", dist::Normal(0.0, 1.0));
    t.sample("y", dist::Normal(slope * rows(x), 1.0), rows);
    t.factor("extra", -slope.square() * rows(x), rows);
  });
  const Posterior posterior = model.pin({{"y", numbers({1, 0, 2, 5})}});
  const Tensor z = numbers({0.7});
  EXPECT_EQ(posterior.rows(), 4);
  EXPECT_TRUE(close(posterior.log_density(z, torch::tensor({3, 0})) + posterior.log_density(z, torch::tensor({1, 2})),
                    2 * posterior.log_density(z)));
  EXPECT_NEAR(posterior.pointwise_log_likelihood(z)["y"][3].item<double>(), log_normal(5, 2.8, 1), 1e-12);
}

TEST(Joint, ErrorsNameTheSite) {
  const auto pinned = [](const Joint::Function& function, const Values& observed = {}) {
    return [=] { std::ignore = Joint(function).pin(observed).start(); };
  };
  const auto normal = [](Trace& t) { t.sample("y", dist::Normal(t.flat("mean", {3, 1}), 1.0)); };
  EXPECT_TRUE(throws(pinned(normal, {{"y", torch::zeros({3})}}), {"\"y\"", "[3]", "[3, 1]"}));
  EXPECT_TRUE(throws(pinned(normal, {{"Y", 1}}), {"\"Y\" is not a random variable", "\"y\""}));
  EXPECT_TRUE(throws(pinned(normal, {{"y", numbers({0, NAN, 0}).view({3, 1})}}), {"\"y\"[1, 0] is", "nan"}));
  EXPECT_TRUE(throws(pinned([](Trace& t) { t.flat("a"), t.flat("a"); }), {"\"a\" twice"}));
  EXPECT_TRUE(throws(pinned([](Trace& t) { t.sample("k", dist::Poisson(1.0)); }), {"\"k\"", "integers"}));
  EXPECT_TRUE(
      throws(pinned([](Trace& t) { t.sample("b", dist::Normal(0.0, -t.flat("a").abs())); }), {"\"a\"", "scale"}));
  EXPECT_TRUE(throws(pinned([](Trace& t) { t.factor("f", (t.flat("a", {2}) * 0).sqrt()); }), {"gradient for a[0]"}));
  EXPECT_TRUE(throws([] { std::ignore = scale_model().pin({}, {{"scale", -1.0}}); }, {"scale", "-1", "support"}));
  EXPECT_TRUE(throws([] { std::ignore = Joint([](Trace& t) { t.flat("a"); }).sample(); }, {"\"a\"", "flat"}));
  const Posterior noisy([](const Tensor& x) { return -(x + torch::randn_like(x)).square().sum(); }, numbers({0}));
  EXPECT_TRUE(throws([&] { Evaluator(noisy).evaluate(std::array{0.0}); }, {"random"}));
}

TEST(Evaluator, RefusedPointsAreImpossibleAndKeepTheRecording) {
  const Posterior posterior([](const Tensor& x) { return dist::Normal(0.0, x).log_prob(1.0).sum(); }, numbers({1}));
  Evaluator evaluator(posterior);
  for (const double x : {-1.0, 1.0, -2.0, 2.0, 0.0, 3.0}) {
    const double value = evaluator.evaluate(std::array{x});
    EXPECT_TRUE(x > 0 ? std::abs(value - log_normal(1, 0, x)) < 1e-12 : value == -HUGE_VAL) << x;
  }
  EXPECT_EQ(evaluator.refusals(), 3);
  EXPECT_THAT(evaluator.last_refusal(), testing::HasSubstr("scale"));
  EXPECT_EQ(evaluator.report().replayed, 3);
}

TEST(Evaluator, BothSidesOfABranchReplay) {
  const Posterior posterior([](const Tensor& x) { return (replay::holds(x > 0) ? -x : 2 * x).sum(); }, numbers({1}));
  Evaluator evaluator(posterior);
  for (int i = 1; i < 200; ++i) EXPECT_EQ(evaluator.evaluate(std::array{i % 2 == 1 ? i : -0.5 * i}), -i);
  EXPECT_LT(evaluator.report().eager, 20);
}

TEST(Evaluator, AHiddenReadIsCaughtAtOnceOrOnAKeptDraw) {
  const auto bent_at = [](double edge) {
    return Posterior([=](const Tensor& x) { return -x.square().sum() * (*x.data_ptr<double>() < edge ? 2 : 1); },
                     numbers({1}));
  };
  Evaluator near(bent_at(0));
  EXPECT_EQ(near.evaluate(std::array{1.0}), -1);
  EXPECT_EQ(near.evaluate(std::array{-1.0}), -2);
  EXPECT_TRUE(near.verify(std::array{-1.0}));
  EXPECT_THAT(near.report().eager_reason, testing::HasSubstr("pointer"));

  Evaluator far(bent_at(-10));
  far.evaluate(std::array{1.0});
  EXPECT_TRUE(far.verify(std::array{2.0}));
  EXPECT_FALSE(far.verify(std::array{-20.0}));
  EXPECT_EQ(far.evaluate(std::array{-20.0}), -800);
}

TEST(Evaluator, ATwinReplaysOnMemoryOfItsOwn) {
  Evaluator first(scale_model().pin({{"y", numbers({1, 2})}}), {.tempering = true});
  first.evaluate(std::array{0.3});
  Evaluator second = first.twin();
  second.set_inverse_temperature(0);
  std::array<double, 1> gradient{};
  EXPECT_NEAR(second.evaluate(std::array{1.0}, gradient), 1 - std::numbers::e, 1e-12);
  EXPECT_NEAR(gradient[0], 1 - std::numbers::e, 1e-12);
  EXPECT_NEAR(first.evaluate(std::array{0.0}, gradient), -1 + log_normal(1, 0, 1) + log_normal(2, 0, 1), 1e-12);
  EXPECT_NEAR(gradient[0], 3, 1e-12);
  EXPECT_TRUE(second.verify(std::array{-1.0}));
  EXPECT_EQ(second.report().recordings + second.report().eager, 0);
}

TEST(Evaluator, TempersTheLikelihoodAlone) {
  Evaluator evaluator(scale_model().pin({{"y", numbers({1, 1})}}), {.tempering = true});
  for (const double beta : {1.0, 0.25, 0.0}) {
    evaluator.set_inverse_temperature(beta);
    std::array<double, 1> gradient{};
    EXPECT_NEAR(evaluator.evaluate(std::array{1.0}, gradient),
                1 - std::numbers::e + (beta * 2 * log_normal(1, 0, std::numbers::e)), 1e-12);
    EXPECT_NEAR(gradient[0], 1 - std::numbers::e + (beta * 2 * (std::exp(-2) - 1)), 1e-12);
  }
}

TEST(Evaluator, AFloat32ModelReplays) {
  const Tensor x = torch::randn({200, 3}, make_generator(0));
  const Joint model(
      [&](Trace& t) { t.sample("y", dist::Normal(x.mv(t.sample("w", dist::Normal(torch::zeros({3}), 1.0))), 1.0)); });
  EXPECT_EQ(check_evaluator(model.pin({{"y", x.sum(1)}}), 1e-2, 0.1).eager, 0);
}

TEST(ModuleJoint, EqualsTheSameModelAsAFunction) {
  const Tensor x = torch::randn({20, 2}, make_generator(0), torch::kDouble);
  const Tensor y = x.sum(1);
  auto model = Sequential(torch::nn::Linear(2, 1), layers::GaussianLikelihood());
  model->build(x, y);
  EXPECT_TRUE(throws([&] { joint_of(model, x); }, {"weight has no prior"}));
  const std::vector<Tensor> parameters = model->parameters();
  const Tensor before = torch::nn::utils::parameters_to_vector(parameters).clone();
  const Posterior posterior = posterior_of(model, x, y, dist::Normal(0.0, 2.0));
  ASSERT_EQ(posterior.dimension(), 4);
  EXPECT_EQ(check_evaluator(posterior).eager, 0);

  const Tensor z = torch::randn({30, 4}, make_generator(1), torch::kDouble);
  const Values draws = posterior.constrain(z);
  const std::vector<Tensor> values = draws.tensors();
  const Distribution expected =
      dist::Normal(values[0].squeeze(1).mm(x.t()) + values[1], values[2].sqrt().view({30, 1}));
  EXPECT_TRUE(close(posterior.pointwise_log_likelihood(z)["y"], expected.log_prob(y), 1e-8));
  const Tensor drawn = joint_of(model, x, dist::Normal(0.0, 2.0)).sample_given(draws, make_generator(2))["y"];
  EXPECT_NEAR(((drawn.squeeze(-1) - expected.mean()) / expected.stddev()).std().item<double>(), 1, 0.12);
  EXPECT_TRUE(before.equal(torch::nn::utils::parameters_to_vector(parameters)));

  const auto variational = Sequential(layers::GP(1), layers::GaussianLikelihood());
  EXPECT_TRUE(throws([&] { posterior_of(variational, x, y, dist::Normal(0.0, 1.0)); }, {"GP", "variational"}));
}

}  // namespace
}  // namespace credence
