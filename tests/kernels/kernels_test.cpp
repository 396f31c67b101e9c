#include <numbers>

#include "kernels/table.h"

namespace credence::test {
namespace {

using namespace kernels;

/// A kernel of a user's, which has only what it must.
struct Overlap : Copyable<Overlap, Kernel> {
  Overlap() { Overlap::reset(); }
  void reset() override { variance = declare("variance", bijectors::Exp()); }
  void build(const Tensor& x, double wanted) override { variance.initialize_if_empty(x.new_full({}, wanted)); }
  Tensor matrix(const Tensor& a, const Tensor& b) override {
    return variance.value() * (-(a.unsqueeze(-2) - b.unsqueeze(-3)).abs().sum(-1)).exp();
  }
  Tensor diagonal(const Tensor& /*x*/) override { return variance.value(); }
  Parameter variance;
};

double first_value(const Parameter& parameter) { return parameter.value().flatten()[0].item<double>(); }

TEST(Kernels, WhiteTellsTheSamePointsFromEqualOnes) {
  const Tensor x = kernel_points({4});
  ActiveDims kernel(White() * Constant(), {2, 0});
  EXPECT_TRUE(close(kernel->matrix(x, x), at::eye(4)));
  EXPECT_TRUE(close(kernel->matrix(x, x.clone()), at::zeros({4, 4})));
}

TEST(Kernels, WideBatchesGiveWhatDirectDifferencesGive) {
  const Tensor a = at::randn({2, 1, 4, 7}, make_generator(0), at::kDouble);
  const Tensor b = at::randn({3, 5, 7}, make_generator(1), at::kDouble);
  for (const Tensor& other : {a, b}) {
    EXPECT_TRUE(close(math::squared_distances(a, other), (a.unsqueeze(-2) - other.unsqueeze(-3)).square().sum(-1)));
  }
}

TEST(Kernels, RationalQuadraticFeaturesHoldForAnyAlpha) {
  const at::NoGradGuard no_grad;
  const Tensor draws = at::randn({200'000, 3}, make_generator(0));
  for (const double alpha : {0.01, 0.3, 5.0, 1e6}) {
    RationalQuadratic kernel(StationaryOptions(), alpha);
    kernel->build(at::ones({1, 1}), 1);
    const auto [scale, weight] = kernel->mixing(draws);
    const Tensor squared = at::tensor({0.0F, 0.5F, 4.0F});
    EXPECT_TRUE(close((weight * (-0.5 * scale.square() * squared).exp()).mean(0), kernel->profile(squared), 3e-3));
  }
}

TEST(Kernels, SumsShareTheVarianceAndProductsKeepIt) {
  const Tensor x = kernel_points({9});
  const Matern12 a;
  const Matern32 b;
  const Matern52 c;
  const White d;
  Sum sum = a * b + c + d;
  EXPECT_EQ(sum->parts().size(), 3);
  sum->build(x, 12);
  EXPECT_DOUBLE_EQ(first_value(b->variance), 1);
  for (const Parameter& variance : {a->variance, c->variance, d->variance})
    EXPECT_NEAR(first_value(variance), 4, 1e-12);

  const Constant twice;
  Product square(twice, twice);
  square->build(x, 9);
  EXPECT_NEAR(square->diagonal(x).item<double>(), 9, 1e-12);
}

TEST(Kernels, SharedPartsStayTiedInAClone) {
  const Tensor x = kernel_points({4});
  const Matern32 shared;
  Sum kernel = shared * Linear() + shared + Periodic(shared);
  kernel->build(x, 1);
  freeze(shared);
  const auto copy = std::dynamic_pointer_cast<SumImpl>(kernel->clone());
  EXPECT_EQ(distinct_parameters(*copy).size(), 4);
  const AnyKernel& own = copy->parts()[1];
  EXPECT_NE(own.get(), shared.get());
  EXPECT_EQ(own.get(), dynamic_cast<ProductImpl&>(*copy->parts()[0]).parts()[0].get());
  EXPECT_EQ(own.get(), dynamic_cast<PeriodicImpl&>(*copy->parts()[2]).options.base_kernel().get());
  EXPECT_FALSE(own->module().parameters()[0].requires_grad());
  EXPECT_TRUE(copy->matrix(x, x).equal(kernel->matrix(x, x)));
}

TEST(Kernels, PeriodsStartAtTheStrongestCycle) {
  const at::Generator generator = make_generator(0);
  const Tensor x = at::rand({300, 2}, generator, at::kDouble) * 40 + 1960;
  const Tensor year = x.narrow(1, 0, 1);
  const Tensor noise = at::randn({300, 1}, generator, at::kDouble);
  const Tensor y = (2 * std::numbers::pi * year / 1.3).sin() + 0.05 * (year - 1950).square() + 0.5 * noise;
  const Periodic periodic;
  const Cosine cosine;
  const Periodic fixed(PeriodicOptions().period({7}));
  Sum sum = periodic + cosine * fixed;
  sum->start_from_targets(x, y);
  sum->build(x, 1);
  EXPECT_NEAR(first_value(periodic->period), 1.3, 0.003);
  EXPECT_NEAR(first_value(cosine->lengthscales), 1.3, 0.003);
  EXPECT_NEAR(periodic->period.value()[1].item<double>(), 80, 2);  // no cycle
  EXPECT_NEAR(first_value(fixed->period), 7, 1e-12);
}

TEST(Kernels, APeriodicModelExtrapolatesManyCyclesWithoutTuning) {
  seed(0);
  const auto truth = [](const Tensor& x) { return (2 * std::numbers::pi * x / 0.4).sin().exp() + 300; };
  const Tensor x = at::rand({300, 1}, at::kDouble) * 40 + 1960;
  const Sequential model(layers::GP(layers::GPOptions(1).inducing(15).kernel(Periodic()).mean(means::Constant())),
                         layers::GaussianLikelihood());
  fit(model, x, truth(x) + 0.1 * at::randn_like(x), FitOptions().epochs(500));
  EXPECT_LT((predict(model, x + 10).mean() - truth(x + 10)).square().mean().sqrt().item<double>(), 0.15);
}

TEST(Kernels, ChangePointsStartInsideTheData) {
  const Tensor x = at::stack({at::zeros({301}), at::linspace(1000, 1300, 301)}, 1);
  ChangePoints kernel(ChangePointsOptions({Matern12(), Matern32(), Linear()}).switch_dim(1));
  kernel->build(x, 1);
  EXPECT_TRUE(close(kernel->locations.value(), at::tensor({1100, 1200}), 1e-6));
}

TEST(Kernels, OnlyAColumnOfIndicesIsRounded) {
  const Tensor points = at::tensor({0.3, -0.7, 0.3, 1.4, 0.3, 8.0}).view({3, 2});
  Product kernel = Matern12() * Coregion(CoregionOptions(3).active_dims({-1}));
  EXPECT_TRUE(close(kernel->nearest_valid(points), at::tensor({0.3, 0.0, 0.3, 1.0, 0.3, 2.0}).view({3, 2})));
  EXPECT_TRUE((Matern12() + Linear())->nearest_valid(points).is_same(points));
}

TEST(Kernels, AUsersKernelCombinesAndIsReplayedOnceMarked) {
  const Tensor x = kernel_points({20});
  const auto own = std::make_shared<Overlap>();
  const Tensor first = x.narrow(1, 0, 1);
  const Tensor on_first = ActiveDims(own, {0})->matrix(x, x);
  EXPECT_TRUE(close(on_first, (-(first - first.t()).abs()).exp()));
  EXPECT_TRUE(throws([&] { return (own + White())->noise_width(3); }, {"Overlap", "no random features"}));

  const layers::GP gp(layers::GPOptions(1).inducing(4).kernel(own * Linear()));
  const auto options = FitOptions().epochs(20);
  EXPECT_THAT(fit(Sequential(gp, layers::GaussianLikelihood()), x, first, options).eager_reason,
              testing::HasSubstr("Overlap"));
  EXPECT_EQ(fit(Sequential(pure(gp), layers::GaussianLikelihood()), x, first, options).replayed_steps, 20);
}

TEST(Kernels, BadInputIsRefusedByName) {
  const Tensor x = kernel_points({4});
  const auto on_x = [&](const AnyKernel& kernel) { return [=] { return kernel->matrix(x, x); }; };
  EXPECT_TRUE(throws(on_x(ActiveDims(Linear(), {3})), {"active_dims is [3]", "has 3"}));
  EXPECT_TRUE(throws(on_x(Linear(LinearOptions().active_dims({2, -1}))), {"Linear", "different columns"}));
  EXPECT_TRUE(throws(on_x(Periodic(PeriodicOptions().period({1, 2}))), {"Periodic", "2 periods", "3 columns"}));
  EXPECT_TRUE(throws(on_x(ArcCosine(ArcCosineOptions(1).weight_variances({1, 2}))), {"2 weight_variances"}));
  EXPECT_TRUE(throws(on_x(Coregion(3)), {"Coregion", "3 columns", "active_dims"}));
  EXPECT_TRUE(throws(on_x(ChangePoints(ChangePointsOptions({White(), Linear()}).switch_dim(3))), {"switch_dim is 3"}));
  for (const double bad : {-1.0, 0.5, 3.0, std::nan("")}) {
    EXPECT_TRUE(throws([&] { return Coregion(3)->diagonal(at::tensor({0.0, bad}).unsqueeze(1)); },
                       {fmt::format("Coregion: index[1] is {:g}", bad), "from 0 to 2"}));
  }
  EXPECT_TRUE(throws([&] { return Matern12()->features(x, at::ones({7, 2})); }, {"[7, 2]", "count, 5]"}));
  EXPECT_TRUE(throws([&] { return Linear()->matrix(x, x[0]); }, {"[4, 3]", "[3]"}));
  EXPECT_TRUE(throws([&] { return Linear()->diagonal(x.to(at::kLong)); }, {"Long", "floating"}));
  EXPECT_TRUE(throws([&] { return Linear()->diagonal(x.narrow(0, 0, 0)); }, {"[0, 3]", "starting values"}));
  EXPECT_TRUE(throws([] { return ArcCosine(3); }, {"order is 3"}));
  EXPECT_TRUE(throws([] { return Polynomial(0); }, {"degree is 0"}));
  EXPECT_TRUE(throws([] { return Sum(Kernels{}); }, {"Sum", "at least one"}));
  EXPECT_TRUE(throws([] { return ChangePoints(ChangePointsOptions({White(), Linear()}).locations({0, 1})); },
                     {"locations is [0, 1]", "must be 1"}));
}

TEST(RandomFourierFeatures, InnerProductsEstimateTheKernel) {
  seed(0);
  const Tensor x = kernel_points({2, 5});
  Matern32 kernel;
  layers::RandomFourierFeatures layer(layers::RandomFourierFeaturesOptions(20'000).kernel(kernel));
  const Tensor features = layer(x);
  EXPECT_TRUE(close(features.matmul(features.mT()), kernel->matrix(x, x), 0.03));
  EXPECT_TRUE(close(layer(x[1]), features[1]));
  EXPECT_EQ(layer->parameters().size(), 2);
  EXPECT_TRUE(throws([&] { layer(x.narrow(2, 0, 2)); }, {"RandomFourierFeatures", "[2, 5, 2]"}));
}

}  // namespace
}  // namespace credence::test
