#include "smc/glide.h"

#include <ATen/ATen.h>
#include <credence/core/random.h>

#include "joint/many_points.h"
#include "math/affine_rows.h"

namespace credence::particles {

double glide(const Particles& particles, Evaluator& evaluator, const Trajectory& trajectory,
             const Generator& generator) {
  constexpr double kDivergence = 1000;  // a gain in energy
  Particles moved{particles.points.clone(), at::empty_like(particles.score), at::empty_like(particles.score)};
  const Tensor log_density = at::empty_like(particles.score);
  const Tensor gradient = at::empty_like(moved.points);
  const Tensor product = at::empty_like(moved.points);
  // Steps of mixed sizes suit a curvature that varies, and no trajectory is periodic.
  const Tensor sizes = uniform_noise(log_density, generator).add_(0.5).mul_(trajectory.step).unsqueeze(1);
  const Tensor momentum = normal_noise(moved.points, generator);
  const auto evaluate = [&] {
    evaluator.evaluate_many(numbers_in(moved.points), {numbers_in(log_density), numbers_in(gradient),
                                                       numbers_in(moved.log_prior), numbers_in(moved.score)});
  };
  const auto kick = [&](double share) {
    math::affine_rows(product, gradient, trajectory.scale_tril.t());
    momentum.addcmul_(sizes, product, share);
  };
  const auto energy = [&] { return (momentum * momentum).sum(1).mul_(0.5).sub_(log_density); };

  evaluate();
  const Tensor start = energy();
  const Tensor is_lost = log_density == -HUGE_VAL;
  for (int64_t step = 0; step < trajectory.leapfrogs; ++step) {
    kick(step == 0 ? 0.5 : 1);
    math::affine_rows(product, momentum, trajectory.scale_tril);
    moved.points.addcmul_(sizes, product);
    // A lost particle waits at its start, since the model is slow to refuse a point.
    if (is_lost.any().item<bool>()) moved.points = at::where(is_lost.unsqueeze(1), particles.points, moved.points);
    evaluate();
    is_lost.logical_or_(log_density + start < -kDivergence);
  }
  kick(0.5);
  const Tensor gain = (start - energy()).masked_fill_(is_lost, -HUGE_VAL).nan_to_num_(-HUGE_VAL, 0, -HUGE_VAL);
  accept(particles, at::arange(particles.size()), moved, gain, generator);
  return gain.clamp_(-50, 0).exp_().mean().item<double>();
}

}  // namespace credence::particles
