#include <credence/distributions/all_combinators.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/math/functions.h>

#include "catalogue/families.h"
#include "support/gradients.h"
#include "support/replay.h"

namespace credence::test {

void PrintTo(const FamilyRow& row, std::ostream* stream) { *stream << row.name; }

namespace {

constexpr int64_t kDraws = 40'000;
constexpr double kInfinite = std::numeric_limits<double>::infinity();

class Contract : public testing::TestWithParam<FamilyRow> {
 protected:
  void SetUp() override {
    cases_ = reference_cases(GetParam().name);
    ASSERT_GE(cases_.size(), 2);
    seed(0);
  }

  static Distribution make(const Tensors& parameters) { return GetParam().make(parameters); }
  static bool has(FamilyRow::Trait trait) { return (GetParam().traits & trait) != 0; }

  /// The first case's parameters that have a gradient, and the distribution as a function of those.
  [[nodiscard]] Tensors free_parameters(size_t which = 0) const {
    Tensors free;
    for (size_t i = 0; i < cases_[which].parameters.size(); ++i) {
      if (std::ranges::count(GetParam().fixed, i) == 0) free.push_back(cases_[which].parameters[i]);
    }
    return free;
  }
  [[nodiscard]] Distribution make_from_free(const Tensors& free) const {
    Tensors all = cases_[0].parameters;
    auto next = free.begin();
    for (size_t i = 0; i < all.size(); ++i) {
      if (std::ranges::count(GetParam().fixed, i) == 0) all[i] = *next++;
    }
    return make(all);
  }

  /// The statistics that the case has, by its keys.
  static std::map<std::string, Tensor> statistics(const Distribution& d, const ReferenceCase& reference) {
    std::map<std::string, Tensor> found;
    for (const auto& [key, method] :
         {std::pair("mean", &Distribution::mean), std::pair("variance", &Distribution::variance),
          std::pair("covariance", &Distribution::covariance), std::pair("mode", &Distribution::mode),
          std::pair("entropy", &Distribution::entropy)}) {
      if (reference.values.contains(key)) found[key] = (d.*method)();
    }
    return found;
  }

  /// Points that cover a scalar support, in order, and the probability that belongs to each.
  static std::pair<Tensor, Tensor> quadrature(const Distribution& d) {
    const Support support = d.support();
    if (support.is_integer) {
      const Tensor x = at::arange(-2000.0, 30'000.0, at::kDouble);
      return {x, d.log_prob(x).exp()};
    }
    constexpr double kStep = 5e-4;
    const Tensor t = at::arange(-30.0, 30.0, kStep, at::kDouble);
    const auto [x, log_det] = support.bijector.value().forward_and_log_det(t.sinh());
    const Tensor mass = ((d.log_prob(x) + log_det).exp() * t.cosh() * kStep).nan_to_num(0, 0, 0);
    // Far out, points round onto a bound, where a density may be anything.
    const Tensor usable = x.isfinite().logical_and(x != x[0]).logical_and(x != x[-1]);
    const auto [sorted, order] = x.index({usable}).sort();
    return {sorted, mass.index({usable}).index({order})};
  }

  /// The mean of the rows is zero, within five standard errors.
  static testing::AssertionResult has_zero_mean(const Tensor& rows) {
    const Tensor bound = 5 * rows.std(0) / std::sqrt(rows.size(0)) + 1e-9;
    if ((rows.mean(0).abs() <= bound).all().item<bool>()) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "mean " << rows.mean(0) << " against " << bound;
  }

  /// For each draw, the gradient of `term` with respect to a copy of the parameters of its own.
  [[nodiscard]] Tensor per_draw_gradients(const std::function<Tensor(const Distribution&)>& term) const {
    Tensors copies;
    for (const Tensor& parameter : free_parameters()) copies.push_back(math::expand_front(parameter, {kDraws / 4}));
    copies = leaves(copies);
    Tensors columns;
    for (const Tensor& gradient : gradients(term(make_from_free(copies)).sum(), copies))
      columns.push_back(gradient.reshape({kDraws / 4, -1}));
    return at::cat(columns, 1);
  }

  std::vector<ReferenceCase> cases_;
};

TEST_P(Contract, ValuesMatchTheReference) {
  const double tolerance = GetParam().tolerance;
  for (const ReferenceCase& reference : cases_) {
    const Distribution d = make(reference.parameters);
    const auto& expected = reference.values;
    const Tensor& points = expected.at("points");
    EXPECT_TRUE(close(d.log_prob(points), expected.at("log_prob"), tolerance));
    for (const auto& [key, value] : statistics(d, reference))
      EXPECT_TRUE(close(value, expected.at(key), tolerance)) << key;
    if (expected.contains("variance")) {
      EXPECT_TRUE(close(d.stddev().square(), expected.at("variance"), tolerance));
    }
    if (expected.contains("log_cdf")) {
      EXPECT_TRUE(close(d.log_cdf(points), expected.at("log_cdf"), tolerance));
      EXPECT_TRUE(close(d.cdf(points), expected.at("log_cdf").exp(), tolerance));
      EXPECT_TRUE(close(d.log_survival(points), expected.at("log_survival"), tolerance));
      EXPECT_TRUE(close(d.cdf(at::full_like(points, -kInfinite)), at::zeros_like(points)));
      EXPECT_TRUE(close(d.log_survival(at::full_like(points, kInfinite)).exp(), at::zeros_like(points)));
    }
    if (expected.contains("quantile")) {
      EXPECT_TRUE(close(d.quantile(math::unsqueeze_back(expected.at("levels"), std::ssize(d.event_shape()))),
                        expected.at("quantile"), tolerance));
    }
  }
}

TEST_P(Contract, Float32StaysFloat32AndClose) {
  // The float64 values at the rounded arguments, so that only the arithmetic is on trial.
  Tensors narrow;
  Tensors wide;
  for (const Tensor& parameter : cases_[0].parameters)
    wide.push_back(narrow.emplace_back(parameter.to(at::kFloat)).to(at::kDouble));
  const Distribution d = make(narrow);
  const Tensor x = d.sample({50});
  EXPECT_NE(x.scalar_type(), at::kDouble);
  const Tensor log_prob = d.log_prob(x);
  EXPECT_EQ(log_prob.scalar_type(), at::kFloat);
  EXPECT_TRUE(log_prob.isfinite().all().item<bool>());
  if (d.event_shape().empty() && !has(FamilyRow::kAtoms)) {  // rounding takes a point off a simplex or an atom
    EXPECT_TRUE(close(log_prob, make(wide).log_prob(x.to(at::kDouble)), GetParam().float32_tolerance));
  } else {
    EXPECT_TRUE(close(d.log_prob(cases_[0].values.at("points")), cases_[0].values.at("log_prob"),
                      GetParam().float32_tolerance));
  }
  for (const auto& [key, value] : statistics(d, cases_[0])) {
    EXPECT_NE(value.scalar_type(), at::kDouble) << key;
    EXPECT_TRUE(close(value, cases_[0].values.at(key), GetParam().float32_tolerance)) << key;
  }
}

TEST_P(Contract, TheDensityIsNormalised) {
  const Distribution d = make(cases_[0].parameters);
  const Support support = d.support();
  if (d.event_shape().empty() && !has(FamilyRow::kAtoms)) {
    EXPECT_NEAR(quadrature(d).second.sum().item<double>(), 1, 1e-6);
  } else if (support.bijector && !has(FamilyRow::kAtoms)) {
    // Importance sampling in unconstrained space, from a normal widened at random, for heavier tails.
    const Tensor u = support.bijector->inverse(d.sample({2000}));
    const Tensor flat = u.flatten(1);
    const Tensor lower = at::linalg_cholesky(at::atleast_2d(flat.t().cov()));
    const Tensor widths = at::tensor({0.8, 1.3, 2.5, 6.0}, at::kDouble).view({4, 1, 1});
    const dist::MixtureSameFamily proposal(dist::Categorical(at::zeros({4}, at::kDouble)),
                                           dist::MultivariateNormalTriL(flat.mean(0), widths * lower));
    const auto [v, log_proposal] = proposal.sample_and_log_prob({kDraws});
    const auto [x, log_det] = support.bijector->forward_and_log_det(v.view(concatenate({kDraws}, u.sizes().slice(1))));
    EXPECT_TRUE(has_zero_mean(
        (d.log_prob(x) + math::sum_last(log_det, log_det.dim() - 1) - log_proposal).exp().nan_to_num(0) - 1));
  }
  if (!has(FamilyRow::kMovingSupport) && !free_parameters().empty()) {  // the score has mean zero
    const Tensor x = d.sample({kDraws / 4});
    EXPECT_TRUE(has_zero_mean(per_draw_gradients([&](const Distribution& each) { return each.log_prob(x); })));
  }
}

TEST_P(Contract, DrawsFollowTheDistribution) {
  for (const ReferenceCase& reference : cases_) {
    const Distribution d = make(reference.parameters);
    const auto [x, log_prob] = d.sample_and_log_prob({kDraws});
    ASSERT_EQ(x.sizes().vec(), concatenate({kDraws}, d.event_shape()));
    EXPECT_TRUE(close(log_prob.slice(0, 0, 200), d.log_prob(x.slice(0, 0, 200)), 1e-7));
    const Tensor draws = x.to(at::kDouble);
    const Support support = d.support();
    EXPECT_TRUE(!support.low.defined() || (draws >= support.low).all().item<bool>());
    EXPECT_TRUE(!support.high.defined() || (draws <= support.high).all().item<bool>());
    if (d.event_shape().empty()) {
      // The largest gap to the cdf, or else to the summed density, by Kolmogorov and Smirnov's bound at the 0.01%
      // level.
      const Tensor sorted = std::get<0>(draws.sort());
      const bool has_cdf = reference.values.contains("log_cdf");
      const auto [grid, mass] = has_cdf ? std::pair(sorted.slice(0, 0, {}, 40).contiguous(), Tensor()) : quadrature(d);
      const Tensor share = at::searchsorted(sorted, grid, false, /*right=*/true) / static_cast<double>(kDraws);
      EXPECT_LT(((has_cdf ? d.cdf(grid) : mass.cumsum(0)) - share).abs().max().item<double>(),
                2.23 / std::sqrt(kDraws));
    } else if (!has(FamilyRow::kHeavyTails) && reference.values.contains("mean")) {
      const Tensor centred = draws - d.mean();
      EXPECT_TRUE(has_zero_mean(centred));
      EXPECT_TRUE(!reference.values.contains("variance") || has_zero_mean(centred.square() - d.variance()));
      EXPECT_TRUE(!reference.values.contains("covariance") ||
                  has_zero_mean(centred.unsqueeze(-1) * centred.unsqueeze(-2) - d.covariance()));
    }
  }
}

TEST_P(Contract, AGeneratorRepeatsDrawsAndLeavesTheGlobalOneAlone) {
  const Distribution d = make(cases_[0].parameters);
  const Tensor before = at::detail::getDefaultCPUGenerator().get_state();
  EXPECT_TRUE(d.sample({50}, make_generator(4)).equal(d.sample({50}, make_generator(4))));
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(before));
}

TEST_P(Contract, GradientsMatchFiniteDifferences) {
  if (free_parameters().empty()) GTEST_SKIP() << "no parameter has a gradient";
  const Distribution d = make(cases_[0].parameters);
  const Tensor x = d.sample({4});
  if (!has(FamilyRow::kAtoms) || !has(FamilyRow::kMovingSupport)) {
    expect_gradients_match([&](const Tensors& p) { return make_from_free(p).log_prob(x).sum(); }, free_parameters());
    if (cases_[0].values.contains("log_cdf")) {
      expect_gradients_match([&](const Tensors& p) { return make_from_free(p).log_cdf(x).sum(); }, free_parameters());
    }
  }
  if (!d.is_reparameterized()) return;
  const auto bounded = [&](const Tensor& draws) {
    return math::sum_last((draws + 0.3).sin(), std::ssize(d.event_shape()));
  };
  if (!has(FamilyRow::kRejection)) {
    expect_gradients_match(
        [&](const Tensors& p) { return bounded(make_from_free(p).sample({4}, make_generator(1))).sum(); },
        free_parameters());
  } else if (!has(FamilyRow::kMovingSupport)) {  // the pathwise and the score-function gradient have the same mean
    const auto difference = [&](const Distribution& each) {
      const Tensor draws = each.sample();
      const Tensor value = bounded(draws);
      return value - (value - value.mean()).detach() * each.log_prob(draws.detach());
    };
    EXPECT_TRUE(has_zero_mean(per_draw_gradients(difference)));
  }
}

// Parameter i has both cases along batch dimension i % 2, so the batch is made by broadcasting.
TEST_P(Contract, BatchesBroadcastAndAgreeWithTheirMembers) {
  Tensors stacked;
  Tensors of_member;  // at [1, 0]
  for (size_t i = 0; i < cases_[0].parameters.size(); ++i) {
    stacked.push_back(at::stack({cases_[0].parameters[i], cases_[1].parameters[i]}).unsqueeze(i % 2 == 0 ? 1 : 0));
    of_member.push_back(cases_[i % 2 == 0 ? 1 : 0].parameters[i]);
  }
  const Distribution batch = make(stacked);
  const Shape shape = {2, stacked.size() > 1 ? 2 : 1};
  ASSERT_EQ(batch.batch_shape(), shape);
  const Tensor x = batch.sample({5});
  ASSERT_EQ(x.sizes().vec(), concatenate(concatenate({5}, shape), batch.event_shape()));

  const Distribution member = make(of_member);
  const Tensor own = x.select(1, 1).select(1, 0);
  EXPECT_TRUE(close(batch.log_prob(x).select(1, 1).select(1, 0), member.log_prob(own)));
  EXPECT_TRUE(close(batch.map_batch([](const Tensor& t) { return t[1][0]; }).log_prob(own), member.log_prob(own)));
  const auto expected = statistics(member, cases_[0]);
  for (const auto& [key, value] : statistics(batch, cases_[0])) {
    ASSERT_EQ(value.sizes().vec(), concatenate(shape, expected.at(key).sizes())) << key;
    EXPECT_TRUE(close(value[1][0], expected.at(key))) << key;
  }
  EXPECT_TRUE(throws([&] { std::ignore = batch.log_prob(at::zeros({7, 7, 7, 7})); }, {"[7, 7, 7, 7]", "batch shape"}));
}

TEST_P(Contract, ReplayEqualsEager) {
  const Tensors inputs = leaves(free_parameters());
  const auto body = [&] {
    const auto [x, log_prob] = make_from_free(inputs).sample_and_log_prob({20});
    Tensors results = inputs.empty() ? Tensors() : gradients(log_prob.sum(), inputs);
    results.insert(results.end(), {x, log_prob});
    return results;
  };
  size_t which = 0;
  const auto swap_cases = [&] {
    const Tensors next = free_parameters(which = 1 - which);
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i].data().copy_(next[i]);
  };
  expect_replays(body, swap_cases, 1e-9);
}

TEST_P(Contract, NaNParametersAreRefused) {
  for (size_t i = 0; i < cases_[0].parameters.size(); ++i) {
    Tensors spoilt = cases_[0].parameters;
    spoilt[i] = at::full_like(spoilt[i], NAN);
    EXPECT_THROW(make(spoilt), std::invalid_argument) << "parameter " << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Distributions, Contract, testing::ValuesIn(family_table()), testing::PrintToStringParamName());

}  // namespace
}  // namespace credence::test
