#include "mcmc/hamiltonian.h"

#include <credence/core/error.h>

#include "simd/kernels.h"

namespace credence::mcmc {

double HamiltonianKernel::launch(Particle& particle, const State& state, ScalarRandom& random) const {
  if (std::ssize(state.gradient) != dimension_)
    refuse("HMC: the state has no gradient, but needs one; set the sampler's `wanted.gradient`");
  const simd::Phase phase = particle.phase();
  std::copy_n(state.position.data(), dimension_, phase.position);
  std::copy_n(state.gradient.data(), dimension_, phase.gradient);
  particle.log_density = state.log_density;
  // An overflow in the last trajectory may have left NaN in the padding.
  for (double* array : {phase.position, phase.momentum})
    std::fill(array + dimension_, array + metric.scaling().size, 0);
  simd::fill_normal(simd::Type::kDouble, phase.momentum, dimension_, random.bits());
  if (bends) simd::straighten(bends->bending(), phase.position, particle.straight_phase().position);
  return last_kick(particle, 0);
}

Info HamiltonianKernel::describe() const {
  return {{"acceptance_rate", transition_.acceptance},
          {"step_size", step_size},
          {"energy", transition_.energy},
          {"n_steps", static_cast<double>(transition_.steps), Statistic::Kind::kCount},
          {"diverging", static_cast<double>(transition_.diverged), Statistic::Kind::kFlag}};
}

}  // namespace credence::mcmc
