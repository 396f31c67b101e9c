#include "state_space/formulas.h"

#include <ATen/ATen.h>
#include <credence/distributions/guards.h>
#include <credence/math/functions.h>
#include <credence/math/linear_algebra.h>

namespace credence::state_space {
namespace {

/// How a matrix acts on values with `rank` dimensions.
struct Action {
  int64_t rank;
  Tensor (*apply)(const Tensor& matrix, const Tensor& value);
};

constexpr Action kOnVectors{1, math::matvec};
constexpr Action kOnColumns{2, [](const Tensor& matrix, const Tensor& value) { return matrix.matmul(value); }};
constexpr Action kOnCovariances{
    2, [](const Tensor& matrix, const Tensor& value) { return matrix.matmul(value).matmul(matrix.mT()); }};

/// x[t + 1] = transition[t] x[t] + shift[t], from x[0] = first. Pairs of steps are merged and solved in the same way,
/// so the work is linear in the steps and the number of operations logarithmic. A dimension of steps may have size 1.
Tensor recurrence(const Action& action, const Tensor& transition, const Tensor& shift, const Tensor& first,
                  int64_t steps) {
  if (steps == 1) return first;
  const int64_t dim = -action.rank - 1;
  const auto alternate = [](const Tensor& x, int64_t along, int64_t start, int64_t count) {
    return x.sizes()[x.dim() + along] == 1 ? x : x.slice(along, start, start + (2 * count), 2);
  };
  const int64_t odd_count = steps / 2;
  const int64_t even_count = steps - odd_count;
  Tensor even = first;
  if (const int64_t pairs = even_count - 1; pairs > 0) {
    const Tensor second = alternate(transition, -3, 1, pairs);
    even = recurrence(action, second.matmul(alternate(transition, -3, 0, pairs)),
                      action.apply(second, alternate(shift, dim, 0, pairs)) + alternate(shift, dim, 1, pairs), first,
                      even_count);
  }
  const Tensor odd = action.apply(alternate(transition, -3, 0, odd_count), even.slice(dim, 0, odd_count)) +
                     alternate(shift, dim, 0, odd_count);
  even = at::broadcast_tensors({even, odd.slice(dim, 0, 1)}).front();
  const Tensor paired = at::stack({even.slice(dim, 0, odd_count), odd}, dim).flatten(dim - 1, dim);
  return even_count == odd_count ? paired : at::cat({paired, even.slice(dim, odd_count)}, dim);
}

Tensor at_step(const Coefficient& coefficient, int64_t rank, int64_t t) {
  return coefficient.varies ? coefficient.values.select(-rank - 1, t) : coefficient.values;
}

}  // namespace

Tensor with_steps(const Coefficient& coefficient, int64_t rank) {
  return coefficient.varies ? coefficient.values : coefficient.values.unsqueeze(-rank - 1);
}

Tensor covariance_root(const Tensor& covariance) {
  const Tensor variances = covariance.diagonal(0, -2, -1);
  const Tensor is_zero = variances <= 0;
  const Tensor scales = at::where(is_zero, 1, variances).sqrt();
  if (covariance.sizes().back() == 1) return at::where(is_zero, 0, scales).unsqueeze(-1);
  const Tensor correlation =
      covariance / (scales.unsqueeze(-1) * scales.unsqueeze(-2)) + is_zero.type_as(covariance).diag_embed();
  const Tensor jitter = at::scalar_tensor(4 * math::epsilon_of(covariance), covariance.options());
  return at::where(is_zero, 0, scales).unsqueeze(-1) *
         math::jittered_cholesky(0.5 * (correlation + correlation.mT()), jitter);
}

Tensor state_path(const System& system, const Tensor& initial_mean, int64_t steps) {
  return recurrence(kOnVectors, with_steps(system.transition, 2), with_steps(system.transition_offset, 1),
                    initial_mean.unsqueeze(-2), steps);
}

Tensor observations_of(const System& system, const Tensor& states) {
  return math::matvec(with_steps(system.observation, 2), states) + with_steps(system.observation_offset, 1);
}

Tensor observation_variances(const System& system, const Tensor& initial_covariance, int64_t steps) {
  const Tensor states =
      recurrence(kOnCovariances, with_steps(system.transition, 2), with_steps(system.transition_covariance, 2),
                 initial_covariance.unsqueeze(-3), steps);
  const Tensor observation = with_steps(system.observation, 2);
  return (observation.matmul(states) * observation).sum(-1).clamp_min(0) +
         with_steps(system.observation_covariance, 2).diagonal(0, -2, -1);
}

Tensor unknown_observations(const System& system, const Tensor& diffuse, int64_t steps) {
  if (replay::surely(diffuse == 0)) return {};
  const Tensor first = diffuse.detach().unsqueeze(-3);
  const Tensor states =
      recurrence(kOnColumns, with_steps(system.transition, 2).detach(), at::zeros_like(first), first, steps);
  const Tensor observation = with_steps(system.observation, 2).detach();
  const Tensor sizes = states.abs().amax(-1);
  const Tensor terms = math::matvec(observation.abs(), sizes.sign()) * sizes.amax(-1, true);
  return observation.matmul(states).abs().amax(-1) > std::max(1e-11, 100 * math::epsilon_of(diffuse)) * terms;
}

Tensor unrolled_log_likelihood(const System& system, const State& initial, const Tensor& y) {
  const int64_t count = y.sizes().back();
  Tensor mean = initial.mean;
  Tensor covariance = initial.covariance;
  std::vector<Tensor> terms;
  for (int64_t t = 0; t < y.sizes()[y.dim() - 2]; ++t) {
    // A missing value becomes an independent standard normal one that equals its mean.
    const Tensor is_missing = y.select(-2, t).isnan();
    const Tensor seen = is_missing.logical_not().type_as(y);
    const Tensor observation = at_step(system.observation, 2, t) * seen.unsqueeze(-1);
    const Tensor errors = at::where(is_missing, 0, y.select(-2, t) - at_step(system.observation_offset, 1, t)) -
                          math::matvec(observation, mean);
    const Tensor cross = observation.matmul(covariance);
    const Tensor noise = at_step(system.observation_covariance, 2, t) * seen.unsqueeze(-1) * seen.unsqueeze(-2);
    const Tensor joint = cross.matmul(observation.mT()) + noise + (1 - seen).diag_embed();
    const Tensor root = count == 1 ? joint.sqrt() : at::linalg_cholesky(joint);
    const auto whiten = [&](const Tensor& x) {
      return count == 1 ? x / root : at::linalg_solve_triangular(root, x, false);
    };
    const Tensor white = whiten(errors.unsqueeze(-1)).squeeze(-1);
    const Tensor gain = whiten(cross).mT();
    terms.push_back(-0.5 * (white.square() + math::kLogTwoPi * seen).sum(-1) - math::triangular_log_det(root));
    const Tensor transition = at_step(system.transition, 2, t);
    mean = math::matvec(transition, mean + math::matvec(gain, white)) + at_step(system.transition_offset, 1, t);
    covariance = kOnCovariances.apply(transition, covariance - gain.matmul(gain.mT())) +
                 at_step(system.transition_covariance, 2, t);
    covariance = 0.5 * (covariance + covariance.mT());
  }
  return at::stack(at::broadcast_tensors(terms), -1);
}

}  // namespace credence::state_space
