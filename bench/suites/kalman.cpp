// The Kalman scan: the log-likelihood with its gradient, and the smoothed means and covariances, in float64.
//
// Each problem's noise covariances are sums of fixed matrices weighted by exp(theta). The initial variance is 1e6,
// since not every peer has a diffuse start; for Credence the two cost the same.
#include <credence/core/random.h>
#include <credence/state_space/linear_gaussian_state_space.h>
#include <credence/training/compile.h>
#include <torch/autograd.h>

#include "suite.h"

namespace {

using namespace credence;

struct Problem {
  Tensor transition;
  Tensor observation;
  Tensor state_noises;        ///< [K, m, m]
  Tensor observation_noises;  ///< [K, p, p]
  Tensor theta;               ///< [K], or [series, K]
  bool is_dense = false;      ///< whether exp(theta[-1]) also scales the transition and the observation

  [[nodiscard]] dist::LinearGaussianStateSpace model(const Tensor& at, int64_t steps,
                                                     double initial_variance = 1e6) const {
    const Tensor weights = at.exp();
    const auto sum_of = [&](const Tensor& parts) { return at::tensordot(weights, parts, {-1}, {0}); };
    const auto scaled = [&](const Tensor& matrix) { return is_dense ? matrix * weights[-1] : matrix; };
    return {{scaled(transition), sum_of(state_noises), scaled(observation), sum_of(observation_noises)},
            {.covariance = initial_variance * at::eye(transition.size(0), at::kDouble)},
            steps,
            Validate::kNo};
  }
};

/// A local linear trend plus 12 seasons.
Problem seasonal() {
  const Tensor eye = at::eye(13, at::kDouble);
  const Tensor transition = at::ones({12}, at::kDouble).diag(-1);
  transition.slice(0, 0, 3).zero_();
  transition[0].copy_(eye[0] + eye[1]);
  transition[1].copy_(eye[1]);
  transition[2].slice(0, 2).fill_(-1);
  return {transition, (eye[0] + eye[2]).unsqueeze(0),
          at::constant_pad_nd(eye.slice(0, 0, 3), {0, 0, 0, 1}).diag_embed(),
          at::tensor({0.0, 0.0, 0.0, 1.0}).view({4, 1, 1}), at::tensor({7e-3, 1e-5, 6.4e-4, 1.3e-3}).log()};
}

Problem local_level() {
  const Tensor eye = at::eye(2, at::kDouble);
  const Tensor one = at::ones({1, 1}, at::kDouble);
  return {one, one, eye[0].view({2, 1, 1}), eye[1].view({2, 1, 1}), at::tensor({0.1, 1.0}).log()};
}

Problem dense(int64_t m, int64_t p) {
  const auto covariance = [](int64_t size, int64_t slot) {
    const Tensor root = at::randn({size, 2 * size}, at::kDouble);
    return at::eye(3, at::kDouble)[slot].view({3, 1, 1}) * root.mm(root.mT()) / (2 * size);
  };
  return {0.9 * std::get<0>(at::linalg_qr(at::randn({m, m}, at::kDouble))),
          at::randn({p, m}, at::kDouble),
          covariance(m, 0),
          covariance(p, 1),
          at::zeros({3}, at::kDouble),
          true};
}

Problem with_own_parameters(Problem problem, int64_t series) {
  problem.theta = problem.theta + 0.3 * at::randn({series, problem.theta.size(0)}, at::kDouble);
  return problem;
}

void run(const bench::Suite& suite, const std::string& name, const Problem& problem, int64_t series, int64_t steps) {
  if (!suite.wants("gradient_" + name) && !suite.wants("smooth_" + name)) return;
  const Tensor y = problem.model(problem.theta, steps, 1).sample(problem.theta.dim() == 1 ? Shape{series} : Shape{});
  for (const auto& [key, tensor] : {std::pair("transition", problem.transition),
                                    {"observation", problem.observation},
                                    {"state_noises", problem.state_noises},
                                    {"observation_noises", problem.observation_noises},
                                    {"theta", problem.theta},
                                    {"y", y}}) {
    suite.share(fmt::format("{}.{}", name, key), tensor);
  }
  if (suite.wants("gradient_" + name)) {
    auto value_and_slope = compile([&](const Tensor& theta) {
      const Tensor value = problem.model(theta, steps).log_prob(y).sum();
      return std::pair(value, torch::autograd::grad({value}, {theta})[0]);
    });
    const Tensor theta = problem.theta.clone().requires_grad_();
    const auto [value, slope] = value_and_slope(theta);
    bench::Suite::report({"gradient_" + name, 1e-6 * bench::least_microseconds([&] { value_and_slope(theta); }),
                          (value + slope.select(-1, 0).sum()).item<double>() / static_cast<double>(y.numel()), 1e-3});
  }
  if (suite.wants("smooth_" + name)) {
    const auto model = problem.model(problem.theta, steps);
    const auto check = [](const state_space::Moments& found) {
      return found.mean[-1][20][0] + found.covariance[-1][-20][0][0];
    };
    bench::Suite::report({"smooth_" + name, 1e-6 * bench::least_microseconds([&] { (void)model.smooth(y); }),
                          check(model.smooth(y)).item<double>(), 1e-5});
  }
}

}  // namespace

int main(int argc, char** argv) {
  const bench::Suite suite(argc, argv);
  seed(0);
  run(suite, "seasonal_144", seasonal(), 1, 144);
  run(suite, "seasonal_100000", seasonal(), 1, 100'000);
  run(suite, "seasonal_1000_series", seasonal(), 1000, 144);
  run(suite, "seasonal_1000_models", with_own_parameters(seasonal(), 1000), 1000, 144);
  run(suite, "level_100000", local_level(), 1, 100'000);
  run(suite, "level_1000_models", with_own_parameters(local_level(), 1000), 1000, 144);
  run(suite, "dense_37x5_333", dense(37, 5), 1, 333);
  run(suite, "seasonal_10007", seasonal(), 1, 10'007);
}
