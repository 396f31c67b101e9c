#include <credence/distributions/all_continuous.h>
#include <credence/distributions/kl.h>

#include <set>

#include "catalogue/families.h"
#include "support/gradients.h"

namespace credence::test {
namespace {
namespace continuous {

using namespace dist;

Tensor numbers(std::initializer_list<double> values) { return at::tensor(values, at::kDouble); }

/// Unlike close(), this holds small values to their own digits.
testing::AssertionResult same_digits(const Tensor& actual, const Tensor& expected, double tolerance) {
  const Tensor unit = expected.abs().clamp_min(1e-280);
  return close(actual / unit, expected / unit, tolerance);
}

/// Goes through the table, so that this file need not compile every family again.
Distribution member(const std::string& name, std::initializer_list<Operand> parameters) {
  static const std::vector<FamilyRow> kRows = continuous_families();
  return std::ranges::find(kRows, name, &FamilyRow::name)->make(unify(name, parameters));
}

TEST(Special, ValuesAndGradientsMatchMpmath) {
  const std::map<std::string, std::function<Tensor(const Tensors&)>> functions = {
      {"log_gamma_p", [](const Tensors& t) { return math::log_gamma_p(t[0], t[1]); }},
      {"log_gamma_q", [](const Tensors& t) { return math::log_gamma_q(t[0], t[1]); }},
      {"log_beta_inc", [](const Tensors& t) { return math::log_beta_inc(t[0], t[1], t[2], 1 - t[2]); }},
  };
  for (const auto& [name, function] : functions) {
    const ReferenceCase reference = reference_cases(name).at(0);
    const Tensors inputs = leaves(reference.parameters);
    const Tensor value = function(inputs);
    EXPECT_TRUE(same_digits(value, reference.values.at("value"), 1e-12)) << name;
    EXPECT_TRUE(same_digits(at::stack(gradients(value.sum(), inputs)), reference.values.at("slopes"), 1e-9)) << name;
  }
}

TEST(Special, InversesUndoTheirFunctions) {
  const Tensor a = numbers({0.3, 1, 2.5, 400}).unsqueeze(1);
  const Tensor b = numbers({4, 0.6, 2.5, 30}).unsqueeze(1);
  const Tensor p = numbers({1e-60, 1e-6, 0.3, 0.9});
  const Tensor log_p = p.log().expand({4, 4});
  EXPECT_TRUE(close(math::log_gamma_p(a, math::gamma_p_inverse(a, p)), log_p));
  EXPECT_TRUE(close(math::log_gamma_q(a, math::gamma_q_inverse(a, p)), log_p));
  const Tensor x = math::beta_inc_inverse(a, b, p);
  EXPECT_TRUE(close(math::log_beta_inc(a, b, x, 1 - x), log_p));
  EXPECT_TRUE(close(math::logit_beta_tail(a, b, math::beta_inc_inverse_logit(a, b, p), false), log_p));

  const Tensors point = {numbers({0.3, 2.5, 40}), numbers({4, 0.6, 30}), numbers({0.4, 0.999, 0.01})};
  expect_gradients_match([](const Tensors& t) { return math::gamma_p_inverse(t[0], t[2]).sum(); }, point);
  expect_gradients_match([](const Tensors& t) { return math::gamma_q_inverse(t[0], t[2]).sum(); }, point);
  expect_gradients_match([](const Tensors& t) { return math::beta_inc_inverse(t[0], t[1], t[2]).sum(); }, point);
  // The last two are beyond a logit of 60.
  expect_gradients_match([](const Tensors& t) { return math::beta_inc_inverse_logit(t[0], t[1], t[2]).sum(); },
                         {numbers({2.5, 0.01, 3}), numbers({0.6, 2, 0.01}), numbers({0.9, 0.2, 0.7})});
}

TEST(Special, AGammaDrawMovesAsItsQuantileDoes) {
  const Tensor a = numbers({0.05, 0.7, 3, 60, 2e4}).repeat({200}).requires_grad_();
  const Tensor log_x = math::log_gamma_noise(a, a, make_generator(0));
  const Tensor p = math::log_gamma_tail(a, log_x, false).exp().detach();
  const auto moved = [&](double factor) { return math::log_gamma_quantile(a.detach() * factor, p, false); };
  const Tensor slope = (moved(1 + 1e-5) - moved(1 - 1e-5)) / (2e-5 * a.detach());
  EXPECT_TRUE(same_digits(gradients(log_x.sum(), {a}).front(), slope, 1e-6));
  const Tensor x = math::gamma_noise(a, a, make_generator(0));
  EXPECT_TRUE(same_digits(gradients(x.sum(), {a}).front(), slope * x.detach(), 1e-6));
}

class EveryContinuous : public testing::Test {
 protected:
  static void for_each_row(const std::function<void(const FamilyRow&, const Tensors&)>& check) {
    for (const FamilyRow& row : continuous_families()) {
      SCOPED_TRACE(row.name);
      check(row, reference_cases(row.name).at(0).parameters);
    }
  }
};

TEST_F(EveryContinuous, AnswersForNaNInfinityAndNothing) {
  for_each_row([](const FamilyRow& row, const Tensors& parameters) {
    const Distribution d = row.make(parameters);
    const Tensor x = numbers({kNaN, -kInfinity, kInfinity});
    EXPECT_TRUE(close(d.log_prob(x), numbers({kNaN, -kInfinity, -kInfinity})));
    EXPECT_TRUE(close(d.log_cdf(x), numbers({kNaN, -kInfinity, 0})));
    EXPECT_TRUE(close(d.log_survival(x), numbers({kNaN, 0, -kInfinity})));
    EXPECT_EQ(d.log_prob(d.sample({0})).numel(), 0);
    const Support support = d.support();
    EXPECT_TRUE(close(d.quantile(0), support.low.defined() ? support.low : x[1]));
    EXPECT_TRUE(close(d.quantile(1), support.high.defined() ? support.high : x[2]));
  });
}

TEST_F(EveryContinuous, OfPlainNumbersFollowsAFloat32Value) {
  for_each_row([](const FamilyRow& row, const Tensors& parameters) {
    const Distribution d = row.make(parameters);
    const Tensor wide = numbers({0.0625, 0.5, 0.875});
    for (const auto method :
         {&Distribution::log_prob, &Distribution::log_cdf, &Distribution::log_survival, &Distribution::quantile}) {
      const Tensor narrow = (d.*method)(wide.to(at::kFloat));
      EXPECT_EQ(narrow.scalar_type(), at::kFloat);
      EXPECT_TRUE(close(narrow, (d.*method)(wide), 2e-5));
    }
  });
}

TEST_F(EveryContinuous, PointsOutsideTheSupportLeaveGradientsFinite) {
  for_each_row([](const FamilyRow& row, const Tensors& parameters) {
    const Tensors inputs = leaves(parameters);
    const Distribution d = row.make(inputs);
    const Tensor x = numbers({-9, -1, 0, 0.5, 1, 2, 9});
    for (const Tensor& values : {d.log_prob(x), d.log_cdf(x), d.log_survival(x)}) {
      const Tensor total = at::where(values.isfinite(), values, 0).sum();
      EXPECT_TRUE(at::stack(gradients(total, inputs)).isfinite().all().item<bool>());
    }
  });
}

TEST_F(EveryContinuous, TheCdfHasTheDensityAsItsSlopeAndQuantilesInvertIt) {
  for_each_row([](const FamilyRow& row, const Tensors& parameters) {
    const Tensors inputs = leaves(parameters);
    const Tensor p = numbers({0.001, 0.2, 0.5, 0.9}).requires_grad_();
    const Distribution d = row.make(inputs);
    const Tensor x = d.quantile(p);
    const Tensor back = d.cdf(x);
    EXPECT_TRUE(close(gradients(back.sum(), {x}).front(), d.log_prob(x).exp(), 1e-8));
    EXPECT_TRUE(close(gradients(d.log_survival(x).exp().sum(), {x}).front(), -d.log_prob(x).exp(), 1e-8));
    // The round trip is the identity in p, whatever the parameters are.
    EXPECT_TRUE(close(gradients(back.sum(), {p}).front(), at::ones_like(p), 1e-8));
    const Tensor drift = at::stack(gradients(back.sum(), inputs));
    EXPECT_TRUE(close(drift, at::zeros_like(drift), 1e-8));
  });
}

TEST(ContinuousFamilies, SmallLogProbabilitiesKeepTheirDigits) {
  for (const char* name : {"Moyal", "Kumaraswamy", "SigmoidBeta", "HalfStudentT", "InverseGaussian", "TruncatedNormal",
                           "ExponentiallyModifiedGaussian", "ContinuousBernoulli", "VonMises"}) {
    const std::vector<FamilyRow> rows = continuous_families();
    for (const ReferenceCase& reference : reference_cases(name)) {
      const Distribution d = std::ranges::find(rows, name, &FamilyRow::name)->make(reference.parameters);
      const auto& expected = reference.values;
      // The log of a probability near 1 is minus the opposite tail.
      const Tensor near_one = expected.at("log_survival") < -30;
      EXPECT_TRUE(same_digits(d.log_cdf(expected.at("points")).index({near_one}),
                              -expected.at("log_survival").exp().index({near_one}), 1e-9))
          << name;
    }
  }
}

TEST(ContinuousFamilies, TinyConcentrationsGiveUsableDraws) {
  seed(0);
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    for (const char* name : {"Gamma", "Beta", "ExpGamma", "SigmoidBeta"}) {
      for (const double concentration : {1e-3, 0x1p-30}) {
        const Tensor a = at::full({}, concentration, dtype).requires_grad_();
        const auto [x, log_prob] = member(name, {a, a}).sample_and_log_prob({2000});
        EXPECT_TRUE(log_prob.isfinite().all().item<bool>()) << name << ' ' << concentration << ' ' << dtype;
        EXPECT_TRUE(gradients(x.sum(), {a}).front().isfinite().item<bool>()) << name << ' ' << concentration;
      }
    }
  }
  const Tensor x = member("Beta", {1e-3, 1e-3}).sample({20'000});
  EXPECT_NEAR((x > 0.99).to(at::kDouble).mean().item<double>(), 0.4977, 0.015);
}

TEST(ContinuousFamilies, Float32HoldsWhereFormulasCancel) {
  const auto expect_agreement = [](const Distribution& wide, const Tensor& x) {
    const Distribution narrow = wide.to(at::kFloat);
    EXPECT_TRUE(close(narrow.log_prob(x.to(at::kFloat)), wide.log_prob(x), 2e-5)) << wide;
    EXPECT_TRUE(close(narrow.entropy(), wide.entropy(), 2e-5)) << wide;
    EXPECT_TRUE(same_digits(narrow.variance(), wide.variance(), 1e-4)) << wide;
  };
  expect_agreement(member("StudentT", {1e6, 0, 1}), numbers({0, 3}));
  expect_agreement(member("TruncatedNormal", {-200, 1, 0, kInfinity}), numbers({0, 0.0078125}));
  expect_agreement(member("ContinuousBernoulli", {1e-3}), numbers({0, 0.5}));
  expect_agreement(member("GeneralizedExtremeValue", {0, 1, 1e-4}), numbers({-1, 4}));
}

TEST(ContinuousFamilies, GradientsHoldWhereAFormulaChanges) {
  const auto check = [](const char* name, const Tensors& point) {
    SCOPED_TRACE(name);
    const std::vector<FamilyRow> rows = continuous_families();
    const auto make = std::ranges::find(rows, name, &FamilyRow::name)->make;
    const Tensor x = make(point).quantile(numbers({0.3, 0.8}));
    expect_gradients_match(
        [&](const Tensors& p) {
          const Distribution d = make(p);
          return (d.log_prob(x) + d.log_cdf(x) + d.sample({2}, make_generator(0))).sum() + d.mean() + d.variance() +
                 d.entropy();
        },
        point);
  };
  check("ContinuousBernoulli", numbers({0}).unbind());
  check("GeneralizedExtremeValue", numbers({0, 1, 0}).unbind());
  check("GeneralizedPareto", numbers({0, 1, 0}).unbind());
  check("TruncatedNormal", numbers({0, 1, 0, 2}).unbind());
  check("TruncatedNormal", numbers({0, 1, 20, 21}).unbind());
  check("TruncatedNormal", numbers({9, 1, 0, 0.5}).unbind());
  expect_gradients_match(
      [](const Tensors& p) {
        const auto [x, log_prob] =
            member("TruncatedNormal", {p[0], p[1], 0, kInfinity}).sample_and_log_prob({3}, make_generator(0));
        return (x + log_prob).sum();
      },
      {numbers({-30, 0, 2}), numbers({1})});
}

TEST(ContinuousFamilies, RejectionDrawsMoveAsTheirQuantilesDo) {
  // At a fixed cdf, dx = -d cdf / density.
  for (const auto& [name, first] : {std::pair("VonMises", 0.0), std::pair("InverseGaussian", 1.5)}) {
    const Tensor concentration = numbers({0.01, 2, 300}).repeat({20}).requires_grad_();
    const Distribution d = member(name, {first, concentration});
    const Tensor x = d.sample({}, make_generator(0));
    const auto cdf = [&](double step) { return member(name, {first, concentration.detach() + step}).cdf(x.detach()); };
    const Tensor slope = (cdf(-1e-6) - cdf(1e-6)) / 2e-6 / d.log_prob(x).exp();
    EXPECT_TRUE(close(gradients(x.sum(), {concentration}).front(), slope, 1e-6)) << name;
  }
}

TEST(ContinuousFamilies, AnAngleHasAPeriodicDensity) {
  const Distribution d = member("VonMises", {7, 2});
  EXPECT_TRUE(close(d.log_prob(0.5 + (4 * std::numbers::pi)), d.log_prob(0.5)));
  EXPECT_NEAR(d.mean().item<double>(), 7 - (2 * std::numbers::pi), 1e-14);
  const Tensor flat = numbers({0}).requires_grad_();
  EXPECT_NEAR(gradients(member("VonMises", {0, flat}).log_prob(1).sum(), {flat}).front().item<double>(), std::cos(1),
              1e-12);
}

TEST(ContinuousFamilies, ErrorsNameTheArgumentAndTheRule) {
  EXPECT_TRUE(throws([] { member("Gamma", {2, numbers({1, -3})}); }, {"Gamma", "rate[1] is -3", "positive"}));
  EXPECT_TRUE(throws([] { member("StudentT", {0, 0, 1}); }, {"StudentT", "df is 0", "positive"}));
  EXPECT_TRUE(throws([] { member("Uniform", {numbers({0, 2}), 1}); }, {"Uniform", "high[1] is 1", "above low"}));
  EXPECT_TRUE(throws([] { member("Triangular", {0, 1, 2}); }, {"peak is 2", "[low, high]"}));
  EXPECT_TRUE(throws([] { member("PERT", {0, -1, 1, 4}); }, {"peak is -1", "[low, high]"}));
  EXPECT_TRUE(throws([] { member("TruncatedNormal", {0, 1, 2, 2}); }, {"high is 2", "above low"}));
  EXPECT_TRUE(throws([] { member("VonMises", {0, -1}); }, {"concentration is -1", "negative"}));
  EXPECT_TRUE(throws([] { ContinuousBernoulli::from_probs(1); }, {"probs is 1", "(0, 1)"}));
  EXPECT_NO_THROW(Exponential(-1, Validate::kNo));
}

TEST(ContinuousKL, EveryFormulaMatchesQuadrature) {
  // Nested and overlapping supports, so that each pair that can be finite is so somewhere.
  std::vector<Distribution> all = {member("Uniform", {0.2, 0.7}), member("Uniform", {0, 1}), member("Uniform", {2, 3}),
                                   member("HalfCauchy", {0, 0.4}), member("Pareto", {6, 0.7})};
  for (const FamilyRow& row : continuous_families()) {
    const std::vector<ReferenceCase> cases = reference_cases(row.name);
    all.push_back(row.make(cases[0].parameters));
    if (row.name != "Pareto") all.push_back(row.make(cases[1].parameters));  // whose second has no mean
  }
  const auto [t, step] = math::even_rule(-25, 25, 160'001, at::dtype(at::kDouble));
  std::set<std::pair<std::string, std::string>> pairs;
  for (const Distribution& q : all) {
    const auto [grid, log_det] = q.support().bijector.value().forward_and_log_det(t.sinh());
    const Tensor mass = (q.log_prob(grid) + log_det).exp() * t.cosh() * step;
    const Tensor usable =
        (mass > 1e-100).logical_and(mass.isfinite()).logical_and(grid != grid[0]).logical_and(grid != grid[-1]);
    const Tensor x = grid.index({usable});
    for (const Distribution& p : all) {
      const std::optional<Tensor> exact = closed_form_kl(q, p);
      if (!exact) continue;
      pairs.emplace(q.name(), p.name());
      // A node may fall on a pole of p.
      const Tensor sum = (mass.index({usable}) * (q.log_prob(x) - p.log_prob(x)).clamp_min(-1e6)).sum();
      EXPECT_TRUE(close(*exact, sum, 1e-6))
          << q.name() << ' ' << at::stack(q.parameters()) << p.name() << ' ' << at::stack(p.parameters());
    }
  }
  EXPECT_EQ(pairs.size(), 96);
}

TEST(ContinuousKL, BroadcastsAndHasGradients) {
  const Tensor wide = at::ones({2, 1});
  EXPECT_TRUE(
      kl_divergence(member("Gamma", {wide, 1}), member("Beta", {at::ones({3}), 1})).equal(at::full({2, 3}, kInfinity)));
  EXPECT_TRUE(close(kl_divergence(member("Uniform", {numbers({0, -1}), 1}), member("Uniform", {0, 2})),
                    numbers({std::numbers::ln2, kInfinity})));
  EXPECT_TRUE(kl_divergence(member("Pareto", {0.8, 1}), member("Normal", {0, 1})).isposinf().item<bool>());
  for (const char* name : {"Gamma", "Beta", "Laplace", "Gumbel", "Cauchy", "Weibull"}) {
    expect_gradients_match(
        [&](const Tensors& p) { return kl_divergence(member(name, {p[0], p[1]}), member(name, {p[2], p[3]})); },
        numbers({2, 0.7, 1.2, 3}).unbind());
  }
}

}  // namespace continuous
}  // namespace
}  // namespace credence::test
