#include <credence/distributions/all_discrete.h>
#include <credence/distributions/kl.h>

#include "support/gradients.h"

namespace credence::test {
namespace {

using namespace dist;

Tensor numbers(std::initializer_list<double> values) { return at::tensor(values, at::kDouble); }

TEST(CountSamplers, MatchTheMassesOnBothSidesOfTheSwitchToRejection) {
  constexpr int64_t kCount = 400'000;
  seed(0);
  const std::vector<Distribution> all = {Poisson(9.99),    Poisson(10),         Poisson(57.3),
                                         Binomial(20, 0),  Binomial(19, 0),     Binomial(1000, -4.5),
                                         Binomial(120, 1), Binomial(1e15, -31), NegativeBinomial(8, 1),
                                         Geometric(-2),    Zipf(1.7),           BetaBinomial(90, 2, 3)};
  for (const Distribution& d : all) {
    const Tensor x = d.sample({kCount});
    const Tensor seen = at::bincount(x.clamp_max(200).to(at::kLong), {}, 201).slice(0, 0, 200);
    const Tensor k = at::arange(200, at::kDouble);
    const Tensor expected = kCount * (d.cdf(k) - d.cdf(k - 1));
    const Tensor counted = expected > 10;
    const auto cells = counted.sum().item<double>();
    const auto chi_square = ((seen - expected).square() / expected).index({counted}).sum().item<double>();
    EXPECT_LT(chi_square, cells + (5 * std::sqrt(2 * cells))) << d << d.parameters().front();
  }
}

TEST(CountSamplers, AreNormalForHugeRatesAndCounts) {
  constexpr int64_t kCount = 100'000;
  seed(0);
  const std::vector<Distribution> all = {Poisson(1e10),     Poisson(1e15),       Poisson(1e22),
                                         Binomial(1e15, 0), Binomial(1e20, -10), NegativeBinomial(1e14, 0)};
  for (const Distribution& d : all) {
    const Tensor z = std::get<0>(((d.sample({kCount}) - d.mean()) / d.stddev()).sort());
    const Tensor gap = at::special_ndtr(z) - at::arange(kCount, at::kDouble) / kCount;
    EXPECT_LT(gap.abs().max().item<double>(), 2.23 / std::sqrt(kCount)) << d << d.parameters().front();
  }
  const Tensor x = Multinomial(1e12, numbers({0, -kInfinity, 1, 0.5, -2})).sample({100});
  EXPECT_TRUE((x.sum(-1) == 1e12).all().item<bool>());
  EXPECT_TRUE(close(x.mean(0) / 1e12, numbers({0, -kInfinity, 1, 0.5, -2}).softmax(0), 1e-6));
}

TEST(Counts, ThatAreCertainHaveNoNaN) {
  const std::vector<std::pair<Distribution, double>> certain = {
      {Bernoulli::from_probs(1), 1},   {Binomial::from_probs(4, 0), 0},
      {Binomial::from_probs(4, 1), 4}, {Binomial(0, 0.3), 0},
      {Geometric::from_probs(1), 0},   {Poisson(0), 0},
      {BetaBinomial(0, 1, 2), 0},      {NegativeBinomial::from_probs(2, 0), 0},
      {Deterministic(2), 2},           {Categorical::from_probs(numbers({0, 3, 0})), 1}};
  const Tensor k = at::arange(-1, 6, at::kDouble);
  for (const auto& [d, value] : certain) {
    EXPECT_TRUE(close(d.log_prob(k), (k == value).to(at::kDouble).log())) << d;
    EXPECT_TRUE(close(d.cdf(k), k >= value)) << d;
    EXPECT_TRUE(close(d.log_survival(k).exp(), k < value)) << d;
    EXPECT_TRUE(close(d.sample({3}), at::full({3}, value))) << d;
    EXPECT_TRUE(close(d.quantile(numbers({0.3, 1})), at::full({2}, value))) << d;
    EXPECT_NEAR(d.entropy().item<double>(), 0, 1e-12) << d;
  }
}

TEST(Counts, HaveQuantilesThatInvertTheCdfAndKeepNaN) {
  const Tensor k = numbers({1, 2, 3, 4});
  const std::vector<Distribution> all = {Poisson(2.5),
                                         Binomial(5, 0),
                                         Geometric(0),
                                         Zipf(2),
                                         BetaBinomial(6, 1, 1),
                                         Empirical(at::arange(10)),
                                         FiniteDiscrete(k, at::zeros({4}, at::kDouble))};
  for (const Distribution& d : all) {
    EXPECT_TRUE(close(d.quantile(d.cdf(k)), k)) << d;
    EXPECT_TRUE(close(d.log_prob(numbers({NAN, kInfinity})), numbers({NAN, -kInfinity}))) << d;
    EXPECT_TRUE(d.log_cdf(NAN).isnan().item<bool>()) << d;
  }
  EXPECT_TRUE(close(Poisson(3).quantile(numbers({0, 1})), numbers({0, kInfinity})));
  EXPECT_EQ(Poisson(1e9).quantile(0.5).item<double>(), 1e9);
}

TEST(Counts, RefuseBadParameters) {
  EXPECT_TRUE(throws([] { Binomial(2.5, 0); }, {"Binomial", "total_count is 2.5", "whole"}));
  EXPECT_TRUE(throws([] { Poisson(-1); }, {"rate is -1", "not negative"}));
  EXPECT_TRUE(throws([] { Zipf(1); }, {"power is 1", "above 1"}));
  EXPECT_TRUE(throws([] { Geometric::from_probs(0); }, {"success must be possible"}));
  EXPECT_TRUE(throws([] { FiniteDiscrete(numbers({1, 1}), numbers({0, 0})); }, {"outcomes[0] is 1", "greater"}));
  EXPECT_TRUE(throws([] { Empirical(numbers({1, 2}), 1); }, {"samples has shape [2]"}));
  EXPECT_TRUE(throws([] { Multinomial(3, at::zeros({0})); }, {"Multinomial", "at least one category"}));
}

TEST(OneHotCategorical, StraightThroughHasTheGradientOfTheProbabilities) {
  const Tensor logits = numbers({0.2, -1, 1}).requires_grad_();
  const Tensor weights = numbers({1, 5, -2});
  const Tensor x = OneHotCategoricalStraightThrough(logits).sample({}, make_generator(0));
  EXPECT_TRUE(x.equal(OneHotCategorical(logits).sample({}, make_generator(0))));
  EXPECT_TRUE(close(gradients(x.dot(weights), {logits})[0], gradients(logits.softmax(0).dot(weights), {logits})[0]));
}

TEST(Relaxations, AreRightOnTheBoundaryAndWhenCold) {
  const Tensor ends = numbers({0, 1});
  const Tensor corners = numbers({0, 1, 1, 0}).view({2, 2});
  for (const auto& [temperature, expected] :
       {std::pair(0.5, numbers({kInfinity, kInfinity})), std::pair(1.0, numbers({-0.3, 0.3})),
        std::pair(2.0, numbers({-kInfinity, -kInfinity}))}) {
    EXPECT_TRUE(close(RelaxedBernoulli(temperature, 0.3).log_prob(ends), expected));
    EXPECT_TRUE(close(RelaxedOneHotCategorical(temperature, numbers({0.3, 0})).log_prob(corners), expected));
  }
  seed(0);
  const Tensor logits = at::tensor({0.2F, -1.0F, 1.0F});
  const auto [x, log_prob] = RelaxedOneHotCategorical(1e-3, logits).sample_and_log_prob({20'000});
  EXPECT_TRUE(close(x.mean(0), logits.softmax(0), 0.01));
  EXPECT_TRUE(log_prob.isfinite().all().item<bool>());
  EXPECT_TRUE(RelaxedBernoulli(1e-3, logits).sample_and_log_prob({1000}).log_prob.isfinite().all().item<bool>());
}

TEST(KL, OfCountsMatchesTheSum) {
  const Tensor two = numbers({-0.5, 0.8});
  const std::vector<std::pair<Distribution, Distribution>> pairs = {
      {Binomial(7, two), Binomial(7, 0.2)},     {Binomial(7, two), Binomial(numbers({7, 11}), 0.2)},
      {Binomial(7, two), Binomial(5, 0.2)},     {Geometric(two), Geometric(0.1)},
      {Poisson(numbers({0, 4})), Poisson(1.5)}, {Bernoulli(two), Poisson(0.7)},
      {Poisson(numbers({0, 4})), Bernoulli(1)}, {Poisson(numbers({0, 4})), Binomial(9, 1)}};
  const Tensor k = at::arange(120, at::kDouble).unsqueeze(-1);
  for (const auto& [q, p] : pairs) {
    const Tensor mass = q.log_prob(k).exp();
    const Tensor sum = at::where(mass > 0, mass * (q.log_prob(k) - p.log_prob(k)), 0).sum(0);
    EXPECT_TRUE(close(closed_form_kl(q, p).value(), sum)) << q << p;
  }
  const OneHotCategoricalStraightThrough q(two);
  const OneHotCategorical p(numbers({1, 0}));
  EXPECT_TRUE(close(closed_form_kl(q, p).value(), q.probs().dot(q.log_prob(at::eye(2)) - p.log_prob(at::eye(2)))));
}

}  // namespace
}  // namespace credence::test
