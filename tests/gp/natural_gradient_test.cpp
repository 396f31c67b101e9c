#include <credence/training/natural_gradient.h>
#include <torch/serialize.h>

#include <sstream>

#include "gp/variants.h"

namespace credence::test {
namespace {

using namespace layers;

constexpr double kNoise = 0.2;

/// A model in which only q is trained.
Sequential with_fixed_prior(const GP& gp) {
  freeze(gp);
  gp.ptr()->q_mu.trainable(true);
  gp.ptr()->q_sqrt.trainable(true);
  return Sequential(gp, GaussianLikelihood(GaussianLikelihoodOptions(kNoise).trainable(false)));
}

/// Titsias's bound: log N(y | m, Q + noise I) - trace(K - Q) / (2 noise), summed over the outputs.
double collapsed_bound(const GP& gp, const Tensor& x, const Tensor& y) {
  const Tensor z = gp->inducing_points.value();
  Tensor bound = at::zeros({}, x.options());
  for (int64_t p = 0; p < y.size(1); ++p) {
    kernels::Kernel& k = *gp->kernels[gp->kernels.size() > 1 ? p : 0];
    const Tensor own = z.dim() == 3 ? z[p] : z;
    const Tensor across = k.matrix(own, x);
    const Tensor q =
        across.t().mm(at::linalg_solve(k.matrix(own, own) + 1e-6 * at::eye(own.size(0), x.options()), across));
    const dist::MultivariateNormalTriL marginal(0, at::linalg_cholesky(q + kNoise * at::eye(x.size(0), x.options())));
    bound = bound + marginal.log_prob((y - gp.ptr()->mean->forward(x)).select(1, p)) -
            (k.matrix(x, x) - q).trace() / (2 * kNoise);
  }
  return bound.item<double>();
}

void one_step(const Sequential& model, torch::optim::Optimizer& optimizer, const Data& data) {
  optimizer.zero_grad();
  loss(model, {data.x, data.y}).total.backward();
  optimizer.step();
}

double elbo_of(const Sequential& model, const Data& data) {
  return -loss(model, {data.x, data.y}).total.item<double>() * static_cast<double>(data.x.size(0));
}

TEST(NaturalGradient, OneStepOfSizeOneReachesTheCollapsedBound) {
  const Data data = make_data(30);
  for (const GPVariant& variant : gp_variants()) {
    if (variant.options().diagonal() || variant.options().latents()) continue;
    for (const std::string_view way : {"fit", "loop", "compile"}) {
      seed(0);
      const GP gp(variant.options());
      const Sequential model = with_fixed_prior(gp);
      NaturalGradient optimizer(model, NaturalGradientOptions().natural_rate(1));
      model.ptr()->build(data.x, data.y);
      for (const Parameter& q : {gp->q_mu, gp->q_sqrt}) q.raw().data().add_(at::randn_like(q.raw()));
      if (way == "loop") {
        one_step(model, optimizer, data);
      } else if (way == "compile") {
        compile(optimizer, [&](const Tensor& x) { return loss(model, {x, data.y}).total; })(data.x);
      } else {
        EXPECT_EQ(fit(model, optimizer, data.x, data.y, FitOptions().epochs(1)).replayed_steps, 1);
      }
      EXPECT_NEAR(elbo_of(model, data), collapsed_bound(gp, data.x, data.y), 1e-7) << variant.name << ' ' << way;
    }
  }
}

TEST(NaturalGradient, DiagonalPosteriorsReachAStationaryPoint) {
  const Data data = make_data(30);
  for (const GPOptions& options : {GPOptions(2).diagonal(true), GPOptions(2).diagonal(true).whiten(false)}) {
    seed(0);
    const GP gp(GPOptions(options).inducing(5));
    const Sequential model = with_fixed_prior(gp);
    NaturalGradient optimizer(model, NaturalGradientOptions().natural_rate(1));
    fit(model, optimizer, data.x, data.y, FitOptions().epochs(300));
    loss(model, {data.x, data.y}).total.backward();
    for (const Parameter& q : {gp->q_mu, gp->q_sqrt}) EXPECT_LT(q.raw().grad().abs().max().item<double>(), 1e-5);
  }
}

TEST(NaturalGradient, MixedOutputsReachAStationaryPoint) {
  const auto [x, y] = make_data(30);
  seed(0);
  GP gp(GPOptions(2).inducing(5).mixing(at::tensor({1.0, 0.5, -0.3, 1.0}).view({2, 2})));
  Sequential model = with_fixed_prior(gp);
  model->build(x, y);
  NaturalGradient optimizer(model, NaturalGradientOptions().natural_rate(1));
  for (int step = 0; step < 20; ++step) {
    optimizer.zero_grad();
    const Distribution f = gp->forward(x);
    (((((y - f.mean()).square() + f.variance()).sum() / (2 * kNoise)) + gp->global_kl()) / 30).backward();
    optimizer.step();
  }
  for (const Parameter& q : {gp->q_mu, gp->q_sqrt}) EXPECT_LT(q.raw().grad().abs().max().item<double>(), 1e-8);
}

TEST(NaturalGradient, OtherParametersGetAdamsStepsAndRatesCanChange) {
  const Data data = make_data(30);
  const auto make = [&] {
    seed(0);
    auto model = Sequential(Dense(3), GP(GPOptions(2).inducing(5)), GaussianLikelihood());
    model->build(data.x, data.y);
    model->at<GPImpl>(1).q_mu.assign(0.5);
    return model;
  };
  const Sequential model = make();
  NaturalGradient optimizer(model);
  optimizer.param_groups()[NaturalGradient::kAdamGroup].options().set_lr(0.02);
  optimizer.param_groups()[NaturalGradient::kNaturalGroup].options().set_lr(0);
  const Sequential twin = make();
  twin->at<GPImpl>(1).q_mu.trainable(false);
  twin->at<GPImpl>(1).q_sqrt.trainable(false);
  torch::optim::Adam adam(twin->parameters(), 0.02);
  for (int step = 0; step < 3; ++step) {
    one_step(model, optimizer, data);
    one_step(twin, adam, data);
  }
  EXPECT_TRUE(close(flat_parameters(*model), flat_parameters(*twin), 1e-8));
}

TEST(NaturalGradient, LeavesFrozenParametersAlone) {
  const Data data = make_data(30);
  for (const bool freezes_mean : {false, true}) {
    GP gp(GPOptions(2).inducing(5));
    auto model = Sequential(gp, GaussianLikelihood());
    model->build(data.x, data.y);
    (freezes_mean ? gp->q_mu : gp->q_sqrt).trainable(false);
    const Tensor m = gp->q_mu.value().clone();
    const Tensor s = gp->q_sqrt.value().clone();
    NaturalGradient optimizer(model);
    fit(model, optimizer, data.x, data.y, FitOptions().epochs(3));
    EXPECT_EQ(gp->q_mu.value().equal(m), freezes_mean);
    EXPECT_EQ(gp->q_sqrt.value().equal(s), !freezes_mean);
  }
}

TEST(NaturalGradient, ShortensOnlyTheStepThatWouldLosePositiveDefiniteness) {
  const Data data = make_data(10);
  for (const bool diagonal : {false, true}) {
    GP gp(GPOptions(2).inducing(3).diagonal(diagonal).initial_scale(1));
    auto model = Sequential(gp, GaussianLikelihood());
    model->build(data.x, data.y);
    NaturalGradient optimizer(model, NaturalGradientOptions().natural_rate(1));
    // The precisions would become 1 - 1000 and 1 + 3. The first step is halved to 1 / 2048.
    const Tensor pull = at::tensor({-1000.0, 3.0}, at::kDouble);
    ((gp->q_sqrt.value().square().flatten(1).sum(1) * pull).sum() / 20).backward();
    optimizer.step();
    const Tensor scales = diagonal ? gp->q_sqrt.value() : gp->q_sqrt.value().diagonal(0, 1, 2);
    EXPECT_TRUE(close(scales.select(1, 0).pow(-2), at::tensor({1 - (1000.0 / 2048), 4.0}, at::kDouble)));

    const Tensor before = flat_parameters(*model);
    gp->q_sqrt.raw().mutable_grad().fill_(NAN);
    EXPECT_THROW(optimizer.step(), NumericalError);
    EXPECT_TRUE(flat_parameters(*model).equal(before));
  }
}

TEST(NaturalGradient, DefaultsBeatAdamOnADeepClassifierWithMinibatches) {
  const Tensor x = make_data(300).x;
  const Tensor y = ((2 * x.narrow(1, 0, 1)).sin() > 0).to(at::kDouble);
  const auto make = [] {
    seed(0);
    return Sequential(GP(GPOptions(3).inducing(15).mean(means::Identity())), GP(GPOptions(1).inducing(15)),
                      IndependentBernoulli(1));
  };
  const auto options = FitOptions().epochs(60).batch_size(50);
  const Sequential model = make();
  NaturalGradient optimizer(model);
  const History history = fit(model, optimizer, x, y, options);
  EXPECT_EQ(history.replayed_steps, history.steps);
  EXPECT_LT(history.loss.back(), fit(make(), x, y, options).loss.back());
}

TEST(NaturalGradient, ResumesFromItsSavedState) {
  const Data data = make_data(20);
  const GP first(GPOptions(2).inducing(4).diagonal(true));
  const GP last(GPOptions(2).inducing(4));
  auto model = Sequential(first, Mean(), last, GaussianLikelihood());
  model->build(data.x, data.y);
  NaturalGradient optimizer(model, NaturalGradientOptions().layers({first, last}));
  for (int step = 0; step < 3; ++step) one_step(model, optimizer, data);

  const Sequential copy(std::dynamic_pointer_cast<SequentialImpl>(model->clone()));
  const auto layer = [&](size_t index) {
    return GP(std::dynamic_pointer_cast<GPImpl>(copy->stages()[index].module()));
  };
  NaturalGradient resumed(copy, NaturalGradientOptions().layers({layer(0), layer(2)}));
  std::stringstream saved;
  torch::save(optimizer, saved);
  torch::load(resumed, saved);
  one_step(model, optimizer, data);
  one_step(copy, resumed, data);
  EXPECT_TRUE(close(flat_parameters(*copy), flat_parameters(*model)));
}

TEST(NaturalGradient, RefusesWhatItCannotDo) {
  const Data data = make_data(10);
  GP gp(2);
  const auto model = Sequential(gp, GaussianLikelihood());
  const auto refused = [](const Sequential& some, const NaturalGradientOptions& options, const std::string& words) {
    return throws([&] { const NaturalGradient optimizer(some, options); }, {words});
  };
  EXPECT_TRUE(refused(Sequential(Dense(1)), {}, "no GP layer"));
  EXPECT_TRUE(refused(model, NaturalGradientOptions().layers({gp, GP(1)}), "layers[1] is not part"));
  EXPECT_TRUE(refused(model, NaturalGradientOptions().natural_rate(-1), "natural_rate"));
  EXPECT_TRUE(refused(model, NaturalGradientOptions().warmup(-1), "warmup is -1"));
  NaturalGradient optimizer(gp);
  gp->forward(data.x).stddev().sum().backward();
  EXPECT_TRUE(throws([&] { optimizer.step(); }, {"call build(x, y)"}));
}

}  // namespace
}  // namespace credence::test
