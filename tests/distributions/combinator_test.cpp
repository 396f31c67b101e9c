#include <credence/bijectors/chain.h>
#include <credence/bijectors/elementwise.h>
#include <credence/bijectors/softmax_centered.h>
#include <credence/distributions/all_combinators.h>
#include <credence/distributions/all_discrete.h>
#include <credence/distributions/kl.h>
#include <credence/distributions/normal.h>

#include "support/gradients.h"

namespace credence::test {
namespace {

using namespace dist;

Tensor list_of(std::initializer_list<double> values) { return at::tensor(values, at::kDouble); }

TEST(HiddenMarkovModel, MatchesEnumeration) {
  seed(0);
  // A chain that only moves on, so that some states cannot be reached at first.
  const Tensor initial = list_of({0, -kInfinity, -kInfinity});
  const Tensor logits = at::randn({3, 3}, at::kDouble).requires_grad_();
  const Tensor allowed = at::ones({3, 3}, at::kBool).triu().tril(1);
  const Categorical transition(at::where(allowed, logits, -kInfinity));
  const Tensor loc = at::randn({3, 2}, at::kDouble);
  const HiddenMarkovModel model(Categorical(initial), transition, Independent(Normal(loc, 0.8), 1), 4);
  const Tensor y = model.sample({6});
  ASSERT_EQ(y.sizes(), at::IntArrayRef({6, 4, 2}));

  const Tensor paths = at::cartesian_prod(Tensors(4, at::arange(3)));  // [81, 4]
  const Tensor log_prior = initial.index({paths.select(1, 0)}) +
                           transition.log_probs().index({paths.slice(1, 0, 3), paths.slice(1, 1)}).sum(-1);
  const Tensor joint = log_prior + Normal(loc.index({paths}), 0.8).log_prob(y.unsqueeze(1)).sum({-1, -2});  // [6, 81]
  EXPECT_TRUE(close(model.log_prob(y), joint.logsumexp(1)));
  EXPECT_TRUE(close(gradients(model.log_prob(y).sum(), {logits})[0], gradients(joint.logsumexp(1).sum(), {logits})[0]));
  EXPECT_TRUE(close(model.posterior_mode(y), paths.index({joint.argmax(1)})));
  const Tensor visits = at::one_hot(paths, 3).to(at::kDouble);
  EXPECT_TRUE(close(model.posterior_marginals(y).probs(), at::tensordot(joint.softmax(1), visits, {1}, {0})));
  EXPECT_TRUE(close(model.mean(), at::tensordot(log_prior.exp(), loc.index({paths}), {0}, {0})));
}

TEST(HiddenMarkovModel, DrawsWholeSequencesWithTheirProbabilities) {
  seed(0);
  const HiddenMarkovModel model(Categorical(list_of({0, 1})), Categorical(list_of({2, 0, -1, 1}).view({2, 2})),
                                Bernoulli(list_of({-2, 2})), 3);
  const Tensor all = at::cartesian_prod(Tensors(3, list_of({0, 1})));
  const Tensor share = (model.sample({100'000, 1}) == all).all(-1).to(at::kDouble).mean(0);
  EXPECT_TRUE(close(share, model.log_prob(all).exp(), 0.006));
  EXPECT_EQ(model.log_prob(list_of({0, 2, 1})).item<double>(), -kInfinity);
  EXPECT_TRUE(throws([&] { model.posterior_mode(list_of({0, 1})); }, {"[2]", "event shape [3]"}));
  EXPECT_TRUE(throws([&] { HiddenMarkovModel(model.initial(), model.transition(), Normal(0, 1), 3); },
                     {"observation has batch shape []", "number of states, 2"}));
}

TEST(Sample, KeepsItsDrawsApartFromTheBatch) {
  seed(0);
  const Tensor loc = at::randn({4, 2}, at::kDouble);
  const Sample sample(Independent(Normal(loc, 0.5), 1), {3, 5});
  const Independent spelt_out(Normal(loc.view({4, 1, 1, 2}).expand({4, 3, 5, 2}), 0.5), 3);
  const auto [x, log_prob] = sample.sample_and_log_prob({7});
  EXPECT_TRUE(close(log_prob, spelt_out.log_prob(x)));
  EXPECT_TRUE(close(sample.log_prob(x[0][0]), spelt_out.log_prob(x[0][0])));
  EXPECT_TRUE(close(sample.mean(), spelt_out.mean()));
  EXPECT_TRUE(close(sample.cdf(x), spelt_out.cdf(x)));
}

TEST(Truncated, HasGradientsFarInATailAndWithMixedBounds) {
  const auto make = [](const Tensors& p) {
    return Truncated(Normal(p[0], p[1]), list_of({-kInfinity, 30}), list_of({0, kInfinity}));
  };
  const Tensors point = {list_of({0.2}), list_of({1.1})};
  expect_gradients_match([&](const Tensors& p) { return make(p).log_prob(list_of({-1, 30.1})).sum(); }, point);
  expect_gradients_match([&](const Tensors& p) { return make(p).sample({2}, make_generator(0)).sum(); }, point);
}

TEST(Truncated, IncludesAtomsOnItsBounds) {
  const Tensor outcomes = list_of({0.5, 1.5, 2.5, 3.5});
  const FiniteDiscrete base(outcomes, at::zeros({4}, at::kDouble));
  EXPECT_TRUE(close(Truncated(base, 1.5, 2.5).log_prob(outcomes).exp(), list_of({0, 0.5, 0.5, 0})));
  EXPECT_TRUE(close(Censored(base, 1.5, 2.5).log_prob(outcomes).exp(), list_of({0, 0.5, 0.5, 0})));
  EXPECT_TRUE(throws([&] { Truncated(base, 0.6, 1.4); }, {"low is 0.6", "must have mass"}));
  EXPECT_TRUE(throws([] { Censored(Sample(Normal(0, 1), {2}), 0, 1); }, {"Censored", "scalar"}));
}

TEST(Censored, GivesASurvivalLikelihoodWithFiniteGradients) {
  const Tensor limits = list_of({kInfinity, 2, 60});
  const Tensor times = list_of({0.5, 2, 60});
  expect_gradients_match(
      [&](const Tensors& p) { return Censored(Normal(p[0], p[1]), -kInfinity, limits).log_prob(times).sum() / 100; },
      {list_of({0.2}), list_of({1.5})});
}

TEST(Combinators, LetPlainNumbersTakeTheDtypeOfTensors) {
  const Tensor narrow = at::tensor({0.25F, 0.75F});
  const std::vector<Distribution> all = {Mixture(narrow, {Normal(0, 1), Normal(3, 2)}),
                                         Truncated(Normal(0, 1), narrow, 2), Censored(Normal(narrow, 1), 0, 1),
                                         ZeroInflated::from_probs(Poisson(2), narrow)};
  for (const Distribution& d : all) {
    EXPECT_EQ(d.sample({2}).scalar_type(), at::kFloat) << d;
    EXPECT_EQ(d.log_prob(1).scalar_type(), at::kFloat) << d;
  }
  EXPECT_TRUE(throws([&] { Mixture(narrow, {Normal(0, 1)}); }, {"1 components", "2 weights"}));
}

TEST(Transformed, IsImpossibleOutsideTheRangeAndKeepsItsGradient) {
  const Tensor shift = list_of({1}).requires_grad_();
  const Transformed d(Normal(0, 1), bijectors::Chain({bijectors::Shift(shift), bijectors::Exp()}));
  const Tensor log_prob = d.log_prob(list_of({0, 2, NAN}));
  EXPECT_TRUE(close(log_prob, list_of({-kInfinity, -0.5 * math::kLogTwoPi, NAN})));
  EXPECT_TRUE(close(gradients(log_prob[1], {shift})[0], list_of({1})));
  const Transformed simplex(Sample(Normal(0, 1), {2}), bijectors::SoftmaxCentered());
  const Tensor points = list_of({0.2, 0.3, 0.5, 0.2, 0.3, 0.7}).view({2, 3});
  EXPECT_TRUE(close(simplex.log_prob(points).isfinite(), list_of({1, 0})));
}

TEST(Transformed, FindsADirectionForEachMemberAndMovesMassesUnchanged) {
  const Tensor scale = list_of({2, -0.1});
  const Transformed line(Normal(1, 1), bijectors::Scale(scale));
  const Normal same(scale, scale.abs());
  EXPECT_TRUE(close(line.log_cdf(0.3), same.log_cdf(0.3)));
  EXPECT_TRUE(close(line.quantile(0.2), same.quantile(0.2)));
  const Poisson base(2);
  const Transformed lattice(base, bijectors::Scale(scale));
  EXPECT_TRUE(close(lattice.log_prob(3 * scale), base.log_prob(list_of({3, 3}))));
  EXPECT_TRUE(close(lattice.cdf(3 * scale), at::stack({base.cdf(3), 1 - base.cdf(2)})));
}

TEST(KL, OfSamplesAndOfOneBijectorComesFromTheBases) {
  const Normal q(1, 0.5);
  const Normal p(0, 1);
  const Tensor each = closed_form_kl(q, p).value();
  EXPECT_TRUE(close(closed_form_kl(Sample(q, {2, 3}), Sample(p, {2, 3})).value(), 6 * each));
  const Bijector twice = bijectors::Scale(2);
  EXPECT_TRUE(close(closed_form_kl(Transformed(q, twice), Transformed(p, twice)).value(),
                    closed_form_kl(Normal(2, 1), Normal(0, 2)).value()));
  EXPECT_FALSE(closed_form_kl(Transformed(q, twice), Transformed(p, bijectors::Scale(3))));
}

}  // namespace
}  // namespace credence::test
