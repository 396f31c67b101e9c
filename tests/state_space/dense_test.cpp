// Every result of the scan, against the dense joint normal distribution.
#include "state_space/models.h"
#include "support/replay.h"

namespace credence::test {
namespace {

constexpr int64_t kDenseSteps = 14;
constexpr int64_t kDetermined = 8;  // steps after which each model's diffuse part is known

struct DenseCase {
  const char* name;
  Ssm (*make)();
  double tolerance = 1e-9;
};

void PrintTo(const DenseCase& row, std::ostream* stream) { *stream << row.name; }

Ssm random_model(int64_t m, int64_t p, const Tensor& diffuse = {}) {
  return {{normals({m, m}) * 0.8 / std::sqrt(m), random_covariance({m}), normals({p, m}), random_covariance({p}),
           normals({m}), normals({p})},
          {normals({m}), random_covariance({m}), diffuse},
          kDenseSteps};
}

const std::vector<DenseCase> kDenseCases = {
    {"Scalar", [] { return random_model(1, 1); }},
    {"CorrelatedVector", [] { return random_model(3, 3); }},
    {"MoreObservationsThanStates", [] { return random_model(2, 7, all_diffuse(2)); }},
    {"LargeAndDense", [] { return random_model(11, 3, normals({11, 2})); }},
    {"Structural",
     [] { return Ssm(structural(4, vec({0.3, 0, 0.1, 0.5})), {.diffuse = all_diffuse(5)}, kDenseSteps); }},
    {"EverythingVaries",
     [] {
       const int64_t n = kDenseSteps;
       return Ssm({per_step(normals({n, 3, 3}) / 2), per_step(random_covariance({n, 3})), per_step(normals({n, 2, 3})),
                   per_step(random_covariance({n, 2})), per_step(normals({n, 3})), per_step(normals({n, 2}))},
                  {normals({3}), random_covariance({3}), vec({0, 1, 0}) > 0}, n);
     }},
    {"ArimaWithoutObservationNoise",
     [] {
       const Tensor shock = matrix(3, {0, 1, 0.4});
       return Ssm({matrix(3, {1, 1, 0, 0, 0.6, 1, 0, 0, 0}), shock.mm(shock.mT()), matrix(1, {1, 1, 0})},
                  {.covariance = matrix(3, {0, 0, 0, 0, 2.5625, 0.4, 0, 0.4, 0.16}), .diffuse = vec({1, 0, 0}) > 0},
                  kDenseSteps);
     }},
    {"ExactIntegratedRandomWalk",
     [] {
       return Ssm({matrix(2, {1, 1, 0, 1}), vec({0, 0.5}).diag(), matrix(1, {1, 0})}, {.diffuse = all_diffuse(2)},
                  kDenseSteps);
     },
     1e-7},
    // The second observation tells nothing new at first, but would if its zero loading moved.
    {"IndependentNoisesAndZeroLoadings",
     [] {
       return Ssm({matrix(2, {1, 1, 0, 1}), vec({0.2, 0}).diag(), matrix(2, {1, 0, 2, 0}), vec({0.5, 0.3}).diag()},
                  {.diffuse = all_diffuse(2)}, kDenseSteps);
     }},
    {"RegressorThatStartsLate",
     [] {
       const Tensor observation = at::ones({kDenseSteps, 1, 2}, at::kDouble);
       observation.select(2, 1).copy_(normals({kDenseSteps, 1})).slice(0, 0, 6).zero_();
       return Ssm({at::eye(2, at::kDouble), vec({0.2, 0}).diag(), per_step(observation), matrix(1, {0.4})},
                  {.diffuse = all_diffuse(2)}, kDenseSteps);
     }},
    {"SingularObservationNoise",
     [] {
       const Tensor shock = matrix(3, {1, -0.5, 0.3});
       return Ssm(
           {normals({3, 3}) / 2, random_covariance({3}), normals({3, 3}) + (2 * at::eye(3)), shock.mm(shock.mT())},
           {.covariance = random_covariance({3})}, kDenseSteps);
     },
     1e-7},
    {"VaguePrior",
     [] {
       return Ssm(structural(3, vec({0.3, 0.01, 0.1, 0.5})), {normals({4}), vec({2e3, 1e3, 1, 4e3}).diag()},
                  kDenseSteps);
     },
     1e-6},
};

class AgainstDense : public testing::TestWithParam<DenseCase> {
 protected:
  static Ssm seeded() {
    seed(1);
    return GetParam().make();
  }

  AgainstDense() : model_(seeded()), y_(normals(model_.event_shape())) {
    y_[2].fill_(NAN);
    y_[5][0].fill_(NAN);
    y_[10][-1].fill_(NAN);
  }

  static void expect_moments(const state_space::Moments& actual, int64_t t, const state_space::Moments& expected) {
    EXPECT_TRUE(close(actual.mean[t], expected.mean, GetParam().tolerance)) << "step " << t;
    EXPECT_TRUE(close(actual.covariance[t], expected.covariance, GetParam().tolerance)) << "step " << t;
  }

  /// In all inputs at once, and in each alone, since the scan skips what is not needed.
  void expect_same_gradients(const std::function<Tensor(const Ssm&, const Tensor&)>& actual,
                             const std::function<Tensor(const DenseJoint&, const Tensor&)>& expected) const {
    Tensors values = model_.parameters();
    values.push_back(y_);
    const Tensors inputs = leaves(values);
    const Tensors truth = gradients(expected(DenseJoint(with_parameters(model_, inputs)), inputs.back()), inputs);
    const Tensors found = gradients(actual(with_parameters(model_, inputs), inputs.back()), inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_TRUE(close_in_norm(found[i], truth[i], 10 * GetParam().tolerance)) << "input " << i;
      Tensors one = values;
      one[i] = inputs[i];
      const Tensor alone = gradients(actual(with_parameters(model_, one), one.back()), {one[i]}).front();
      EXPECT_TRUE(close_in_norm(alone, truth[i], 10 * GetParam().tolerance)) << "input " << i << " alone";
    }
  }

  Ssm model_;
  Tensor y_;
};

TEST_P(AgainstDense, FilterAndLikelihood) {
  const DenseJoint joint(model_);
  const state_space::Filtered found = model_.filter(y_);
  DenseJoint::Given before = joint.given(y_.slice(0, 0, kDetermined));
  for (int64_t t = kDetermined; t < kDenseSteps; ++t) {
    const DenseJoint::Given after = joint.given(y_.slice(0, 0, t + 1));
    expect_moments(found.predictions, t, joint.observations(before, t));
    expect_moments(found.states, t, joint.states(after, t));
    EXPECT_TRUE(close(found.log_likelihood[t], after.log_prob - before.log_prob, GetParam().tolerance));
    before = after;
  }
  EXPECT_TRUE(close(model_.log_prob(y_), before.log_prob, GetParam().tolerance));
  EXPECT_TRUE(close(model_.pointwise_log_prob(y_).sum(), before.log_prob, GetParam().tolerance));
  EXPECT_TRUE(close(model_.one_step_predictions(y_).covariance, found.predictions.covariance, 0));
  expect_moments({found.next.mean.unsqueeze(0), found.next.covariance.unsqueeze(0)}, 0,
                 joint.states(before, kDenseSteps));
  EXPECT_EQ(found.next.diffuse.count_nonzero().item<int64_t>(), 0);
}

TEST_P(AgainstDense, SmootherOnEachInstructionSet) {
  const DenseJoint joint(model_);
  const DenseJoint::Given all = joint.given(y_);
  const Tensor readout = normals({kDenseSteps, 2, model_.state_size()});
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    if (dtype != at::kDouble) return;
    const state_space::Moments states = model_.smooth(y_);
    const state_space::Moments read = model_.smooth(y_, per_step(readout));
    for (int64_t t = 0; t < kDenseSteps; ++t) {
      const state_space::Moments expected = joint.states(all, t);
      expect_moments(states, t, expected);
      expect_moments(read, t, {readout[t].mv(expected.mean), readout[t].mm(expected.covariance).mm(readout[t].mT())});
    }
    EXPECT_TRUE(close(model_.posterior_mean(y_), states.mean, GetParam().tolerance));
  });
}

TEST_P(AgainstDense, GradientOfTheLikelihood) {
  expect_same_gradients([](const Ssm& model, const Tensor& y) { return -2 * model.log_prob(y); },
                        [](const DenseJoint& joint, const Tensor& y) { return -2 * joint.given(y).log_prob; });
}

TEST_P(AgainstDense, GradientOfWeightedTerms) {
  const Tensor weights = normals({kDenseSteps + 1});
  weights.slice(0, 0, kDetermined).fill_(0.7);
  weights[-1].zero_();
  expect_same_gradients(
      [&](const Ssm& model, const Tensor& y) { return model.pointwise_log_prob(y).dot(weights.slice(0, 0, -1)); },
      [&](const DenseJoint& joint, const Tensor& y) {
        Tensor sum = at::zeros({}, at::kDouble);
        for (int64_t n = kDetermined; n <= kDenseSteps; ++n) {
          sum = sum + (weights[n - 1] - weights[n]) * joint.given(y.slice(0, 0, n)).log_prob;
        }
        return sum;
      });
}

TEST_P(AgainstDense, GradientThroughAForecast) {
  expect_same_gradients(
      [](const Ssm& model, const Tensor& y) {
        return model.forecast(y.slice(0, 0, kDetermined), kDenseSteps - kDetermined).log_prob(y.slice(0, kDetermined));
      },
      [](const DenseJoint& joint, const Tensor& y) {
        return joint.given(y).log_prob - joint.given(y.slice(0, 0, kDetermined)).log_prob;
      });
}

TEST_P(AgainstDense, FilteringContinuesAfterAnyStep) {
  const state_space::Filtered whole = model_.filter(y_);
  state_space::State state = model_.initial();
  for (int64_t t = 0; t < kDenseSteps; ++t) {
    const state_space::Filtered one = model_.starting_from(state, 1, t).filter(y_.narrow(0, t, 1));
    EXPECT_TRUE(close(one.log_likelihood[0], whole.log_likelihood[t], GetParam().tolerance)) << "step " << t;
    EXPECT_TRUE(close(one.states.mean[0], whole.states.mean[t], GetParam().tolerance)) << "step " << t;
    EXPECT_TRUE(close(one.states.variance()[0], whole.states.variance()[t], GetParam().tolerance)) << "step " << t;
    state = one.next;
  }
}

/// The mean and covariance of draws [count, d] lie within five standard errors of those expected.
void expect_drawn_from(const Tensor& draws, const state_space::Moments& expected) {
  const Tensor scale = expected.variance().clamp_min(0).sqrt() + 1e-4;
  const Tensor centred = (draws - expected.mean) / scale;
  const double error = 1 / std::sqrt(draws.size(0));
  EXPECT_LT(centred.mean(0).abs().max().item<double>(), 5 * error);
  const Tensor excess = (centred.mT().mm(centred) / draws.size(0)) - (expected.covariance / scale.outer(scale));
  EXPECT_LT(excess.abs().max().item<double>(), 5 * std::sqrt(2) * error);
}

TEST_P(AgainstDense, PosteriorPathsAndForecasts) {
  const DenseJoint joint(model_);
  expect_drawn_from(model_.posterior_sample(y_, {4000}, make_generator(2)).flatten(1),
                    joint.states(joint.given(y_), 0, kDenseSteps));

  for (const int64_t steps : {1, 2, 5, 6}) {
    const Tensor past = y_.slice(0, 0, kDetermined);
    const Ssm forecast = model_.forecast(past, steps);
    const state_space::Moments expected = joint.observations(joint.given(past), kDetermined, steps);
    EXPECT_TRUE(close(forecast.mean().flatten(), expected.mean, GetParam().tolerance));
    EXPECT_TRUE(close(forecast.marginals().variance().flatten(), expected.variance(), GetParam().tolerance));
    expect_drawn_from(forecast.sample({4000}, make_generator(3)).flatten(1), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(StateSpace, AgainstDense, testing::ValuesIn(kDenseCases),
                         [](const auto& row) { return row.param.name; });

TEST(StateSpaceGradient, MatchesFiniteDifferencesWhileTheStateIsDiffuse) {
  seed(4);
  const Ssm model = random_model(3, 1, normals({3, 3}));
  const Tensor weights = normals({2, 6});
  Tensors values = model.parameters();
  values.push_back(normals({2, 6, 1}));
  expect_gradients_match(
      [&](const Tensors& x) { return (with_parameters(model, x).pointwise_log_prob(x.back()) * weights).sum(); },
      values);
}

TEST(StateSpaceGradient, MatchesFiniteDifferencesLongAfterADiffuseStart) {
  seed(5);
  const Ssm model = local_level(1, 0.5, {.diffuse = all_diffuse(1)}, 100);
  const Tensor y = normals({100, 1}).cumsum(0);
  const Tensor weights = normals({100});
  expect_gradients_match([&](const Tensors& x) { return with_parameters(model, x).pointwise_log_prob(y).dot(weights); },
                         model.parameters());
  const DenseJoint joint(model);
  const state_space::Moments expected = joint.states(joint.given(y), 0, 100);
  EXPECT_TRUE(close(model.smooth(y).mean.flatten(), expected.mean));
  EXPECT_TRUE(close(model.smooth(y).variance().flatten(), expected.variance()));
}

TEST(StateSpaceSample, ALongRandomWalkHasItsDriftAndNoiseAtEveryStep) {
  constexpr int64_t kSteps = 9001;
  const Tensor one = at::ones({1, 1}, at::kDouble);
  const Tensor drift = at::arange(kSteps, at::kDouble).unsqueeze(1);
  const Ssm walk({.transition = one,
                  .transition_covariance = 1e-4 * one,
                  .observation = one,
                  .transition_offset = state_space::per_step(drift)},
                 {.covariance = 100 * one}, kSteps);
  const Tensor noise = (walk.sample({4}, make_generator(0)).diff(1, 1) - drift.slice(0, 0, -1)) / 1e-2;
  EXPECT_LT(noise.abs().max().item<double>(), 5.5);
  EXPECT_NEAR(noise.std().item<double>(), 1, 0.02);
}

TEST(StateSpaceGradient, FlowsThroughSamplesAndMoments) {
  seed(6);
  const Ssm model = random_model(2, 2);
  expect_gradients_match(
      [&](const Tensors& x) {
        Tensors proper = x;
        proper.back() = model.initial().diffuse;
        const Ssm other = with_parameters(model, proper);
        return other.sample({2}, make_generator(0)).sin().sum() + other.mean().sum() + other.variance().log().sum();
      },
      model.parameters());
}

}  // namespace
}  // namespace credence::test
