// What the contract in tests/distributions does not reach: published values, extreme parameters and large inputs.
#include <credence/distributions/log_normal.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/sample.h>
#include <credence/joint/evaluator.h>
#include <credence/mixtures/dynamic_mixture.h>

#include "catalogue/families.h"
#include "support/gradients.h"

namespace credence::test {
namespace {

using dist::DynamicMixture;
using dist::kInfinity;
using dist::kNaN;

Tensor numbers(std::initializer_list<double> values) { return at::tensor(values, at::kDouble); }

DynamicMixture make(const Tensors& p) { return {p[0], p[1], p[2], p[3], p[4], p[5]}; }

DynamicMixture usual() {
  return {dist::Weibull(2, 1 / std::tgamma(1.5)), dist::Cauchy(1, 1), dist::GeneralizedPareto(0, 1, 0.5)};
}

TEST(DynamicMixture, HasTheKnownValues) {
  const Tensor x = numbers({0.5, 1, 5});
  EXPECT_NEAR(usual().log_normalizer().exp().item<double>(), 1.0312473419, 1e-10);
  EXPECT_TRUE(close(usual().log_prob(x).exp(), numbers({0.58024443, 0.49090174, 0.02085325}), 5e-9));
  EXPECT_TRUE(close(usual().cdf(x), numbers({0.22057658, 0.50372195, 0.92438898}), 5e-9));
}

TEST(DynamicMixture, IntegralsKeepTheirDigits) {
  for (const ReferenceCase& reference : reference_cases("DynamicMixture")) {
    const DynamicMixture d = make(reference.parameters);
    const Tensor& log_normalizer = reference.values.at("log_normalizer");
    const double tolerance = 1e-11 + (1e-15 / log_normalizer.exp().item<double>());
    EXPECT_TRUE(close(d.log_normalizer(), log_normalizer, tolerance));
    const Tensor& points = reference.values.at("points");
    EXPECT_TRUE(close(d.log_prob(points), reference.values.at("log_prob"), tolerance));
    EXPECT_TRUE(close(d.log_cdf(points), reference.values.at("log_cdf"), 10 * tolerance));
    EXPECT_TRUE(close(d.log_survival(points), reference.values.at("log_survival"), 10 * tolerance));
    EXPECT_TRUE(
        close(d.quantile(reference.values.at("levels")).log(), reference.values.at("quantile").log(), 10 * tolerance));
  }
}

TEST(DynamicMixture, ASharpWeightSplicesTheComponents) {
  const Tensors p = leaves(at::unbind(numbers({1.3, 0.8, 1.1, 1e-14, 0.7, 2.5})));
  const DynamicMixture d = make(p);
  const Tensor spliced = (d.body().cdf(p[2]) + d.tail().log_survival(p[2]).exp()).log();
  EXPECT_TRUE(close(d.log_normalizer(), spliced, 1e-12));
  const Tensors all_but_the_width = {p[0], p[1], p[2], p[4], p[5]};
  EXPECT_TRUE(close(at::stack(gradients(d.log_normalizer(), all_but_the_width)),
                    at::stack(gradients(spliced, all_but_the_width)), 1e-11));
}

TEST(DynamicMixture, EqualComponentsGiveThatComponent) {
  const DynamicMixture d(1, 2, 3, 0.01, 2, 0);
  const Tensor x = numbers({0, 1e-30, 0.5, 3, 200});
  EXPECT_TRUE(close(d.log_prob(x), -x / 2 - std::log(2)));
  const Tensor positive = x.slice(0, 1);
  EXPECT_TRUE(close(d.log_survival(positive) / positive, at::full_like(positive, -0.5)));
  EXPECT_TRUE(close(d.log_cdf(200).neg().log(), numbers({-100})[0]));
}

TEST(DynamicMixture, GradientsHoldForExtremeParameters) {
  const Tensor x = numbers({0.3, 1, 2.5, 7});
  const Tensor levels = numbers({1e-6, 0.4, 1 - 0x1p-40});
  for (const ReferenceCase& reference : reference_cases("DynamicMixture")) {
    if (reference.values.at("log_normalizer").item<double>() < -10) continue;  // too rough for differences
    Tensors start = reference.parameters;
    start[3] = start[3].log();
    const auto total = [&](Tensors p) {
      p[3] = p[3].exp();
      const DynamicMixture d = make(p);
      return (d.log_prob(x) + d.log_survival(x)).sum() + d.quantile(levels).log().sum();
    };
    expect_gradients_match(total, start);
  }
  // At the weight's loc, at the split, and where the Weibull hazard would overflow.
  expect_gradients_match([](const Tensors& p) { return (make(p).log_prob(p[6]) + make(p).log_cdf(p[6])).sum(); },
                         [] {
                           Tensors p = at::unbind(numbers({90, 4, 4, 3, 1, 0.3}));
                           p.push_back(numbers({4, 5, 1e9}));
                           return p;
                         }());
}

TEST(DynamicMixture, AnswersOutsideItsSupport) {
  const Tensors p = leaves(usual().parameters());
  const DynamicMixture d = make(p);
  const Tensor x = numbers({kNaN, -kInfinity, -1, kInfinity});
  EXPECT_TRUE(close(d.log_prob(x), numbers({kNaN, -kInfinity, -kInfinity, -kInfinity})));
  EXPECT_TRUE(close(d.cdf(x), numbers({kNaN, 0, 0, 1})));
  EXPECT_TRUE(close(d.log_survival(x), numbers({kNaN, 0, 0, -kInfinity})));
  EXPECT_TRUE(close(d.quantile(numbers({0, 1})), numbers({0, kInfinity})));
  EXPECT_TRUE(close(d.log_prob(0), d.log_prob(1e-14)));
  EXPECT_EQ(DynamicMixture(0.5, 1, 1, 1, 1, 0).log_prob(0).item<double>(), kInfinity);
  EXPECT_EQ(d.cdf(d.sample({0})).numel(), 0);
  const Tensor mixed = numbers({-1, 0, 2});
  EXPECT_TRUE(at::stack(gradients((d.cdf(mixed) + d.log_prob(mixed).exp()).sum(), p)).isfinite().all().item<bool>());
}

TEST(DynamicMixture, FollowsAFloat32Value) {
  const Tensor wide = numbers({0.0625, 0.5, 0.875});
  for (const auto method :
       {&Family::log_prob, &Family::cdf, &Family::log_cdf, &Family::log_survival, &Family::quantile}) {
    const Tensor narrow = (usual().*method)(wide.to(at::kFloat));
    EXPECT_EQ(narrow.scalar_type(), at::kFloat);
    EXPECT_TRUE(close(narrow, (usual().*method)(wide), 1e-6));
  }
}

TEST(DynamicMixture, BlocksGiveWhatSmallInputsDo) {
  Tensors p = usual().parameters();
  p[2] = numbers({0.5, 2, 4});
  p.push_back(at::linspace(0.01, 20, 401, at::kDouble).unsqueeze(1));
  p = leaves(p);
  const Tensor whole = make(p).cdf(p[6]);
  const Tensor parts = at::cat({make(p).cdf(p[6].slice(0, 0, 200)), make(p).cdf(p[6].slice(0, 200))});
  EXPECT_TRUE(close(whole, parts, 1e-14));
  const Tensors expected = gradients(parts.sin().sum(), p);
  for (size_t i = 0; const Tensor& gradient : gradients(whole.sin().sum(), p))
    EXPECT_TRUE(close(gradient, expected[i++]));
}

TEST(DynamicMixture, ADrawMovesAsItsQuantileDoes) {
  const Tensors p = leaves(usual().parameters());
  const Tensor x = make(p).sample({20}, make_generator(0));
  const Tensor same = make(p).quantile(make(p).cdf(x).detach());
  EXPECT_TRUE(close(x, same));
  EXPECT_TRUE(close(at::stack(gradients(x.sum(), p)), at::stack(gradients(same.sum(), p)), 1e-8));
}

TEST(DynamicMixture, RefusesBadParametersByName) {
  EXPECT_TRUE(throws([] { DynamicMixture(1, 1, 1, 0, 1, 0); }, {"DynamicMixture", "weight_scale is 0", "positive"}));
  EXPECT_TRUE(throws([] { DynamicMixture(usual().body(), usual().weight(), dist::GeneralizedPareto(2, 1, 0.5)); },
                     {"tail.loc is 2"}));
}

TEST(DynamicMixture, ReplaysInAJoint) {
  const Tensor y = usual().sample({300}, make_generator(1));
  const Joint model([](Trace& t) {
    const Tensor s = t.sample("positive", dist::Sample(dist::LogNormal(0, 0.5), {5}));
    const Tensor concentration = t.sample("concentration", dist::Normal(0.3, 0.3));
    t.sample("y", dist::Sample(DynamicMixture(s[0], s[1], s[2], s[3], s[4], concentration), {300}));
  });
  const Posterior posterior = model.pin({{"y", y}});
  Evaluator evaluator(posterior);
  for (const double value : {0.4, 0.5, 0.2, 0.8}) {
    const Tensor z = at::full({6}, value, at::kDouble).requires_grad_();
    std::vector<double> gradient(6);
    const Tensor expected = posterior.log_density(z);
    EXPECT_NEAR(evaluator.evaluate(std::vector(6, value), gradient), expected.item<double>(), 1e-9);
    EXPECT_TRUE(close(at::tensor(gradient, at::kDouble), gradients(expected, {z})[0], 1e-9));
  }
  EXPECT_GE(evaluator.report().replayed, 3) << evaluator.report().eager_reason;
  EXPECT_THAT(evaluator.report().library_calls, testing::Not(testing::Contains(testing::HasSubstr("atan"))));
}

}  // namespace
}  // namespace credence::test
