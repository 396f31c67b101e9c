#include <credence/credence.h>

#include "support/expect.h"

namespace credence::test {
namespace {

using namespace layers;

class Learning : public testing::Test {
 protected:
  void SetUp() override { seed(0); }

  /// Fits a GP with the default options to draws from `truth`, and expects to lose less than `excess` nats a row
  /// against it on new draws.
  Sequential expect_learns(const Stage& likelihood, const Distribution& truth, int64_t width = 1,
                           double excess = 0.03) const {
    Sequential model(GP(GPOptions(width).inducing(12)), likelihood);
    const History history = fit(model, x_, truth.sample());
    EXPECT_EQ(history.replayed_steps, history.steps) << history.eager_reason;
    const Tensor y = truth.sample();
    EXPECT_LT((truth.log_prob(y).flatten() - predict(model, x_).log_prob(y)).mean().item<double>(), excess);
    return model;
  }

  Tensor x_ = at::linspace(-3, 3, 1024, at::kDouble).unsqueeze(1);
  Tensor wave_ = (1.5 * x_).sin();
};

TEST_F(Learning, OneVarianceForEachOutput) {
  const GaussianLikelihood likelihood(GaussianLikelihoodOptions().per_output(true));
  const Tensor scale = at::tensor({0.1, 0.6}, at::kDouble);
  expect_learns(likelihood, dist::Independent(dist::Normal(wave_, scale), 1), 2, 0.05);
  EXPECT_TRUE(close(likelihood->variance.value().sqrt() / scale, at::ones({2}), 0.05));
}

TEST_F(Learning, NoiseThatVaries) {
  expect_learns(HeteroscedasticLikelihood(), dist::Normal(wave_, (0.5 * x_ - 1.5).exp()), 2, 0.06);

  for (const double unit : {1e-3, 1e3}) {
    const dist::Normal truth(unit * wave_, unit * (0.5 * x_ - 1.5).exp());
    const Tensor y = truth.sample();
    for (GPOptions options : {GPOptions(2), GPOptions(2).separate_kernels(true), GPOptions(2).latents(2)}) {
      const Sequential model(GP(options.inducing(12)), HeteroscedasticLikelihood());
      fit(model, x_, y);
      EXPECT_LT((truth.log_prob(y).flatten() - predict(model, x_).log_prob(y)).mean().item<double>(), 0.03) << unit;
    }
  }

  const GP wide(GPOptions(2).kernel(kernels::Matern32(kernels::StationaryOptions().variance(1e6))));
  EXPECT_TRUE(throws([&] { Sequential(wide, HeteroscedasticLikelihood())->build(x_, wave_); }, {"a log scale"}));
}

TEST_F(Learning, SoftmaxPredictionsHaveALikeliestClass) {
  const Sequential model(GP(GPOptions(3).inducing(5)), SoftmaxLikelihood());
  fit(model, x_, (wave_ + 1).round(), FitOptions().epochs(5));
  const Distribution p = predict(model, x_, PredictOptions().samples(5));
  EXPECT_TRUE(p.mode().to(at::kLong).equal(dist::class_probs(p).argmax(-1)));
}

TEST_F(Learning, BoundedTargetsAreNotStandardised) {
  const auto is_refused = [&](const Stage& likelihood, const Tensor& y) {
    return throws([&] { Sequential(GP(1), likelihood, Destandardize())->build(x_, y); }, {"all real numbers"});
  };
  EXPECT_TRUE(is_refused(BetaLikelihood(), wave_.sigmoid()));
  EXPECT_TRUE(is_refused(OrdinalLikelihood(), (wave_ + 1).round()));
}

TEST_F(Learning, Outliers) {
  const StudentTLikelihood likelihood;
  expect_learns(likelihood, dist::StudentT(3, 100 + wave_, 0.1));
  EXPECT_NEAR(likelihood->scale.value().item<double>(), 0.1, 0.015);
  EXPECT_NEAR(likelihood->df.value().item<double>(), 3, 0.8);
}

TEST_F(Learning, TwoClasses) {
  expect_learns(BernoulliLikelihood(), dist::Bernoulli::from_probs(at::special_ndtr(2 * wave_)));
  expect_learns(BernoulliLikelihood(Link::kLogit), dist::Bernoulli(1.5 * wave_ - 4), 1, 0.01);
}

TEST_F(Learning, ManyClasses) {
  expect_learns(SoftmaxLikelihood(), dist::Categorical(3 * at::cat({wave_, -wave_, x_.cos()}, 1)), 3);
}

TEST_F(Learning, CountsLargeAndRare) {
  expect_learns(PoissonLikelihood(), dist::Poisson(1000 * (0.3 * wave_).exp()), 1, 0.05);
  expect_learns(PoissonLikelihood(), dist::Poisson(0.05 * wave_.exp()), 1, 0.01);
}

TEST_F(Learning, InFloat32) {
  x_ = x_.to(at::kFloat);
  expect_learns(PoissonLikelihood(), dist::Poisson(20 * wave_.exp()));
  expect_learns(StudentTLikelihood(), dist::StudentT(3, wave_, 0.1));
}

TEST_F(Learning, PositiveTargets) {
  for (const double concentration : {0.5, 20.0}) {
    const GammaLikelihood likelihood;
    expect_learns(likelihood, dist::Gamma(concentration, concentration / (wave_ + 8).exp()));
    EXPECT_NEAR(likelihood->concentration.value().item<double>() / concentration, 1, 0.15);
  }
}

TEST_F(Learning, Proportions) {
  const BetaLikelihood likelihood;
  expect_learns(likelihood, dist::Beta(30 * (wave_ - 2).sigmoid(), 30 * (2 - wave_).sigmoid()));
  EXPECT_NEAR(likelihood->concentration.value().item<double>(), 30, 5);
}

TEST_F(Learning, OrderedLabels) {
  const OrdinalLikelihood likelihood;
  const Tensor cuts = at::tensor({-HUGE_VAL, -1.5, 0.0, 0.5, HUGE_VAL}, at::kDouble);
  expect_learns(likelihood, dist::Categorical::from_probs(at::special_ndtr(cuts - 2 * wave_).diff()));
  EXPECT_TRUE(close(likelihood->cut_points.value().diff(), at::tensor({1.5, 0.5}), 0.1));
}

TEST_F(Learning, AnyDistribution) {
  const auto counts = [](const Tensor& f) { return dist::NegativeBinomial(5, f); };
  expect_learns(QuadratureLikelihood(pure(counts)), counts(wave_));
  const auto mixed = [](const Tensor& f) { return dist::Logistic(f.narrow(-1, 0, 1), f.narrow(-1, 1, 1).exp()); };
  expect_learns(QuadratureLikelihood(pure(mixed)), mixed(at::cat({wave_, 0.2 * x_ - 1}, 1)), 2);
  const Sequential unmarked(Dense(1), QuadratureLikelihood(counts));
  EXPECT_THAT(fit(unmarked, x_, counts(wave_).sample(), FitOptions().epochs(3)).eager_reason,
              testing::HasSubstr("QuadratureLikelihood[1]"));
}

TEST(LikelihoodTargets, BadOnesAreNamedBeforeTheFirstStep) {
  const Tensor x = at::linspace(0, 1, 3000, at::kDouble);
  const auto refuses = [&](const Stage& likelihood, double good, double bad, const char* rule, int64_t width = 1) {
    const Tensor y = at::full_like(x, good);
    y[2500] = bad;
    return throws([&] { Sequential(GP(GPOptions(width).inducing(3)), likelihood)->build(x, y); },
                  {fmt::format("y[2500] is {:g}", bad), rule});
  };
  EXPECT_TRUE(refuses(BernoulliLikelihood(), 1, -1, "0 or 1"));
  EXPECT_TRUE(refuses(SoftmaxLikelihood(), 1, 0.5, "whole", 3));
  EXPECT_TRUE(refuses(SoftmaxLikelihood(), 1, 3, "at most 2", 3));
  EXPECT_TRUE(refuses(PoissonLikelihood(), 1, -2, "not negative"));
  EXPECT_TRUE(refuses(GammaLikelihood(), 1, 0, "positive"));
  EXPECT_TRUE(refuses(BetaLikelihood(), 0.5, 1, "strictly between"));
  EXPECT_TRUE(refuses(OrdinalLikelihood(3), 1, 3, "from 0 to 2"));
  EXPECT_TRUE(refuses(OrdinalLikelihood(), 1, 1e9, "unless classes"));
  EXPECT_TRUE(refuses(QuadratureLikelihood([](const Tensor& f) { return dist::LogNormal(f, 1); }), 1, 0, "above 0"));
  EXPECT_TRUE(refuses(HeteroscedasticLikelihood(), 1, HUGE_VAL, "finite", 2));

  const Tensor zeros = at::zeros_like(x);
  EXPECT_TRUE(throws([&] { Sequential(Dense(3), HeteroscedasticLikelihood())->build(x, x); }, {"twice"}));
  EXPECT_TRUE(throws([&] { Sequential(Dense(1), SoftmaxLikelihood())->build(x, zeros); }, {"at least 2"}));
  EXPECT_TRUE(throws([] { GammaLikelihood(-1.0); }, {"GammaLikelihood: concentration is -1"}));
  EXPECT_TRUE(throws([] { StudentTLikelihood(0.0); }, {"df is 0"}));
  EXPECT_TRUE(throws([] { OrdinalLikelihood(1); }, {"classes is 1"}));
}

TEST(LikelihoodTargets, LabelsHaveAnyDtypeAndEitherShapeAndMayAllBeEqual) {
  const Tensor x = at::linspace(-1, 1, 20, at::kFloat);
  const auto log_prob = [&](int which, const Tensor& y) {
    seed(0);
    const std::vector<Stage> all = {SoftmaxLikelihood(), BernoulliLikelihood(), OrdinalLikelihood(),
                                    PoissonLikelihood()};
    const Sequential model(GP(GPOptions(which == 0 ? 2 : 1).inducing(4)), all[which]);
    fit(model, x, y, FitOptions().epochs(3).replay(false));
    return predict(model, x).log_prob(y);
  };
  for (int which = 0; which < 4; ++which) {
    const Tensor expected = log_prob(which, (x > 0).to(at::kFloat).unsqueeze(1));
    EXPECT_EQ(expected.sizes(), at::IntArrayRef(20));
    EXPECT_TRUE(close(log_prob(which, (x > 0).to(at::kLong)), expected));
    EXPECT_TRUE(close(log_prob(which, x > 0), expected));
    EXPECT_TRUE(log_prob(which, at::zeros_like(x)).isfinite().all().item<bool>());
  }
}

TEST(LikelihoodOutput, OutlivesTheLayerAndIgnoresLaterTraining) {
  const Tensor x = at::linspace(-1, 1, 20, at::kDouble);
  const Tensor y = (2 * x + 2).round();
  for (const bool is_ordinal : {false, true}) {
    std::optional<Sequential> model =
        Sequential(GP(GPOptions(1).inducing(4)), is_ordinal ? Stage(OrdinalLikelihood()) : Stage(StudentTLikelihood()));
    (*model)->build(x, y);
    const Distribution p = predict(*model, x);
    const Tensor before = p.log_prob(y);
    fit(*model, x, y, FitOptions().epochs(5));
    model.reset();
    EXPECT_TRUE(p.log_prob(y).equal(before));
  }
}

}  // namespace
}  // namespace credence::test
