#include <credence/core/error.h>
#include <credence/mcmc/hmc.h>

#include "mcmc/hamiltonian_tuning.h"

namespace credence {
namespace mcmc {
namespace {

class HmcKernel final : public HamiltonianKernel {
 public:
  HmcKernel(Evaluator& evaluator, std::optional<int64_t> steps, double jitter)
      : HamiltonianKernel(evaluator), steps_(steps), jitter_(jitter), particle_(dimension()) {}

  Info step(State& state, ScalarRandom& random) override {
    const double size = step_size * (1 + jitter_ * (2 * random.uniform() - 1));
    // A quarter turn of a standard normal, which gives an independent draw, takes pi / 2.
    const auto covering = static_cast<int64_t>(std::clamp(std::round((1 + 2 * random.uniform()) / size), 1.0, 1024.0));
    const int64_t steps = std::min(steps_.value_or(covering), most_steps);

    const double start_energy = launch(particle_, state, random);
    transition_ = {.energy = start_energy};
    double energy = start_energy;
    while (transition_.steps < steps && !transition_.diverged) {
      energy = leapfrog(particle_, size);
      ++transition_.steps;
      transition_.diverged = !(energy - start_energy < kMostEnergyError);
    }
    if (!transition_.diverged) transition_.acceptance = std::exp(std::min(start_energy - energy, 0.0));
    if (random.uniform() < transition_.acceptance) {
      particle_.copy_to(state);
      transition_.energy = energy;
    }
    return describe();
  }

 private:
  std::optional<int64_t> steps_;
  double jitter_;
  Particle particle_;
};

}  // namespace

Sampler hmc_sampler(const HmcOptions& options) {
  const Tuning tuning{options.metric(), options.target_acceptance(), options.step_size()};
  tuning.check("hmc");
  const std::optional<int64_t> steps = options.leapfrog_steps();
  const double jitter = options.jitter();
  require(steps.value_or(1) >= 1, "hmc: leapfrog_steps is {}, but must be at least 1", steps.value_or(1));
  require(jitter >= 0 && jitter < 1, "hmc: jitter is {}, but must be in [0, 1)", jitter);
  return {.make = [=](const Context& context) {
    return tuned(std::make_unique<HmcKernel>(context.evaluator, steps, jitter), tuning, context.warmup);
  }};
}

}  // namespace mcmc

Draws hmc(const Posterior& posterior, const HmcOptions& options) {
  return run_chains(posterior, mcmc::hmc_sampler(options), options);
}

}  // namespace credence
