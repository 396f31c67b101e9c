#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;

/// Two outputs of three correlated inputs, with noise of variance 1.
struct LinearProblem {
  LinearProblem() {
    seed(0);
    x = at::randn({30, 3}, at::kDouble) + at::randn({30, 1}, at::kDouble) + 0.5;
    design = at::cat({x, at::ones({30, 1}, at::kDouble)}, 1);
    y = design.mm(at::randn({4, 2}, at::kDouble) + 1) + at::randn({30, 2}, at::kDouble);
  }

  /// Falling rates take the noise out of the last steps.
  void solve(const DenseVariational& layer, int64_t samples = 32) const {
    const auto model = Sequential(layer, GaussianLikelihood(GaussianLikelihoodOptions(1).trainable(false)));
    const Tensor targets = y.narrow(1, 0, layer->options.units());
    for (const double rate : {3e-2, 3e-3, 3e-4})
      fit(model, x, targets, FitOptions().epochs(2000).samples(samples).learning_rate(rate));
  }

  /// Against the posterior under N(0, 1), within 2% of the standard deviations.
  void expect_conjugate(const DenseVariational& layer) const {
    solve(layer, 512);
    const int64_t units = layer->options.units();
    const Tensor each = (design.t().mm(design) + at::eye(4, at::kDouble)).inverse().contiguous();
    const Tensor mean = each.mm(design.t().mm(y.narrow(1, 0, units))).flatten();
    const Tensor covariance = at::kron(each, at::eye(units, at::kDouble));
    const Tensor stddev = covariance.diag().sqrt();
    const Distribution q = layer->posterior();
    EXPECT_LT(((q.mean() - mean) / stddev).abs().max().item<double>(), 0.02);
    EXPECT_LT(((q.covariance() - covariance) / at::outer(stddev, stddev)).abs().max().item<double>(), 0.02);
  }

  Tensor x, design, y;
};

DenseVariationalOptions full_covariance(int64_t units) {
  return DenseVariationalOptions(units).posterior(WeightPosterior::kFullCovariance);
}

TEST(Weights, AFullCovarianceRecoversTheConjugatePosterior) {
  const LinearProblem problem;
  for (const int64_t units : {1, 2}) problem.expect_conjugate(DenseVariational(full_covariance(units)));
}

TEST(Weights, APosteriorModelRecoversTheConjugatePosterior) {
  const LinearProblem problem;
  const auto zeros = pure(torch::nn::Functional([](const Tensor& start) { return start * 0; }));
  const auto own = Sequential(zeros, Dense(MultivariateNormalTriLImpl::params_size(4)), MultivariateNormalTriL(4));
  problem.expect_conjugate(DenseVariational(DenseVariationalOptions(1).posterior_model(own)));
}

TEST(Weights, AFlowStartsWhereTheMeanFieldWould) {
  const Tensor x = make_data(4).x;
  seed(0);
  DenseVariational layer(DenseVariationalOptions(2).initial_scale(0.05).posterior_model(Flow(flows::RealNVP())));
  layer(x);
  const Tensor draws = layer->posterior().sample({2000});
  EXPECT_TRUE(close(draws.mean(0), layer->named_buffers()["start"].flatten(), 0.01));
  EXPECT_TRUE(close(draws.std(0) / 0.05, at::ones({8}), 0.2));
}

TEST(Weights, ATrainedScaleMaximisesTheEvidence) {
  const LinearProblem problem;
  const NormalPrior prior;
  problem.solve(DenseVariational(full_covariance(2).prior_model(prior)));
  const Tensor scales = at::linspace(0.3, 3, 541, at::kDouble).view({-1, 1, 1});
  const Tensor kernel = scales.square() * problem.design.mm(problem.design.t()) + at::eye(30, at::kDouble);
  const Tensor evidence = -kernel.logdet() - 0.5 * (problem.y * at::linalg_solve(kernel, problem.y)).sum({1, 2});
  EXPECT_NEAR(prior->scale.value().item<double>(), scales[evidence.argmax().item<int64_t>()].item<double>(), 0.01);
}

TEST(Weights, ATrainedPriorMatchesTheMomentsOfThePosterior) {
  const LinearProblem problem;
  for (const bool per_input : {false, true}) {
    const NormalPrior prior(NormalPriorOptions().trainable_mean(true).per_input(per_input));
    DenseVariational layer(DenseVariationalOptions(2).initial_scale(0.3).prior_model(prior));
    layer(problem.x);
    layer->loc.trainable(false).assign(at::randn({4, 2}));
    layer->scale.trainable(false);
    problem.solve(layer);
    const Tensor loc = per_input ? layer->loc.value() : layer->loc.value().flatten();
    EXPECT_TRUE(close(prior->loc.value().squeeze(), loc.mean(-1), 1e-3));
    EXPECT_TRUE(close(prior->scale.value().squeeze(), (loc.var(-1, /*unbiased=*/false) + 0.09).sqrt(), 1e-3));
  }
}

TEST(Weights, EveryFormOfAPriorGivesTheSameKL) {
  const Tensor x = make_data(4).x;
  const Tensor scales = at::tensor({0.5, 2.0}, at::kDouble);
  const std::vector<std::pair<Distribution, bool>> priors = {
      {dist::Normal(0.0, scales), true},
      {dist::Independent(dist::Normal(0.0, scales.expand({4, 2})), 2), true},
      {dist::MultivariateNormalTriL(0.0, scales.repeat({4}).diag()), true},
      {dist::MultivariateNormalTriL(0.0, scales.diag()), false},
      {dist::MixtureSameFamily(dist::Categorical(at::zeros({3}, at::kDouble)),
                               dist::Normal(0.0, scales.unsqueeze(1).expand({2, 3}))),
       false}};
  const Tensor loc = at::linspace(-1, 1, 8, at::kDouble).view({4, 2});
  const double exact =
      ((scales / 0.3).log() + (loc.square() + 0.09) / (2 * scales.square()) - 0.5).sum().item<double>();
  seed(0);
  for (const auto& [prior, has_formula] : priors) {
    for (DenseVariationalOptions options : {DenseVariationalOptions(2), full_covariance(2)}) {
      DenseVariational layer(options.initial_scale(0.3).prior(prior));
      layer(x);
      layer->loc.assign(loc);
      Tensors draws(has_formula ? 1 : 400);
      for (Tensor& draw : draws) draw = layer->global_kl();
      EXPECT_NEAR(at::stack(draws).mean().item<double>(), exact, has_formula ? 1e-9 : 0.5) << prior;
    }
  }
}

TEST(Weights, BadOptionsAreRefused) {
  using Options = DenseVariationalOptions;
  const auto refuses = [](const Options& options, std::initializer_list<std::string> parts) {
    const auto [x, y] = make_data(4);
    return throws([&] { fit(Sequential(DenseVariational(options), Dense(2), GaussianLikelihood()), x, y); }, parts);
  };
  EXPECT_TRUE(refuses(full_covariance(513), {"2052 weights", "at most 2048"}));
  EXPECT_TRUE(refuses(full_covariance(2).estimator(Estimator::kFlipout), {"kFlipout", "kMeanField"}));
  EXPECT_TRUE(refuses(full_covariance(2).estimator(Estimator::kLocalReparameterization), {"for one unit"}));
  EXPECT_TRUE(refuses(full_covariance(2).posterior_model(Flow()), {"give one"}));
  EXPECT_TRUE(refuses(Options(2).prior(dist::Normal(0.0, 1.0)).prior_model(NormalPrior()), {"give one"}));
  EXPECT_TRUE(refuses(Options(2).prior(dist::Normal(at::zeros({3}), 1.0)), {"DenseVariational[0]", "[4, 2]"}));
  EXPECT_TRUE(refuses(Options(2).prior_model(Dense(2)), {"Dense gives a tensor"}));
  EXPECT_TRUE(refuses(Options(2).posterior_model(Sequential(IndependentNormal(4))), {"[8] or [4, 2]"}));
  EXPECT_TRUE(refuses(Options(2).posterior_model(Sequential(IndependentBernoulli(8))), {"must be reparameterised"}));
  EXPECT_TRUE(refuses(Options(2).initial_scale(0), {"initial_scale"}));

  DenseVariational changed(2);
  changed->options.prior_model(NormalPrior());
  EXPECT_TRUE(throws([&] { changed(at::ones({1, 1})); }, {"cannot change"}));
}

}  // namespace
}  // namespace credence::test
