#include "gp/variants.h"

#include "support/gradients.h"
#include "support/replay.h"

namespace credence::test {
namespace {

using namespace layers;

/// The posterior over all rows and outputs, from dense inverses.
struct DensePosterior {
  DensePosterior(const GP& gp, const Tensor& x) {
    const Tensor m = gp->q_mu.value();
    const Tensor z = gp->inducing_points.value();
    const Tensor w = gp->options.latents() ? gp->mixing.value() : at::eye(2, x.options());
    mean = at::zeros({x.size(0), 2}, x.options()) + gp->mean->forward(x);
    for (int64_t l = 0; l < m.size(1); ++l) {
      kernels::Kernel& k = *gp->kernels[gp->kernels.size() > 1 ? l : 0];
      const Tensor own = z.dim() == 3 ? z[l] : z;
      const Tensor prior = k.matrix(own, own) + 1e-6 * at::eye(m.size(0), x.options());
      const Tensor raw = gp->q_sqrt.value()[l];
      const Tensor to_u = gp->options.whiten() ? at::linalg_cholesky(prior) : at::eye(m.size(0), x.options());
      const Tensor s = to_u.mm(raw.dim() == 1 ? raw.diag() : raw.tril());
      const Tensor u = to_u.mv(m.select(1, l));
      const Tensor a = k.matrix(x, own).mm(at::linalg_inv(prior));
      const Tensor column = w.select(1, l);
      mean = mean + at::outer(a.mv(u), column);
      const Tensor latent = k.matrix(x, x) + a.mm(s.mm(s.t()) - prior).mm(a.t());
      covariance = covariance + at::einsum("nm,p,q->npmq", {latent, column, column});
      kl = kl + kl_divergence(dist::MultivariateNormalFullCovariance(u, s.mm(s.t())),
                              dist::MultivariateNormalFullCovariance(0, prior));
    }
  }

  Tensor mean;                                     // [rows, outputs]
  Tensor covariance = at::zeros({}, at::kDouble);  // [rows, outputs, rows, outputs]
  Tensor kl = at::zeros({}, at::kDouble);
};

/// Of draws [count, rows, outputs], within five standard errors.
void expect_moments(const Tensor& draws, const Tensor& mean, const Tensor& covariance) {
  const Tensor centred = (draws - mean).flatten(1);
  const Tensor products = centred.unsqueeze(1) * centred.unsqueeze(2);
  const double root = std::sqrt(draws.size(0));
  EXPECT_LT((centred.mean(0) / centred.std(0)).abs().max().item<double>() * root, 5);
  EXPECT_LT(
      ((products.mean(0) - covariance.reshape_as(products[0])) / products.std(0)).abs().max().item<double>() * root, 5);
}

/// Built, and with every parameter away from its start.
GP shaken(const GPOptions& options) {
  seed(0);
  GP gp(options);
  gp->forward(make_data(20).x);
  for (const Tensor& parameter : gp->parameters()) parameter.data().add_(0.3 * at::randn_like(parameter));
  return gp;
}

class EveryGP : public testing::TestWithParam<GPVariant> {
 protected:
  static constexpr int64_t kDraws = 3000;

  GP gp_ = shaken(GetParam().options().features(130));
  Tensor x_ = 0.5 * make_data(3).x;
  DensePosterior dense_{gp_, x_};
};

TEST_P(EveryGP, MarginalsAndKLMatchDenseFormulas) {
  const Distribution f = gp_->forward(x_);
  EXPECT_TRUE(close(f.mean(), dense_.mean, 1e-9));
  EXPECT_TRUE(close(f.covariance(), dense_.covariance.diagonal(0, 0, 2).permute({2, 0, 1}), 3e-6));
  EXPECT_TRUE(f.marginals().is<dist::Normal>());
  EXPECT_TRUE(f.annotation().is_epistemic);
  EXPECT_TRUE(close(gp_->global_kl(), dense_.kl, 1e-9));
  const Distribution nested = gp_->forward(x_.expand({4, 3, 3}));
  EXPECT_TRUE(close(nested.variance(), f.variance().expand({4, 3, 2})));
}

TEST_P(EveryGP, JointMatchesDenseFormulas) {
  const Distribution joint = gp_->joint(x_);
  EXPECT_TRUE(close(joint.mean(), dense_.mean.t(), 1e-9));
  const Tensor expected = dense_.covariance.diagonal(0, 1, 3).permute({2, 0, 1}) + 1e-6 * at::eye(3, at::kDouble);
  EXPECT_TRUE(close(joint.covariance(), expected, 1e-9));
}

TEST_P(EveryGP, FullCovarianceDrawsAreJointWithinEachCopy) {
  gp_->options.full_covariance(true);
  Pass pass(Pass::Purpose::kLoss, make_generator(1));
  pass.copies = kDraws;
  const Tensor draws = to_tensor(gp_->forward(x_.repeat({kDraws, 1}))).view({kDraws, 3, 2});
  expect_moments(draws, dense_.mean, dense_.covariance);
}

TEST_P(EveryGP, TheRepeatsOfARowAreJointAndRowsAreIndependent) {
  Pass pass(Pass::Purpose::kLoss, make_generator(2));
  pass.copies = kDraws;
  pass.repeats = 3;
  // Two rows, which each have the three points as their repeats.
  const Tensor input = x_.repeat_interleave(2, 0).repeat({kDraws, 1});
  const Tensor draws = to_tensor(gp_->forward(input)).view({kDraws, 6, 2});
  const Tensor covariance = at::einsum("kplq,rs->krplsq", {dense_.covariance, at::eye(2, at::kDouble)});
  expect_moments(draws, dense_.mean.repeat_interleave(2, 0), covariance);
}

TEST_P(EveryGP, PathsHaveThePosteriorsMoments) {
  const at::NoGradGuard no_grad;
  Pass pass(Pass::Purpose::kPredict, make_generator(3));
  pass.copies = kDraws;
  pass.is_pathwise = true;
  const Distribution paths = gp_->forward(x_.repeat({kDraws, 1}));
  EXPECT_TRUE(stands_for_tensor(paths) && paths.annotation().is_epistemic);
  expect_moments(paths.mean().view({kDraws, 3, 2}), dense_.mean, dense_.covariance);
}

TEST_P(EveryGP, APathIsOneDifferentiableFunction) {
  const auto paths = [&](const Tensor& x) {
    Pass pass(Pass::Purpose::kPredict, make_generator(4));
    pass.copies = 2;
    pass.is_pathwise = true;
    return gp_->forward(x.repeat({2, 1})).mean().view({2, -1, 2});
  };
  EXPECT_TRUE(close(paths(x_.slice(0, 1, 2)), paths(x_).slice(1, 1, 2)));
  expect_gradients_match([&](const Tensors& x) { return paths(x[0]).sin().sum(); }, {x_.slice(0, 0, 1)});
}

INSTANTIATE_TEST_SUITE_P(GP, EveryGP, testing::ValuesIn(gp_variants()), testing::PrintToStringParamName());

TEST(GPRepeats, IdenticalPointsGetOneValueAndAreReplayed) {
  for (const auto& [dtype, gap] : {std::pair(at::kDouble, 1e-2), std::pair(at::kFloat, 1e-1)}) {
    GP gp = shaken(GPOptions(2).inducing(5));
    gp->to(dtype);
    const Tensor x = make_data(7, dtype).x;
    replay::Step step([&] {
      Pass pass(Pass::Purpose::kLoss);
      pass.copies = 2;
      pass.repeats = 5;
      const Tensor draws = to_tensor(gp->forward(x.repeat({10, 1}))).view({2, 5, 7, 2});
      Tensors results = gradients(draws.square().sum(), gp->parameters());
      results.push_back(draws);
      return results;
    });
    for (int run = 0; run < 3; ++run) {
      const Tensors& results = step.run();
      for (const Tensor& result : results) EXPECT_TRUE(result.isfinite().all().item<bool>());
      EXPECT_LT((results.back() - results.back().mean(1, true)).abs().max().item<double>(), gap);
    }
    EXPECT_EQ(step.report().replayed, 3) << step.report().eager_reason;
    EXPECT_THAT(step.report().library_calls, testing::IsEmpty());
  }
}

TEST(GPPaths, LeaveOutWhiteNoiseAndNothingElse) {
  constexpr int64_t kDraws = 3000;
  kernels::White white;
  GP gp = shaken(GPOptions(2).inducing(5).kernel(kernels::Matern52() + white).features(16));
  const at::NoGradGuard no_grad;
  white->variance.assign(1.0);
  const Tensor x = gp->inducing_points.value().slice(0, 0, 2);
  const DensePosterior dense(gp, x);
  Pass pass(Pass::Purpose::kPredict, make_generator(5));
  pass.copies = kDraws;
  pass.is_pathwise = true;
  expect_moments(gp->forward(x.repeat({kDraws, 1})).mean().view({kDraws, 2, 2}), dense.mean,
                 dense.covariance - at::eye(4, at::kDouble).view({2, 2, 2, 2}));
}

TEST(GPMixing, MarginalDrawsKeepTheCorrelation) {
  GP gp = shaken(GPOptions(2).inducing(5).mixing(at::tensor({1.0, -2.0}).view({2, 1})));
  const Tensor w = gp->mixing.value().flatten();
  const Tensor draws = to_tensor(gp->forward(make_data(50).x));
  EXPECT_TRUE(close(draws.select(1, 0) / w[0], draws.select(1, 1) / w[1], 1e-2));
}

TEST(GPMixing, StartsOnThePrincipalAxisOfTheTargets) {
  const Tensor x = make_data(40).x;
  const Tensor y = x.narrow(1, 0, 1).sin() * at::tensor({30.0, -40.0}, at::kDouble);
  GP gp(GPOptions(2).latents(1));
  Sequential(gp, GaussianLikelihood())->build(x, y);
  const Tensor w = gp->mixing.value().flatten();
  EXPECT_NEAR((w[0] / w[1]).item<double>(), -0.75, 0.2);
}

TEST(GPStart, SeparateKernelsTakeTheUnitsOfTheirOutputs) {
  const auto [x, y] = make_data(40);
  const Tensor scaled = y * at::tensor({1e-3, 1e3}, at::kDouble);
  GP gp(GPOptions(2).inducing(8).separate_kernels(true).whiten(false).initial_scale(1));
  Sequential(gp, GaussianLikelihood())->build(x, scaled);
  EXPECT_TRUE(close(gp->forward(x).variance()[0] / scaled.square().mean(0), at::ones({2}), 1e-4));
  EXPECT_NEAR(gp->global_kl().item<double>(), 0, 1e-8);
}

TEST(GPStart, ASmallOutputHasItsOwnUnitInEveryResult) {
  const auto [x, y] = make_data(40);
  const Tensor standard = y / y.square().mean(0).sqrt();
  const Tensor units = at::tensor({1e-4, 1.0}, at::kDouble);
  for (GPOptions options : {GPOptions(2), GPOptions(2).latents(2)}) {
    const auto results = [&](const Tensor& targets) {
      seed(0);
      GP gp(options.inducing(8).full_covariance(true));
      Sequential model(gp, GaussianLikelihood());
      model->build(x, targets);
      gp->q_mu.assign(at::ones_like(gp->q_mu.value()));
      const Distribution f = gp->forward(x);
      return at::cat(
          {f.mean(), f.stddev(), to_tensor(f), gp->joint(x).stddev().t(), sample_functions(model, x, 1)(x)[0]});
    };
    EXPECT_TRUE(close(results(standard * units) / units, results(standard), 1e-6));
  }
}

TEST(GPOptions, BadOnesAreRefused) {
  const auto refused = [](const GPOptions& options, const std::string& words) {
    return throws([&] { const GP gp(options); }, {words});
  };
  EXPECT_TRUE(refused(GPOptions(2).latents(0), "latents is 0"));
  EXPECT_TRUE(refused(GPOptions(2).features(0), "features is 0"));
  EXPECT_TRUE(refused(GPOptions(2).initial_scale(0), "initial_scale"));
  EXPECT_TRUE(refused(GPOptions(2).kernels({kernels::Matern32()}), "kernels has 1 entries"));
  EXPECT_TRUE(refused(GPOptions(1).kernels({kernels::Matern32()}).kernel(kernels::Matern32()), "both"));
  EXPECT_TRUE(refused(GPOptions(2).mixing(at::ones({3, 1})), "mixing has shape [3, 1]"));
  EXPECT_TRUE(refused(GPOptions(2).mixing(at::ones({})), "mixing has shape []"));
  EXPECT_TRUE(refused(GPOptions(2).mixing(at::ones({2, 1})).latents(2), "mixing has shape [2, 1]"));
  EXPECT_TRUE(refused(GPOptions(2).inducing_points(at::ones({3, 4, 1})), "inducing_points has shape [3, 4, 1]"));

  GP gp = shaken(GPOptions(1).inducing(3).full_covariance(true));
  EXPECT_TRUE(throws([&] { gp->joint(make_data(4097).x); }, {"4097 rows", "4096"}));
  EXPECT_TRUE(throws([&] { to_tensor(gp->forward(make_data(4097).x)); }, {"4097 rows", "4096"}));
}

}  // namespace
}  // namespace credence::test
