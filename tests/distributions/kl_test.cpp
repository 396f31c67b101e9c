#include <credence/credence.h>

#include "support/gradients.h"

namespace credence::test {
namespace {

using namespace dist;

Tensor doubles(std::initializer_list<double> values) { return at::tensor(values, at::kDouble); }

TEST(KL, EveryFormulaMatchesMonteCarlo) {
  seed(0);
  const auto random = [](const Shape& shape) { return at::randn(shape, at::kDouble); };
  const auto full = [&](const Shape& batch) {
    return MultivariateNormalTriL(random(concatenate(batch, {3})),
                                  0.3 * random(concatenate(batch, {3, 3})) + at::eye(3));
  };
  const auto diagonal = [&](const Shape& batch) {
    return Independent(Normal(random(concatenate(batch, {3})), doubles({0.5, 1, 2})), 1);
  };
  const std::vector<std::pair<Distribution, Distribution>> pairs = {
      {Normal(random({2}), 0.5), Normal(1, 2)},
      {Bernoulli(random({2})), Bernoulli(0.4)},
      {Categorical(random({2, 4})), Categorical(random({4}))},
      {diagonal({2}), diagonal({})},
      {full({2}), full({})},
      {full({}), full({2})},
      {full({2}), diagonal({})},
      {diagonal({}), full({2})},
  };
  for (const auto& [q, p] : pairs) {
    const auto exact = closed_form_kl(q, p);
    ASSERT_TRUE(exact) << q << p;
    const Tensor x = q.expand({2}).sample({200'000});
    const Tensor terms = q.log_prob(x) - p.log_prob(x);
    EXPECT_TRUE(((*exact - terms.mean(0)).abs() < 5 * terms.std(0) / std::sqrt(200'000)).all().item<bool>()) << q << p;
    EXPECT_TRUE(close(*closed_form_kl(q, q), at::zeros(q.batch_shape())));
  }
}

TEST(KL, WithoutAFormulaIsMonteCarloAndDifferentiable) {
  // A bijector applied to both sides leaves the divergence as it is.
  const Tensor loc = doubles({1}).requires_grad_();
  const Transformed q(Normal(loc, 0.5), bijectors::Exp());
  const Transformed p(Normal(0, 1), bijectors::Exp());
  EXPECT_FALSE(closed_form_kl(q, p));
  const Tensor kl = kl_divergence(q, p, 200'000, make_generator(0));
  EXPECT_NEAR(kl.item<double>(), 0.818147, 0.01);
  EXPECT_NEAR(gradients(kl.sum(), {loc}).front().item<double>(), 1, 0.01);
}

TEST(KL, RefusesToLoseAGradient) {
  const MixtureSameFamily q(Categorical(doubles({0, 0}).requires_grad_()), Normal(doubles({0, 1}), 1));
  EXPECT_TRUE(throws([&] { kl_divergence(q, Normal(0, 1)); }, {"MixtureSameFamily", "no gradient"}));
}

TEST(KL, ImpossibleOutcomesGiveZeroOrInfinity) {
  const Categorical sure = Categorical::from_probs(doubles({1, 0}));
  const Categorical fair = Categorical::from_probs(doubles({1, 1}));
  EXPECT_NEAR(kl_divergence(sure, fair).item<double>(), std::numbers::ln2, 1e-15);
  EXPECT_TRUE(kl_divergence(fair, sure).isposinf().item<bool>());
  EXPECT_NEAR(kl_divergence(Bernoulli::from_probs(1), Bernoulli(0)).item<double>(), std::numbers::ln2, 1e-15);
}

TEST(KL, TakesUsersFormulasAndChecksShapes) {
  register_kl<Deterministic, Bernoulli>(
      [](const Deterministic& q, const Bernoulli& p) { return -p.log_prob(q.loc()); });
  EXPECT_NEAR(closed_form_kl(Deterministic(1), Bernoulli(0)).value().item<double>(), std::numbers::ln2, 1e-15);
  EXPECT_TRUE(
      throws([] { kl_divergence(Normal(at::zeros({3}), 1), Normal(at::zeros({2}), 1)); }, {"batch [3]", "batch [2]"}));
}

}  // namespace
}  // namespace credence::test
