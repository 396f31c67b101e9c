#include "smc/run_mover.h"

#include <ATen/ATen.h>

namespace credence::particles {
namespace {

std::span<double> row_of(const Tensor& points, int64_t row) {
  return {points.data_ptr<double>() + (row * points.size(1)), static_cast<size_t>(points.size(1))};
}

}  // namespace

mcmc::Info Glider::step(mcmc::State& state, ScalarRandom& random) {
  // Steps of mixed sizes suit a curvature that varies, and no trajectory is periodic.
  const double size = step_size * (0.5 + random.uniform());
  const double start = launch(particle_, state, random);
  double error = 0;
  for (int64_t step = 0; step < most_steps && error < kMostEnergyError; ++step)
    error = leapfrog(particle_, size) - start;
  transition_ = {.acceptance = error < kMostEnergyError ? std::exp(-std::max(error, 0.0)) : 0};
  if (random.uniform() < transition_.acceptance) particle_.copy_to(state);
  return {};
}

mcmc::Ellipsoid ellipsoid_of(const Tensor& scale_tril) {
  const Tensor scales = scale_tril.square().sum(1).sqrt();
  const auto [directions, stretches, unused] = at::linalg_svd(scale_tril / scales.unsqueeze(1));
  const auto* first = scales.const_data_ptr<double>();
  return {{first, first + scales.numel()}, directions.t(), stretches};
}

RunMover::RunMover(const Posterior& posterior, Replay replay, uint64_t seed)
    : values_(posterior, {.gradient = false, .tempering = true}, replay),
      gradients_(posterior, {.gradient = true, .tempering = true}, replay),
      glider_(gradients_),
      random_(seed) {}

void RunMover::score(const Particles& particles, int64_t first, int64_t count) {
  auto* log_priors = particles.log_prior.data_ptr<double>();
  auto* scores = particles.score.data_ptr<double>();
  for (int64_t row = first; row < first + count; ++row) {
    const bool is_possible = values_.evaluate(row_of(particles.points, row)) > -HUGE_VAL;
    log_priors[row] = values_.log_prior();
    scores[row] = is_possible ? values_.log_likelihood() : -HUGE_VAL;
  }
}

double RunMover::glide(const Particles& particles, int64_t first, int64_t count, const Trajectory& trajectory) {
  gradients_.set_inverse_temperature(trajectory.beta);
  glider_.metric.set(trajectory.metric);
  glider_.step_size = trajectory.step;
  glider_.most_steps = trajectory.leapfrogs;
  mcmc::State state{std::vector<double>(glider_.dimension()), std::vector<double>(glider_.dimension())};
  double accepted = 0;
  for (int64_t row = first; row < first + count; ++row) {
    const std::span<double> point = row_of(particles.points, row);
    std::ranges::copy(point, state.position.begin());
    state.evaluate(gradients_);
    if (!(state.log_density > -HUGE_VAL)) continue;  // its gradient is not finite
    glider_.step(state, random_);
    accepted += glider_.transition().acceptance;
    if (std::ranges::equal(state.position, point)) continue;
    std::ranges::copy(state.position, point.begin());
    particles.log_prior.data_ptr<double>()[row] = gradients_.log_prior();
    particles.score.data_ptr<double>()[row] = gradients_.log_likelihood();
  }
  return accepted;
}

bool RunMover::verify(const Tensor& point) {
  const std::span<const double> z(point.const_data_ptr<double>(), point.numel());
  return values_.verify(z) && gradients_.verify(z);
}

}  // namespace credence::particles
