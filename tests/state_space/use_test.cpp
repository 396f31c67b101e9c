// Batches, threads, replay, tracing, saving and devices.
#include <ATen/Parallel.h>
#include <credence/core/tasks.h>
#include <credence/layers/kl_divergence.h>
#include <credence/save/save.h>

#include <filesystem>

#include "devices/mock_device.h"
#include "export/tracing.h"
#include "state_space/models.h"
#include "support/replay.h"

namespace credence::test {
namespace {

Ssm seasonal_model(const Tensor& variances, const Tensor& offset, int64_t steps) {
  state_space::System system = structural(3, variances);
  system.observation_offset = offset;
  return {system, {.diffuse = all_diffuse(4)}, steps};
}

TEST(StateSpaceBatch, EqualsItsMembersOneByOne) {
  seed(0);
  const Tensors inputs =
      leaves({at::rand({2, 4}, at::kDouble), normals({3, 1, 1}), normals({12, 3, 1, 1}).movedim(0, 2)});
  const Tensor weights = normals({3, 2});
  for (const bool with_gap : {false, true}) {
    if (with_gap) inputs[2].detach()[1][0][4].fill_(NAN);
    const Ssm model = seasonal_model(inputs[0], inputs[1], 12);
    const Tensor& y = inputs[2];
    ASSERT_EQ(model.batch_shape(), Shape({3, 2}));
    const auto objective = [](const Ssm& of, const Tensor& series) {
      return of.log_prob(series) + of.forecast(series, 2).stddev().sum({-1, -2}) +
             of.forecast(series, 2).mean().sum({-1, -2});
    };
    Tensors terms;
    for (int64_t i = 0; i < 3; ++i) {
      for (int64_t j = 0; j < 2; ++j) {
        const Ssm one = Distribution(model).map_batch([&](const Tensor& t) { return t[i][j]; }).as<Ssm>();
        terms.push_back(objective(one, y[i][0]));
        EXPECT_TRUE(close(model.smooth(y).mean[i][j], one.smooth(y[i][0]).mean));
        EXPECT_TRUE(close(model.smooth(y).covariance[i][j], one.smooth(y[i][0]).covariance));
        EXPECT_TRUE(close(model.filter(y).states.covariance[i][j], one.filter(y[i][0]).states.covariance));
      }
    }
    EXPECT_TRUE(close(objective(model, y).flatten(), at::stack(terms)));
    const Tensors found = gradients((objective(model, y) * weights).sum(), inputs);
    const Tensors expected = gradients(at::stack(terms).dot(weights.flatten()), inputs);
    for (size_t i = 0; i < inputs.size(); ++i) EXPECT_TRUE(close(found[i], expected[i], 1e-9)) << i;
    EXPECT_EQ(model.posterior_sample(y, {5}).sizes(), at::IntArrayRef({5, 3, 2, 12, 4}));
    EXPECT_EQ(model.forecast(y, 7).sample({5}).sizes(), at::IntArrayRef({5, 3, 2, 7, 1}));
  }
}

TEST(StateSpaceBatch, ManySeriesShareCovariancesAndDoNotDependOnThreads) {
  seed(1);
  const Tensor variances = vec({0.3, 0.01, 0.1, 0.5}).requires_grad_();
  const Tensor y = normals({300, 40, 1});
  const auto slope = [&](const Tensor& of, int threads) {
    const int before = at::get_num_threads();
    at::set_num_threads(threads);
    Tensor found = gradients(seasonal_model(of, {}, 40).log_prob(y).sum(), {variances}).front();
    at::set_num_threads(before);
    return found;
  };
  EXPECT_TRUE(close(slope(variances, 2), slope(variances, 1), 0));
  EXPECT_TRUE(close(slope(variances, 2), slope(variances.expand({300, 4}), 2)));
  const Ssm model = seasonal_model(variances, {}, 40);
  EXPECT_EQ(model.smooth(y).covariance.stride(0), 0);
  EXPECT_TRUE(close(model.smooth(y).mean[299], model.smooth(y[299]).mean));

  Tensors found(8);
  run_tasks(8, 4, [&](int64_t task, const std::stop_token&) { found[task] = model.log_prob(y[task]); });
  EXPECT_TRUE(close(at::stack(found), model.log_prob(y).slice(0, 0, 8)));
}

TEST(StateSpaceReplay, FollowsParametersDataAndGaps) {
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    seed(2);
    const Tensor variances = (at::rand({4}, dtype) + 0.1).requires_grad_();
    const Tensor y = at::randn({3, 20, 1}, dtype);
    expect_replays(
        [&] {
          const Ssm model = seasonal_model(variances, {}, 20);
          const Tensor one = model.log_prob(y[0]);
          const Tensor all = model.pointwise_log_prob(y).slice(1, 4).sum();
          return Tensors{one, all, gradients(one + all, {variances}).front(), model.posterior_sample(y[1])};
        },
        [&, step = 6]() mutable {
          variances.detach().mul_(1.3);
          y.add_(at::randn_like(y))[0][step++].fill_(NAN);
        },
        tolerance_for(dtype) * 10);
  }
}

TEST(StateSpaceTrace, AForecastUsesOnlyAten) {
  seed(3);
  const Ssm model({normals({3, 3}) / 2, random_covariance({3}), normals({2, 3}), random_covariance({2})},
                  {.diffuse = all_diffuse(3)}, 9);
  const state_space::State state = model.state_after(normals({9, 2}));
  const script::Body body = [&](const TensorGroup& inputs) {
    state_space::System system = model.system();
    system.observation_offset = per_step(inputs[0]);
    const Ssm forecast(system, state, 5, Validate::kNo);
    return TensorGroup({forecast.mean(), forecast.variance(), forecast.log_prob(inputs[1])});
  };
  const script::Graph graph = script::trace(body, TensorGroup({normals({4, 5, 2}), normals({4, 5, 2})}), {});
  script::refuse_own_operations(graph, "forecast");
  const TensorGroup inputs({normals({7, 5, 2}), normals({7, 5, 2})});
  inputs[1][3][2][0].fill_(NAN);
  const TensorGroup traced = script::run_without_noise(graph, {inputs[0], inputs[1]});
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(close(traced[i], body(inputs)[i])) << i;
}

TEST(StateSpaceSave, ComesBackTheSame) {
  seed(4);
  state_space::System system = structural(3, vec({0.3, 0, 0.1, 0.5}));
  system.observation_offset = per_step(normals({2, 8, 1}));
  const Ssm model(system, {normals({4}), random_covariance({4}), vec({1, 1, 0, 0}) > 0}, 8);
  const auto path = std::filesystem::path(testing::TempDir()) / "credence_state_space.safetensors";
  save(layers::KLDivergence(model), path);
  const Distribution again = *load.as<layers::KLDivergenceImpl>(path)->options.prior();
  std::filesystem::remove(path);
  const Tensor y = normals({8, 1});
  EXPECT_TRUE(close(again.log_prob(y), model.log_prob(y), 0));
}

TEST(StateSpaceDevice, AnswersWhereItsParametersAre) {
  seed(5);
  const Tensor variances = vec({0.3, 0.01, 0.1, 0.5}).requires_grad_();
  const Ssm here = seasonal_model(variances, {}, 10);
  const at::Device device = at::hasCUDA() ? at::Device(at::kCUDA, 0) : mock::kDevice;
  const Ssm there = Distribution(here).to(at::device(device)).as<Ssm>();
  const Tensor y = normals({10, 1});
  const Tensor log_prob = there.log_prob(y.to(device));
  EXPECT_EQ(log_prob.device(), device);
  EXPECT_TRUE(close(gradients(log_prob, {variances}).front(), gradients(here.log_prob(y), {variances}).front()));
  EXPECT_EQ(there.posterior_sample(y).device(), device);
  EXPECT_TRUE(close(there.smooth(y).covariance, here.smooth(y).covariance));
  EXPECT_TRUE(close(there.forecast(y, 3).variance(), here.forecast(y, 3).variance()));
}

}  // namespace
}  // namespace credence::test
