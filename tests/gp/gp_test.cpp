#include "gp/svgp_reference.h"
#include "support/gradients.h"
#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;

Shared<kernels::Kernel> kernel_named(const std::string& name, const kernels::StationaryOptions& options = {}) {
  if (name == "Matern12") return kernels::Matern12(options);
  if (name == "Matern32") return kernels::Matern32(options);
  if (name == "Matern52") return kernels::Matern52(options);
  return kernels::SquaredExponential(options);
}

Tensor shaped(const std::vector<double>& values, const Shape& shape) {
  return at::tensor(values, at::kDouble).view(shape);
}

bool all_finite(const Tensors& tensors) {
  return std::ranges::all_of(tensors, [](const Tensor& t) { return t.isfinite().all().item<bool>(); });
}

TEST(GP, OneLayerMatchesGPflowsSVGP) {
  for (const SvgpReference& r : svgp_references()) {
    SCOPED_TRACE(r.kernel);
    const Tensor x = shaped(r.x, {r.rows, r.inputs});
    const Tensor y = shaped(r.y, {r.rows, r.outputs});
    const auto kernel =
        kernel_named(r.kernel, kernels::StationaryOptions().lengthscales(r.lengthscales).variance(r.variance));
    GP gp(GPOptions(r.outputs).inducing_points(shaped(r.z, {r.inducing, r.inputs})).kernel(kernel));
    const GaussianLikelihood likelihood(r.noise_variance);
    auto model = Sequential(gp, likelihood);
    model->build(x, y);
    gp->q_mu.assign(shaped(r.q_mu, {r.inducing, r.outputs}));
    gp->q_sqrt.assign(shaped(r.q_sqrt, {r.outputs, r.inducing, r.inducing}));

    const auto& stationary = dynamic_cast<const kernels::Stationary&>(*kernel);
    const auto elbo_and_gradients = [&] {
      const Tensor elbo = -loss(model, {x, y}).total * r.rows;
      Tensors results = {elbo.reshape({1})};
      for (const Parameter& p : {gp->inducing_points, gp->q_mu, gp->q_sqrt, stationary.lengthscales,
                                 stationary.variance, likelihood->variance}) {
        const Tensor gradient = gradients(elbo, {p.raw()}).front();
        results.push_back((p.transform().name() == "Exp" ? gradient / p.value() : gradient).flatten());
      }
      return results;
    };
    const std::vector<std::vector<double>> expected = {{r.elbo},
                                                       r.grad_z,
                                                       r.grad_q_mu,
                                                       r.grad_q_sqrt,
                                                       r.grad_lengthscales,
                                                       {r.grad_variance},
                                                       {r.grad_noise_variance}};
    replay::Step step(elbo_and_gradients);
    for (const Tensors& results : {elbo_and_gradients(), step.run()}) {
      for (size_t i = 0; i < expected.size(); ++i)
        EXPECT_TRUE(close(results[i], shaped(expected[i], {-1}), 1e-10)) << i;
    }
    EXPECT_EQ(step.report().replayed, 1);
    EXPECT_THAT(step.report().library_calls, testing::IsEmpty());

    const Distribution p = predict(model, shaped(r.x_new, {r.new_rows, r.inputs}));
    EXPECT_TRUE(close(p.mean().flatten(), shaped(r.predict_mean, {-1}), 1e-10));
    EXPECT_TRUE(close(p.variance().flatten(), shaped(r.predict_variance, {-1}), 1e-10));
  }
}

TEST(GP, WithAnInducingPointAtEachRowReachesTheExactPosterior) {
  const Tensor x = at::linspace(0, 5, 8, at::kDouble).unsqueeze(1);
  const Tensor y = x.sin();
  auto kernel = kernels::SquaredExponential(kernels::StationaryOptions().lengthscales({1}).variance(1));
  GP gp(GPOptions(1).inducing_points(x).kernel(kernel).jitter(1e-10));
  freeze(kernel);
  gp->inducing_points.trainable(false);
  const auto model = Sequential(gp, GaussianLikelihood(GaussianLikelihoodOptions(0.1).trainable(false)));
  const History history = fit(model, x, y, FitOptions().epochs(4000));

  const Tensor k = (-0.5 * (x - x.t()).square()).exp();
  const Tensor noisy = k + 0.1 * at::eye(8, at::kDouble);
  const Tensor evidence = dist::MultivariateNormalTriL(0, at::linalg_cholesky(noisy)).log_prob(y.flatten());
  EXPECT_NEAR(-8 * history.loss.back(), evidence.item<double>(), 2e-3);
  EXPECT_TRUE(close(predict(model, x).mean(), k.mm(at::linalg_solve(noisy, y)), 2e-3));
}

TEST(GP, RepeatedInducingPointsInFloat32GetMoreJitter) {
  const Tensor x = at::tensor({0.0F, 0.0F, 1.0F}).unsqueeze(1);
  const auto model = Sequential(GP(GPOptions(1).inducing_points(x).jitter(1e-10)), GaussianLikelihood());
  const History history = fit(model, x, x, FitOptions().epochs(20));
  EXPECT_LT(history.loss.back(), history.loss.front());
  EXPECT_TRUE(all_finite(gradients(loss(model, {x, x}).total, model->parameters())));
}

TEST(GP, AFinalCholeskyFailureNamesLayerAndStep) {
  const Tensor x = at::tensor({0.0F, 0.0F, 1.0F}).unsqueeze(1);
  GP gp(GPOptions(1).inducing_points(x));
  const auto spoil = [&](EpochEnd& end) {
    if (end.epoch == 4) gp->inducing_points.raw().data().fill_(NAN);
  };
  const auto model = Sequential(gp, GaussianLikelihood());
  EXPECT_TRUE(throws([&] { fit(model, x, x, FitOptions().on_epoch_end(spoil)); }, {"GP[0]", "step 6", "Cholesky"}));
}

TEST(GP, VarianceAtTheInducingPointsIsNotNegative) {
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    const Tensor x = at::linspace(0, 1, 12, dtype).unsqueeze(1);
    GP gp(GPOptions(1).inducing_points(x).jitter(1e-12));
    gp->forward(x);
    gp->q_sqrt.assign(1e-5 * at::eye(12));
    const Tensor stddev = gp->forward(x).stddev();
    EXPECT_GT(stddev.min().item<double>(), 0);
    EXPECT_TRUE(all_finite(gradients(stddev.sum(), gp->parameters())));
  }
}

TEST(GP, TakesLeadingDimensions) {
  GP gp(GPOptions(2).inducing(5));
  const Tensor x = make_data(12).x;
  const Distribution flat = gp->forward(x);
  const Distribution nested = gp->forward(x.view({3, 4, 3}));
  EXPECT_TRUE(close(nested.stddev(), flat.stddev().reshape({3, 4, 2})));
}

TEST(GP, StartsFromTheDataInTheirOwnUnits) {
  const auto [x, y] = make_data(60);
  const auto final_loss = [&](double y_unit) {
    seed(0);
    const auto model = Sequential(GP(GPOptions(2).inducing(10)), GaussianLikelihood());
    return fit(model, x, y * y_unit, FitOptions().epochs(300)).loss.back() - (2 * std::log(y_unit));
  };
  EXPECT_NEAR(final_loss(1e6), final_loss(1), 1e-4);
  EXPECT_NEAR(final_loss(1e-6), final_loss(1), 1e-4);
}

TEST(GP, FitsInputsInSmallUnits) {
  seed(0);
  const Tensor x = at::rand({60, 1}, at::kDouble);
  const Tensor y = (12 * x).sin() + 0.1 * at::randn_like(x);
  const auto final_loss = [&](double x_unit, bool has_latent) {
    const GP gp(GPOptions(1).inducing(15));
    const auto model =
        has_latent ? Sequential(LatentVariable(1), gp, GaussianLikelihood()) : Sequential(gp, GaussianLikelihood());
    const double loss = fit(model, x * x_unit, y).loss.back();
    EXPECT_EQ(gp->inducing_points.trainable(), x_unit == 1);
    return loss;
  };
  EXPECT_NEAR(final_loss(1e-3, false), final_loss(1, false), 0.02);
  EXPECT_LT(final_loss(1e-3, true), 0.3);  // noise alone gives 1.1
}

TEST(GP, NetworkFeaturesLetItFitAStep) {
  const auto test_error = [](const Sequential& model) {
    const auto step = [](const Tensor& x) { return (x.sum(1, true) > 0).to(x.dtype()); };
    const Tensor x = make_data(400).x;
    const Tensor x_new = make_data(401).x;
    fit(model, x, step(x), FitOptions().epochs(150));
    return (predict(model, x_new).mean() - step(x_new)).abs().mean().item<double>();
  };
  seed(0);
  const auto gp = GPOptions(1).inducing(20);
  EXPECT_LT(test_error(Sequential(Dense(32), torch::nn::ReLU(), Dense(4), GP(gp), GaussianLikelihood())),
            0.5 * test_error(Sequential(GP(gp), GaussianLikelihood())));
}

TEST(Kernels, DistancesDoNotCancel) {
  for (const int64_t columns : {1, 30}) {
    const Tensor x = at::linspace(500, 501, 513, at::kFloat).unsqueeze(1).repeat({1, columns});
    const Tensor k = kernels::SquaredExponential(kernels::StationaryOptions().lengthscales({1}))->matrix(x, x);
    EXPECT_TRUE(k.diagonal().equal(at::ones({513})));
    EXPECT_GT(at::linalg_eigvalsh(k.to(at::kDouble)).min().item<double>(), -1e-5);
  }
}

TEST(Kernels, WideInputsGiveWhatDirectDifferencesGive) {
  const Tensor a = at::randn({7, 20}, make_generator(0), at::kDouble) + 1000;
  const Tensor b = at::randn({5, 20}, make_generator(1), at::kDouble) + 1000;
  EXPECT_TRUE(close(math::squared_distances(a, b), (a.unsqueeze(1) - b).square().sum(-1), 1e-13));
  expect_gradients_match([](const Tensors& p) { return math::squared_distances(p[0], p[1]).sqrt().sum(); }, {a, b});
}

TEST(Kernels, MaternGradientsAreFiniteAtDistanceZero) {
  for (const char* name : {"Matern12", "Matern32", "Matern52"}) {
    for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
      for (const int64_t columns : {1, 8}) {
        const Tensor x = at::tensor({0.0, 0.0, 1.0}, dtype).unsqueeze(1).repeat({1, columns}).requires_grad_();
        const auto kernel = kernel_named(name);
        const Tensor total = kernel->matrix(x, x).sum();
        EXPECT_TRUE(all_finite(gradients(total, {x, kernel->module().parameters()[0]}))) << name;
      }
    }
  }
}

TEST(Means, LinearStartsOnThePrincipalAxisAndIdentityChecksSizes) {
  const Tensor t = at::linspace(-1, 1, 20, at::kDouble).unsqueeze(1);
  const Tensor x = at::cat({3 * t, -4 * t}, 1);
  const means::Linear mean;
  Sequential(GP(GPOptions(1).mean(mean)), GP(1), GaussianLikelihood())->build(x, t);
  EXPECT_TRUE(close(mean->weight.value().abs().flatten(), at::tensor({0.6, 0.8}, at::kDouble)));
  EXPECT_TRUE(throws([&] { Sequential(GP(GPOptions(1).mean(means::Identity())))->build(x, t); },
                     {"GP[0]", "2 inputs and 1 outputs"}));
}

}  // namespace
}  // namespace credence::test
