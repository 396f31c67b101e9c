#include <credence/credence.h>

#include "joint/many_points.h"
#include "support/expect.h"

namespace credence {
namespace {

/// Expects evaluate_many() to give the eager log density and gradient at each row, and returns the log densities.
Tensor expect_eager_values(Evaluator& evaluator, const Posterior& posterior, const Tensor& points,
                           const Tensor& rows = {}) {
  Tensor values = torch::empty({points.size(0)}, torch::kDouble);
  const Tensor slopes = torch::full_like(points, NAN);
  evaluator.evaluate_many(numbers_in(points), {.log_density = numbers_in(values), .gradient = numbers_in(slopes)});
  for (int64_t i = 0; i < points.size(0); i += 1 + (points.size(0) / 40)) {
    if (values[i].item<double>() == -HUGE_VAL) {
      EXPECT_FALSE(slopes[i].any().item<bool>());
      continue;
    }
    const Tensor z = points[i].clone().requires_grad_();
    const Tensor expected = posterior.log_density(z, rows);
    EXPECT_TRUE(test::close(values[i], expected, 1e-9)) << i;
    EXPECT_TRUE(test::close(slopes[i], torch::autograd::grad({expected}, {z})[0], 1e-9)) << i;
  }
  return values;
}

Tensor scattered_points(int64_t count, int64_t dimension) {
  return torch::randn({count, dimension}, make_generator(count), torch::kDouble);
}

TEST(ManyPoints, MatchTheEagerModelAtAnyCountWithOneRecording) {
  const Tensor x = scattered_points(7, 1);
  const Tensor group = torch::tensor({0, 2, 1, 1, 0, 2, 2});
  const Joint model([&](Trace& t) {
    const Tensor length = t.sample("length", dist::LogNormal(0.0, 1.0));
    const Tensor weights = t.sample("weights", dist::Dirichlet(torch::ones({3}, torch::kDouble)));
    const Tensor covariance = (-(x - x.t()).square() / length).exp() + torch::eye(7, torch::kDouble);
    t.sample("y", dist::MultivariateNormalFullCovariance(weights.index_select(0, group), covariance));
  });
  const Posterior posterior = model.pin({{"y", x.sin().flatten()}});
  Evaluator evaluator(posterior);
  for (const int64_t count : {5, 4, 0, 19, 601}) expect_eager_values(evaluator, posterior, scattered_points(count, 3));
  EXPECT_EQ(evaluator.report().recordings, 1);
  EXPECT_EQ(evaluator.report().replayed, 629);
  EXPECT_THAT(evaluator.listing(), testing::HasSubstr("cholesky [208,7,7]"));
  expect_eager_values(evaluator, posterior, scattered_points(2, 3));
}

TEST(ManyPoints, ShareAMinibatchAndATemperatureThatChange) {
  const Tensor x = scattered_points(30, 2);
  const Joint model([&](Trace& t) {
    const Rows rows = t.rows(30);
    t.sample("y", dist::Normal(rows(x).mv(t.sample("w", dist::Sample(dist::Normal(0, 1), {2}))), 1), rows);
  });
  const Posterior posterior = model.pin({{"y", x.sum(1)}});
  const Tensor rows = torch::arange(5);
  const Tensor points = scattered_points(4, 2);
  Evaluator evaluator(posterior, {.tempering = true, .rows = rows});
  expect_eager_values(evaluator, posterior, points, rows);
  const Tensor whole = expect_eager_values(evaluator, posterior, points, rows.add_(11));
  evaluator.set_inverse_temperature(0.25);
  const Tensor out = torch::empty({3, 4}, torch::kDouble);
  evaluator.evaluate(numbers_in(points[0]));
  evaluator.evaluate_many(numbers_in(points), {numbers_in(out[0]), {}, numbers_in(out[1]), numbers_in(out[2])});
  EXPECT_TRUE(test::close(out[1], dist::Normal(0, 1).log_prob(points).sum(1)));
  EXPECT_TRUE(test::close(out[1] + out[2], whole));
  EXPECT_NEAR(evaluator.log_prior(), out[1][0].item<double>(), 1e-9);
  EXPECT_NEAR(evaluator.log_likelihood(), out[2][0].item<double>(), 1e-9);
  EXPECT_TRUE(test::close(out[1] + (0.25 * out[2]), out[0]));
}

TEST(ManyPoints, OnlyRefusedPointsLeaveTheBlock) {
  const Posterior posterior([](const Tensor& x) { return dist::Normal(0.0, x).log_prob(1.0).sum(); },
                            torch::ones({1}, torch::kDouble));
  const Tensor points = scattered_points(39, 1).exp();
  points[0] = -1;
  points[20] = 0;
  points[21] = HUGE_VAL;
  Evaluator evaluator(posterior);
  const Tensor values = expect_eager_values(evaluator, posterior, points);
  EXPECT_TRUE((values == -HUGE_VAL).nonzero().flatten().equal(torch::tensor({0, 20, 21})));
  EXPECT_EQ(evaluator.refusals(), 2);
  EXPECT_EQ(evaluator.report().replayed, 36);
}

TEST(ManyPoints, AreRecordedAgainOnTheUsualBranch) {
  const Posterior posterior([](const Tensor& x) { return (replay::holds(x > 0) ? -x : 2 * x).sum(); },
                            torch::ones({1}, torch::kDouble));
  const Tensor points = -scattered_points(400, 1).abs();
  points[0] = 1;
  Evaluator evaluator(posterior);
  expect_eager_values(evaluator, posterior, points);
  EXPECT_EQ(evaluator.report().recordings, 3);  // a block on each branch, and single points
  expect_eager_values(evaluator, posterior, points);
  EXPECT_EQ(evaluator.report().eager, 1);
}

TEST(ManyPoints, ALibraryCallSendsThemSinglyToTheThreads) {
  const Posterior posterior([](const Tensor& x) { return -(std::get<0>(x.sort()) - torch::arange(3)).square().sum(); },
                            torch::zeros({3}, torch::kDouble));
  Evaluator evaluator(posterior, {.threads = 3});
  expect_eager_values(evaluator, posterior, scattered_points(101, 3));
  EXPECT_EQ(evaluator.report().replayed, 101);
  EXPECT_EQ(evaluator.report().recordings, 1);
}

TEST(ManyPoints, AHiddenReadIsCaught) {
  for (const double edge : {0.0, -10.0}) {
    const Joint model([=](Trace& t) {
      const Tensor x = t.flat("x");
      t.factor("f", t.deterministic("bent", x * (*x.data_ptr<double>() < edge ? 2 : 1)));
    });
    const Tensor points = torch::linspace(1, -30, 100, torch::kDouble);
    const Tensor expected = torch::where(points < edge, 2 * points, points);
    EXPECT_TRUE(test::close(model.pin({}).log_density_at(points.unsqueeze(1)), expected));
    EXPECT_TRUE(test::close(model.pin({}).constrain(points.unsqueeze(1))["bent"], expected));
  }
}

TEST(ManyPoints, BlocksAreStillCheckedWhenSinglePointsCannotReplay) {
  const Posterior posterior(
      [](const Tensor& x) {
        if (replay::holds(x > 100)) return x.sum() * x.item<double>();
        return x.sum() * (*x.data_ptr<double>() < -10 ? 2 : 1);
      },
      torch::zeros({1}, torch::kDouble));
  Evaluator evaluator(posterior, {.gradient = false});
  const Tensor points = torch::linspace(0, 1, 8, torch::kDouble).unsqueeze(1);
  const Tensor values = torch::empty({8}, torch::kDouble);
  points[1] = 200;
  evaluate_checked(evaluator, points, {.log_density = numbers_in(values)});
  EXPECT_FALSE(evaluator.report().eager_reason.empty());
  points.fill_(-20);
  evaluate_checked(evaluator, points, {.log_density = numbers_in(values)});
  EXPECT_TRUE(test::close(values, 2 * points.flatten()));
}

TEST(ManyPoints, ConstrainingTakesBothBranches) {
  const Joint model([](Trace& t) {
    const Tensor x = t.flat("x");
    t.deterministic("size", replay::holds(x > 0) ? x : -x);
  });
  const Tensor points = scattered_points(90, 1);
  EXPECT_TRUE(model.pin({}).constrain(points.view({2, 45, 1}))["size"].equal(points.abs().view({2, 45})));
}

TEST(ManyPoints, WrongSizesAreRefused) {
  Evaluator evaluator(Posterior([](const Tensor& x) { return x.sum(); }, torch::zeros({2})));
  std::array<double, 3> three{};
  const std::array<double, 6> six{};
  EXPECT_TRUE(test::throws([&] { evaluator.evaluate_many(three, {}); }, {"points has 3", "dimension, 2"}));
  EXPECT_TRUE(test::throws([&] { evaluator.evaluate_many(six, {.gradient = three}); }, {"gradient has 3", "6"}));
  EXPECT_TRUE(test::throws([&] { evaluator.evaluate_many(six, {.log_prior = three}); }, {"log_prior", "wanted"}));
}

}  // namespace
}  // namespace credence
