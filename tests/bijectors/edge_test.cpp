#include <credence/bijectors/all.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/cumulative_distribution.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/transformed.h>

#include <cmath>
#include <numbers>

#include "bijectors/table.h"
#include "support/gradients.h"

namespace credence::test {
namespace {

using namespace bijectors;

Tensor draws(const Shape& shape, uint64_t seed = 0) { return at::randn(shape, make_generator(seed), at::kDouble); }

TEST(Bijectors, ParametersBroadcastAndGetGradients) {
  using Make = Bijector (*)(const Tensor&);
  const std::vector<std::pair<Shape, Make>> cases = {
      {{2, 1}, [](const Tensor& p) -> Bijector { return Affine(p, -p); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return Power(p); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return SinhArcsinh(-p, p); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return SoftClip(-p, 2 * p, p); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return Chain({LeakyReLU(p), Shift(-0.5)}); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return GumbelCDF(p, 2 * p); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return WeibullCDF(p, 2 * p); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return FrechetCDF(-p, p, 2 * p); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return KumaraswamyCDF(p, 2 * p); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return CumulativeDistribution(dist::Normal(p, 2 * p)); }},
      {{2, 1}, [](const Tensor& p) -> Bijector { return Blockwise({Exp(), Scale(p)}, {1, 2}); }},
      {{2}, [](const Tensor& p) -> Bijector { return Stack({Exp(), Scale(p), Sinh()}); }},
      {{2, 3}, [](const Tensor& p) -> Bijector { return ScaleMatvecDiag(p); }},
      {{2, 3, 3}, [](const Tensor& p) -> Bijector { return ScaleMatvecTriL(p); }},
      {{2, 3, 3}, [](const Tensor& p) -> Bijector { return ScaleMatvecLU(p, at::tensor({1, 2, 0}, at::kLong)); }},
  };
  const Tensor x = vec({0.2, 0.45, 0.7});
  for (const auto& [shape, make] : cases) {
    const Tensor p = 1 + 0.3 * draws(shape).tanh();
    const Bijector bijector = make(p);
    SCOPED_TRACE(bijector.name());
    EXPECT_FALSE(bijector.parameters().empty());
    const Mapped both = bijector.forward_and_log_det(x);
    const Mapped second = make(p[1]).forward_and_log_det(x);
    EXPECT_TRUE(close(both.value[1], second.value));
    EXPECT_TRUE(close(both.log_det[1], second.log_det));
    EXPECT_TRUE(close(bijector.inverse(both.value), x.expand({2, 3})));
    expect_gradients_match(
        [&](const Tensors& at) {
          const Mapped there = make(at[0]).forward_and_log_det(x);
          const Mapped back = make(at[0]).inverse_and_log_det(both.value);
          return (there.value + 2 * back.value).sum() + (there.log_det + 3 * back.log_det).sum();
        },
        {p});
  }
}

TEST(Bijectors, KeepTheirDigitsInTheTails) {
  const auto expect_round_trip = [](const Bijector& bijector, const Tensor& x) {
    const auto [y, log_det] = bijector.forward_and_log_det(x);
    const auto [back, inverse_log_det] = bijector.inverse_and_log_det(y);
    EXPECT_TRUE(close(back / x, at::ones_like(x))) << bijector.name();
    EXPECT_TRUE(close(inverse_log_det + log_det, at::zeros_like(log_det))) << bijector.name();
  };
  expect_round_trip(NormalCDF(), number(-35));
  expect_round_trip(WeibullCDF(2, 3), number(1e-50));
  expect_round_trip(KumaraswamyCDF(2, 3), number(1e-50));
  expect_round_trip(SoftClip(0, 1000), number(-200));
  expect_round_trip(SoftClip(-3, 0), number(200));
  expect_round_trip(SinhArcsinh(1, 0.5), number(-1e200));
  expect_round_trip(SoftmaxCentered(), vec({200, -200}));
  expect_round_trip(IteratedSigmoidCentered(), vec({100, -100, 100}));
  expect_round_trip(CorrelationCholesky(), vec({1e20, 3, -1e20}));
  expect_round_trip(TanhCorrelationCholesky(), vec({50, 3, -50}));

  // The values underflow or overflow here; the log-determinants must not.
  EXPECT_TRUE(close(Log().inverse_and_log_det(number(-1000)).log_det, number(-1000)));
  EXPECT_TRUE(close(Chain({Scale(0.5), Log()}).inverse_and_log_det(number(-500)).log_det, number(std::log(2) - 1000)));
  EXPECT_TRUE(close(Sinh().forward_and_log_det(number(-1000)).log_det, number(1000 - std::log(2))));
  EXPECT_TRUE(close(SoftmaxCentered().forward_and_log_det(vec({1000})).log_det, number(-1000)));
  EXPECT_TRUE(close(IteratedSigmoidCentered().forward_and_log_det(vec({1000})).log_det, number(-1000)));
}

TEST(Bijectors, SoftClipStaysWithinItsBounds) {
  const Tensor y = SoftClip(0, 0.7).forward(at::linspace(-60, 60, 1001));
  EXPECT_GT(y.min().item<float>(), 0);
  EXPECT_LE(y.max().item<float>(), 0.7F);
}

TEST(Bijectors, MapTheEmptyVectorToTheOnlyPoint) {
  for (const Bijector& bijector : std::vector<Bijector>{SoftmaxCentered(), IteratedSigmoidCentered(),
                                                        CorrelationCholesky(), TanhCorrelationCholesky()}) {
    const auto [y, log_det] = bijector.forward_and_log_det(at::zeros({2, 0}));
    EXPECT_TRUE(close(y.flatten(), vec({1, 1}))) << bijector.name();
    EXPECT_TRUE(close(log_det, vec({0, 0}))) << bijector.name();
    EXPECT_EQ(bijector.inverse_and_log_det(y).value.sizes(), at::IntArrayRef({2, 0}));
  }
}

TEST(Bijectors, AMatrixOutsideTheRangeLeavesTheGradientFinite) {
  const Tensor y = at::stack({mat({2, 1, 1, 2}), mat({0, 0, 0, 0})}).requires_grad_();
  const Tensor gradient = gradients(CholeskyOuterProduct().inverse(y)[0].sum(), {y}).front();
  EXPECT_TRUE(gradient.isfinite().all().item<bool>());
}

TEST(Bijectors, TheLongCosineTransformMatchesItsDefinition) {
  constexpr int64_t kSize = 301;
  const Tensor k = at::arange(kSize, at::kDouble);
  const Tensor basis = at::cos(at::outer(k + 0.5, k) * (std::numbers::pi / kSize)) * std::sqrt(2.0 / kSize);
  basis.select(1, 0).div_(std::numbers::sqrt2);
  const Tensor x = draws({2, kSize}).requires_grad_();
  const Tensor y = DiscreteCosineTransform().forward(x);
  EXPECT_TRUE(close(y, x.mm(basis)));
  EXPECT_TRUE(close(gradients(y.square().sum(), {x}).front(), 2 * x));
  EXPECT_TRUE(close(DiscreteCosineTransform(3).forward(x), x.mm(basis.t())));
  EXPECT_TRUE(close(DiscreteCosineTransform(3).forward(x.to(at::kFloat)), x.mm(basis.t()), 1e-5));
}

TEST(Bijectors, GiveATransformedDistributionNoMassOutsideTheirRange) {
  const Distribution base = dist::Independent(dist::Normal(at::zeros({3}, at::kDouble), 1), 1);
  const dist::Transformed definite(base, Chain({CholeskyOuterProduct(), FillScaleTriL()}));
  const auto [y, log_prob] = definite.sample_and_log_prob({5}, make_generator(0));
  EXPECT_TRUE(close(definite.log_prob(y), log_prob));
  EXPECT_TRUE(close(definite.log_prob(mat({1, 2, 2, 1})), number(-dist::kInfinity)));
  EXPECT_TRUE(close(dist::Transformed(base, Ascending()).log_prob(vec({0, 2, 1})), number(-dist::kInfinity)));
}

TEST(Bijectors, OneImpurePartMakesTheWholeImpure) {
  const auto same = [](const Tensor& x) { return x; };
  const auto zero = [](const Tensor&) { return number(0); };
  for (const bool is_pure : {false, true}) {
    const Inline part(same, same, zero, {.is_pure = is_pure});
    for (const Bijector& whole :
         std::vector<Bijector>{Chain({Exp(), part}), Invert(part), Blockwise({Exp(), part}, {1, 1}),
                               Stack({Exp(), part}), bijectors::Independent(part, 1), TransformDiagonal(part)}) {
      EXPECT_EQ(whole.is_pure(), is_pure) << whole.name();
    }
  }
}

TEST(Bijectors, RefuseBadArguments) {
  const std::vector<Bijector> none;
  EXPECT_TRUE(throws([] { Scale(0); }, {"Scale", "is 0", "not zero"}));
  EXPECT_TRUE(throws([] { Affine(1, vec({1, 0})); }, {"Affine", "scale[1] is 0", "not zero"}));
  EXPECT_NO_THROW(Affine(1, 0, Validate::kNo));
  EXPECT_TRUE(throws([] { GumbelCDF(vec({1, 2}), vec({1, 2, 3})); }, {"GumbelCDF", "[2]", "[3]", "broadcast"}));
  EXPECT_TRUE(throws([] { SoftClip(1, 1); }, {"SoftClip", "high is 1", "greater than low"}));
  EXPECT_TRUE(throws([] { WeibullCDF(1, -2); }, {"WeibullCDF", "concentration is -2", "positive"}));
  EXPECT_TRUE(throws([&] { std::ignore = Chain(none); }, {"Chain", "empty"}));
  EXPECT_TRUE(throws([&] { std::ignore = Stack(none); }, {"Stack", "empty"}));
  EXPECT_TRUE(throws([] { Stack({Exp(), Cumsum()}); }, {"Stack", "Cumsum", "ranks of Exp"}));
  EXPECT_TRUE(throws([] { Blockwise({Exp(), Exp()}, {1}); }, {"Blockwise", "[1]", "2 parts"}));
  EXPECT_TRUE(throws([] { Blockwise({FillTriangular()}, {3}); }, {"Blockwise", "FillTriangular", "vectors"}));
  EXPECT_TRUE(throws([] { Permute({0, 2, 2}); }, {"Permute", "[0, 2, 2]", "0 to 2 once"}));
  EXPECT_TRUE(throws([] { Transpose({1, 2}); }, {"Transpose", "[1, 2]", "0 to 1 once"}));
  EXPECT_TRUE(throws([] { Reshape({2, 2}, {3}); }, {"Reshape", "[2, 2]", "[3]"}));
  EXPECT_TRUE(throws([] { DiscreteCosineTransform(1); }, {"dct_type is 1", "2 or 3"}));
  EXPECT_TRUE(throws([] { ScaleMatvecTriL(mat({1, 0, 1, 0})); }, {"the diagonal of scale_tril[1] is 0"}));
  EXPECT_TRUE(throws([] { CumulativeDistribution(dist::Independent(dist::Normal(vec({0, 0}), 1), 1)); },
                     {"event [2]", "single number"}));
}

TEST(Chain, RefusesToCountDependentEntries) {
  const Chain scaled({Scale(3), FillScaleTriL()});
  const Tensor x = at::zeros({3});
  EXPECT_TRUE(throws([&] { std::ignore = scaled.forward_and_log_det(x); }, {"Scale follows FillScaleTriL"}));
  EXPECT_TRUE(
      throws([&] { std::ignore = scaled.inverse_and_log_det(scaled.forward(x)); }, {"Scale follows FillScaleTriL"}));
}

TEST(Bijectors, RefuseBadShapes) {
  const auto refuses = [](const Bijector& bijector, const Shape& shape, const std::string& rule) {
    const auto call = [&] { std::ignore = bijector.forward_and_log_det(at::zeros(shape)); };
    EXPECT_TRUE(throws(call, {fmt::format("{}", shape), rule})) << bijector.name();
  };
  refuses(FillScaleTriL(), {4}, "d (d + 1) / 2");
  refuses(CorrelationCholesky(), {4}, "d (d - 1) / 2");
  refuses(CholeskyOuterProduct(), {2, 3}, "square");
  refuses(SoftmaxCentered(), {}, "must be [..., d]");
  refuses(Permute({1, 0}), {3}, "must be 2");
  refuses(Reshape({4}, {2, 2}), {4, 1}, "must end in [2, 2]");
  refuses(ScaleMatvecDiag(vec({1, 2})), {1}, "must end in 2");
  refuses(Blockwise({Exp(), Exp()}, {1, 2}), {4}, "sum of [1, 2]");
  refuses(Stack({Exp(), Exp()}), {3}, "must have size 2");
  refuses(bijectors::Independent(Exp(), 2), {3}, "at least 2");
}

}  // namespace
}  // namespace credence::test
