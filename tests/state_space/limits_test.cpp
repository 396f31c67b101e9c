// Long, badly conditioned and degenerate problems, and bad input.
#include "state_space/formulas.h"
#include "state_space/models.h"
#include "support/replay.h"

namespace credence::test {
namespace {

void expect_semi_definite(const Tensor& covariances) {
  const Tensor wide = covariances.to(at::kDouble);
  const Tensor scale = wide.diagonal(0, -2, -1).sqrt();
  ASSERT_GT(scale.min().item<double>(), 0);
  EXPECT_GT(at::linalg_eigvalsh(wide / scale.unsqueeze(-1) / scale.unsqueeze(-2)).min().item<double>(), 0);
}

/// A day's transition of one harmonic of the year.
Tensor yearly_turn(int64_t harmonic) {
  const double angle = 2 * std::numbers::pi * static_cast<double>(harmonic) / 365.25;
  return matrix(2, {std::cos(angle), std::sin(angle), -std::sin(angle), std::cos(angle)});
}

TEST(StateSpaceLimits, CovariancesStayPositiveOverAMillionStepsInFloat32) {
  constexpr int64_t kSteps = 1'000'000;
  seed(0);
  // Only the sum of two random walks is seen, and almost exactly, so their correlation is within 1e-12 of -1.
  const Ssm model({at::eye(2), at::eye(2) * 1e-2, at::ones({1, 2}), at::full({1, 1}, 1e-8)}, {.covariance = at::eye(2)},
                  kSteps);
  const Tensor y = at::randn({kSteps, 1}).cumsum(0) * 0.14;
  const state_space::Filtered filtered = model.filter(y);
  EXPECT_EQ(filtered.states.covariance.scalar_type(), at::kFloat);
  for (const Tensor& covariances : {filtered.states.covariance, model.smooth(y).covariance}) {
    const Tensor c = covariances.to(at::kDouble).flatten(1);
    EXPECT_GT(c.select(1, 0).min().item<double>(), 0);
    EXPECT_GT((c.select(1, 0) * c.select(1, 3) - c.select(1, 1) * c.select(1, 2)).min().item<double>(), 0);
  }
  EXPECT_NEAR(filtered.predictions.variance()[-1].item<double>(), 0.02, 1e-6);
  EXPECT_NEAR(filtered.next.covariance[0][0].item<double>() / (0.5 + (0.005 * kSteps)), 1, 1e-5);
}

TEST(StateSpaceLimits, AHugeInitialVarianceActsAsADiffuseOne) {
  seed(1);
  const state_space::System system = structural(12, vec({7e-4, 1e-6, 6e-5, 1e-9}));
  const Tensor y = normals({60, 1}).cumsum(0) / 30;
  const Ssm vague(system, {.covariance = at::eye(13, at::kDouble) * 1e14}, 60);
  const Ssm diffuse(system, {.diffuse = all_diffuse(13)}, 60);
  EXPECT_TRUE(close(vague.log_prob(y) + (6.5 * std::log(2 * std::numbers::pi * 1e14)), diffuse.log_prob(y)));
  EXPECT_TRUE(close(vague.smooth(y).variance() / diffuse.smooth(y).variance(), at::ones({60, 13}), 1e-8));
  expect_semi_definite(vague.smooth(y).covariance);
}

TEST(StateSpaceLimits, ALongSmoothSeasonIsStillExactlyDiffuse) {
  // The first 14 days determine these 14 states with a condition number beyond 1e16.
  constexpr int64_t kDays = 500;
  seed(2);
  const Tensor t = at::arange(kDays, at::kDouble);
  Tensors blocks{matrix(2, {1, 1, 0, 1})};
  Tensors columns{at::ones_like(t), t};
  for (int harmonic = 1; harmonic <= 6; ++harmonic) {
    const double angle = 2 * std::numbers::pi * harmonic / 365.25;
    blocks.push_back(yearly_turn(harmonic));
    columns.insert(columns.end(), {(angle * t).cos(), (angle * t).sin()});
  }
  const Tensor x = at::stack(columns, 1);
  const Tensor y = x.mm(normals({14, 1})) + normals({kDays, 1});
  const Tensor variances = vec({0.01, 0.8}).requires_grad_();
  const Ssm model({at::block_diag(blocks), at::constant_pad_nd(variances.slice(0, 0, 1), {0, 13}).diag(),
                   x.slice(0, 0, 1), variances[1].view({1, 1})},
                  {.diffuse = all_diffuse(14)}, kDays);

  const Tensor root =
      at::linalg_cholesky(variances[0] * at::minimum(t, t.unsqueeze(1)) + variances[1] * at::eye(kDays, at::kDouble));
  const auto [q, r] = at::linalg_qr(at::linalg_solve_triangular(root, x, false));
  const Tensor white = at::linalg_solve_triangular(root, y, false);
  const Tensor expected = -0.5 * ((kDays - 14) * math::kLogTwoPi + (white - q.mm(q.mT().mm(white))).square().sum()) -
                          root.diagonal().log().sum() - r.diagonal().abs().log().sum();
  EXPECT_TRUE(close(model.log_prob(y), expected));
  EXPECT_TRUE(close(gradients(model.log_prob(y), {variances}).front(), gradients(expected, {variances}).front(), 1e-8));
  const state_space::Moments smoothed = model.smooth(y);
  EXPECT_TRUE(close(smoothed.mean[0], r.inverse().mm(q.mT().mm(white)).flatten(), 1e-8));
  EXPECT_TRUE(close(smoothed.covariance[0], r.inverse().mm(r.inverse().mT()), 1e-8));
}

TEST(StateSpaceLimits, ARedundantStateStaysUnknownBesideALongSmoothSeason) {
  constexpr int64_t kDays = 500;
  for (const int64_t harmonics : {2, 4, 6}) {
    SCOPED_TRACE(harmonics);
    seed(7);
    Tensors blocks{matrix(1, {1})};
    for (int64_t harmonic = 1; harmonic <= harmonics; ++harmonic) blocks.push_back(yearly_turn(harmonic));
    const int64_t m = (2 * harmonics) + 1;
    const Tensor variances = vec({0.01, 0.8}).requires_grad_();
    const Tensor drift = variances[0] * at::eye(m, at::kDouble);
    const Tensor noise = variances[1].view({1, 1});
    const Tensor loading = normals({1, m});
    const Ssm lean({at::block_diag(blocks), drift, loading, noise}, {.diffuse = all_diffuse(m)}, kDays);

    // One more state, which nothing sees, and then other axes, so that no zero is exact.
    blocks.push_back(matrix(1, {1}));
    const Tensor axes = std::get<0>(at::linalg_qr(normals({m + 1, m + 1})));
    const Tensor seen = axes.slice(1, 0, m);
    const Ssm redundant(
        {axes.mm(at::block_diag(blocks)).mm(axes.t()), seen.mm(drift).mm(seen.t()), loading.mm(seen.t()), noise},
        {.diffuse = all_diffuse(m + 1)}, kDays);

    const Tensor y = normals({kDays, 1});
    y.slice(0, 3, 6).fill_(NAN);
    EXPECT_TRUE(close(redundant.log_prob(y), lean.log_prob(y), 1e-8));
    EXPECT_TRUE(close(gradients(redundant.log_prob(y), {variances}).front(),
                      gradients(lean.log_prob(y), {variances}).front(), 1e-7));
    EXPECT_TRUE(redundant.smooth(y).variance().isinf().all().item<bool>());
    EXPECT_TRUE(close(redundant.smooth(y, seen.t()).mean, lean.smooth(y).mean, 1e-7));
    EXPECT_TRUE(close(redundant.smooth(y, seen.t()).variance(), lean.smooth(y).variance(), 1e-7));
    EXPECT_TRUE(close(redundant.forecast(y, 30).variance(), lean.forecast(y, 30).variance(), 1e-7));
    EXPECT_TRUE(throws([&] { return redundant.posterior_sample(y); }, {"unknown"}));
  }
}

TEST(StateSpaceLimits, ALargeSystemMatchesThePlainFormula) {
  seed(3);
  const Ssm model({normals({30, 30}) / 7, random_covariance({30}), normals({2, 30}), random_covariance({2})},
                  {normals({30}), random_covariance({30})}, 150);
  const Tensor y = normals({150, 2});
  y[70][1].fill_(NAN);
  const Tensors inputs = leaves(model.parameters());
  const Ssm leaf = with_parameters(model, inputs);
  const Tensor plain = state_space::unrolled_log_likelihood(leaf.system(), leaf.initial(), y);
  EXPECT_TRUE(close(model.pointwise_log_prob(y), plain));
  const Tensors expected = gradients(plain.sum(), inputs);
  const Tensors found = gradients(leaf.log_prob(y), inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_covariance = i == 1 || i == 3 || i == 7;
    EXPECT_TRUE(close_in_norm(found[i], is_covariance ? 0.5 * (expected[i] + expected[i].mT()) : expected[i], 1e-10))
        << i;
  }
}

/// The same model with a transition that is stated at each step, so that no step is copied.
Ssm unsettled(const Ssm& model) {
  state_space::System system = model.system();
  system.transition = per_step(system.transition.values.repeat({model.num_steps(), 1, 1}));
  return {system, model.initial(), model.num_steps(), Validate::kNo};
}

void expect_same_when_unsettled(const Ssm& model, const Tensor& y) {
  const Ssm plain = unsettled(model);
  const Tensor readout = normals({2, model.state_size()});
  const auto results = [&](const Ssm& of) {
    const state_space::Filtered filtered = of.filter(y);
    const state_space::Moments smoothed = of.smooth(y);
    const state_space::Moments read = of.smooth(y, readout);
    return Tensors{
        filtered.log_likelihood,  filtered.states.mean, filtered.states.covariance, filtered.predictions.covariance,
        filtered.next.covariance, smoothed.mean,        smoothed.covariance,        read.mean,
        read.covariance};
  };
  const Tensors found = results(model);
  const Tensors expected = results(plain);
  for (size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(close(found[i], expected[i], 1e-9)) << "result " << i;

  const Tensor weights = at::rand({model.num_steps()}, at::kDouble);
  const auto objective = [&](const Ssm& of) {
    return (of.pointwise_log_prob(y) * weights).sum() + of.state_after(y).covariance.sum();
  };
  for (const bool only_noises : {false, true}) {
    const Tensors inputs = leaves(model.parameters());
    for (const int i : {0, 2}) inputs[i].requires_grad_(!only_noises);
    Tensors wanted;
    std::ranges::copy_if(inputs, std::back_inserter(wanted), &Tensor::requires_grad);
    const Tensors slopes = gradients(objective(with_parameters(model, inputs)), wanted);
    const Tensors plain_slopes = gradients(objective(unsettled(with_parameters(model, inputs))), wanted);
    for (size_t i = 0; i < wanted.size(); ++i)
      EXPECT_TRUE(close_in_norm(slopes[i], plain_slopes[i], 1e-9)) << "gradient " << i;
  }
}

TEST(StateSpaceLimits, CopyingSteadyStepsChangesNothing) {
  seed(4);
  for (const auto& [m, p] : {std::pair<int64_t, int64_t>{1, 1}, {3, 2}, {18, 3}}) {
    SCOPED_TRACE(m);
    const Tensor y = normals({2, 700, p});
    y.slice(1, 200, 203).fill_(NAN);
    y.slice(1, 400, 550).select(2, 0).fill_(NAN);
    expect_same_when_unsettled(Ssm({0.8 * std::get<0>(at::linalg_qr(normals({m, m}))), random_covariance({m}),
                                    normals({p, m}), random_covariance({p})},
                                   {.diffuse = all_diffuse(m)}, 700),
                               y);
  }
}

// The record of one series fits in memory whole; that of 190 is found again from checkpoints.
TEST(StateSpaceLimits, CheckpointsChangeNothing) {
  seed(6);
  const Ssm model({std::get<0>(at::linalg_qr(normals({12, 12}))), random_covariance({12}), normals({2, 12}),
                   random_covariance({2})},
                  {.diffuse = all_diffuse(12)}, 900);
  for (const int64_t late_start : {0, 450}) {
    const Tensor y = normals({190, 900, 2});
    y.slice(1, 0, late_start).fill_(NAN);
    EXPECT_TRUE(close(model.smooth(y).mean[7], model.smooth(y[7]).mean, 1e-9));
    EXPECT_TRUE(close(model.smooth(y).covariance[7], model.smooth(y[7]).covariance, 1e-9));
    const Tensors inputs = leaves(model.parameters());
    const Tensors found = gradients(with_parameters(model, inputs).log_prob(y)[7], inputs);
    const Tensors expected = gradients(with_parameters(model, inputs).log_prob(y[7]), inputs);
    for (size_t i = 0; i < inputs.size(); ++i) EXPECT_TRUE(close_in_norm(found[i], expected[i], 1e-9)) << i;
  }
}

TEST(StateSpaceLimits, ACovarianceAtRestStillHasAMovingDerivative) {
  seed(5);
  const Tensor y = normals({300, 1});
  const double fixed_point = (0.01 + std::sqrt((0.01 * 0.01) + (4 * 0.01))) / 2;
  expect_same_when_unsettled(local_level(0.01, 1, {.covariance = matrix(1, {fixed_point})}, 300), y);
  expect_same_when_unsettled(local_level(0, 1, {}, 300), y);
}

TEST(StateSpaceLimits, PosteriorPathsOfAnExplosiveSystemStayNearTheData) {
  const Ssm model({matrix(1, {1.2}), matrix(1, {1}), matrix(1, {1}), matrix(1, {1})}, {.diffuse = all_diffuse(1)},
                  1000);
  const Tensor y = at::zeros({1000, 1}, at::kDouble);
  const Tensor paths = model.posterior_sample(y, {50}, make_generator(0));
  EXPECT_NEAR((paths.square() / model.smooth(y).variance()).mean().item<double>(), 1, 0.05);
}

TEST(StateSpaceLimits, WhatTheDataLeaveUnknownHasInfiniteVariance) {
  const Ssm trend({matrix(2, {1, 1, 0, 1}), vec({0.1, 0.01}).diag(), matrix(1, {1, 0}), matrix(1, {0.5})},
                  {.diffuse = all_diffuse(2)}, 3);
  const Tensor y = matrix(3, {2, NAN, NAN});
  const state_space::Filtered filtered = trend.filter(y);
  EXPECT_TRUE(close(filtered.states.variance().slice(0, 0, 2), matrix(2, {0.5, INFINITY, INFINITY, INFINITY})));
  EXPECT_TRUE(filtered.predictions.variance().isinf().all().item<bool>());
  EXPECT_TRUE(close(trend.smooth(y).variance()[0], vec({0.5, INFINITY})));
  EXPECT_TRUE(close(trend.smooth(y).mean[0], vec({2, 0})));
  EXPECT_TRUE(trend.forecast(y, 2).variance().isinf().all().item<bool>());
  EXPECT_TRUE(throws([&] { return trend.posterior_sample(y); }, {"posterior_sample", "unknown"}));
  EXPECT_TRUE(throws([&] { return trend.sample(); }, {"sample", "diffuse"}));

  // Two levels are never told apart, but their sum is known.
  const Ssm twins({at::eye(2, at::kDouble), vec({0.1, 0.2}).diag(), matrix(1, {1, 3}), matrix(1, {0.5})},
                  {.diffuse = all_diffuse(2)}, 3);
  const Ssm single = local_level(1.9, 0.5, {.diffuse = all_diffuse(1)}, 3);
  const Tensor seen = matrix(3, {2, 1, 4});
  EXPECT_TRUE(twins.smooth(seen).variance().isinf().all().item<bool>());
  EXPECT_TRUE(close(twins.smooth(seen, matrix(1, {1, 3})).covariance, single.smooth(seen).covariance));
  EXPECT_TRUE(close(twins.forecast(seen, 4).variance(), single.forecast(seen, 4).variance()));
  EXPECT_TRUE(twins.forecast(seen, 4).sample().isfinite().all().item<bool>());
}

TEST(StateSpaceLimits, MissingEmptyAndConstantSeries) {
  const Ssm model = local_level(0.1, 0.5, {vec({3}), matrix(1, {2})}, 4);
  const Tensor missing = at::full({4, 1}, NAN, at::kDouble);
  EXPECT_EQ(model.log_prob(missing).item<double>(), 0);
  EXPECT_TRUE(close(model.smooth(missing).variance(), matrix(4, {2, 2.1, 2.2, 2.3})));
  EXPECT_TRUE(close(model.forecast(missing.slice(0, 0, 0), 4).variance(), model.variance()));
  EXPECT_EQ(model.smooth(missing.slice(0, 0, 0)).covariance.sizes(), at::IntArrayRef({0, 1, 1}));
  EXPECT_EQ(model.filter(at::zeros({0, 4, 1})).states.covariance.sizes(), at::IntArrayRef({0, 4, 1, 1}));
  EXPECT_EQ(model.log_prob(matrix(4, {1, INFINITY, 1, 1})).item<double>(), -INFINITY);

  // With no noise at all, a constant series is certain after its first value, and any other is impossible.
  const Ssm rigid({matrix(1, {1}), {}, matrix(1, {0.3})}, {.covariance = matrix(1, {7})}, 4);
  EXPECT_TRUE(close(rigid.pointwise_log_prob(matrix(4, {1, 1, 1, 2})).slice(0, 1), vec({0, 0, -INFINITY})));
  EXPECT_TRUE(close(rigid.smooth(matrix(4, {1, 1, 1, 1})).variance(), at::zeros({4, 1})));
}

TEST(StateSpaceLimits, BadInputIsRefusedByName) {
  const Tensor eye = at::eye(2, at::kDouble);
  const auto make = [](const state_space::System& system, const state_space::State& initial = {}, int64_t steps = 5) {
    return [=] { return Ssm(system, initial, steps); };
  };
  EXPECT_TRUE(throws(make({eye}), {"observation matrix"}));
  EXPECT_TRUE(throws(make({eye, eye, eye}, {}, 0), {"num_steps is 0"}));
  EXPECT_TRUE(throws(make({eye, matrix(1, {1}), eye}), {"transition_covariance has shape [1, 1]", "[2, 2]"}));
  EXPECT_TRUE(
      throws(make({per_step(eye.expand({4, 2, 2})), eye, eye}), {"transition has shape [4, 2, 2]", "[5, 2, 2]"}));
  EXPECT_TRUE(throws(make({eye.expand({3, 2, 2}), eye.expand({4, 2, 2}), eye}), {"[3]", "[4]", "broadcast"}));
  EXPECT_TRUE(throws(make({eye, eye, eye}, {.diffuse = all_diffuse(3)}), {"initial.diffuse", "[3]"}));
  EXPECT_TRUE(throws(make({eye * NAN, eye, eye}), {"transition[0, 0]", "finite"}));
  EXPECT_TRUE(throws(make({eye, -eye, eye}), {"transition_covariance[0] is -1"}));
  EXPECT_TRUE(throws(make({eye, eye, eye, matrix(2, {1, 0.5, 0, 1})}), {"observation_covariance[0, 1]", "symmetric"}));
  EXPECT_TRUE(
      throws(make({eye, eye, eye}, {.covariance = matrix(2, {1, 2, 2, 1})}), {"initial.covariance", "semi-definite"}));
  const Tensor apart = matrix(2, {1, 0, 0, 2e12});
  EXPECT_TRUE(throws(make({eye, eye, apart, eye}, {.diffuse = all_diffuse(2)}), {"diffuse state[1] is 2e+12", "1e10"}));
  EXPECT_NO_THROW(make({eye, eye, apart, eye}, {.diffuse = at::arange(2) == 0})());
  EXPECT_NO_THROW(make({eye, eye, matrix(2, {1e-14, 0, 0, 100}), eye}, {.diffuse = all_diffuse(2)})());

  const Tensor noise = eye.clone().requires_grad_();
  const Ssm model({eye, noise, per_step(eye.expand({5, 2, 2})), eye}, {}, 5);
  const Tensor y = at::ones({5, 2}, at::kDouble);
  EXPECT_TRUE(throws([&] { return model.filter(y.flatten()); }, {"filter", "[10]", "[steps, 2]"}));
  EXPECT_TRUE(throws([&] { return model.smooth(y.repeat({2, 1})); }, {"10 steps", "only 5"}));
  EXPECT_TRUE(throws([&] { return model.smooth(y / 0); }, {"y[0, 0] is inf"}));
  EXPECT_TRUE(throws([&] { return model.smooth(y, matrix(1, {1})); }, {"readout has shape [1, 1]"}));
  EXPECT_TRUE(throws([&] { return model.forecast(y, 1); }, {"forecast", "from step 5", "0 to 4"}));
  const Tensor slope = torch::autograd::grad({model.log_prob(y)}, {noise}, {}, true, true).front();
  EXPECT_TRUE(throws([&] { slope.sum().backward(); }, {"only once"}));
}

}  // namespace
}  // namespace credence::test
