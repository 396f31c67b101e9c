#pragma once

#include "mcmc/hamiltonian.h"
#include "smc/population.h"

namespace credence::particles {

/// Hamiltonian Monte Carlo with a given metric, step size and number of steps. Tempering tunes those on the population.
class Glider final : public mcmc::HamiltonianKernel {
 public:
  explicit Glider(Evaluator& evaluator) : HamiltonianKernel(evaluator), particle_(dimension()) {}

  /// If it moves, the evaluator was last at the new point.
  mcmc::Info step(mcmc::State& state, ScalarRandom& random) override;

 private:
  mcmc::Particle particle_;
};

/// The metric whose covariance has this factor.
mcmc::Ellipsoid ellipsoid_of(const Tensor& scale_tril);

/// What tempering does to the particles of one run, which are rows [first, first + count), one at a time.
class RunMover {
 public:
  RunMover(const Posterior& posterior, Replay replay, uint64_t seed);

  /// Fills in the log prior and the log likelihood of each point.
  void score(const Particles& particles, int64_t first, int64_t count);

  struct Trajectory {
    double beta;
    mcmc::Ellipsoid metric;
    double step;
    int64_t leapfrogs;
  };
  /// One Hamiltonian Monte Carlo transition for each. Gives the sum of the probabilities of acceptance.
  double glide(const Particles& particles, int64_t first, int64_t count, const Trajectory& trajectory);

  /// False if a replay has differed from the model's own code, at this point [D] or before.
  [[nodiscard]] bool verify(const Tensor& point);

 private:
  Evaluator values_;
  Evaluator gradients_;
  Glider glider_;
  ScalarRandom random_;
};

}  // namespace credence::particles
