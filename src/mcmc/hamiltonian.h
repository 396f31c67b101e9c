#pragma once

#include <credence/mcmc/kernel.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "mcmc/ellipsoid.h"

namespace credence::mcmc {

/// A point of phase space.
class Particle {
 public:
  explicit Particle(int64_t dimension) : size_(padded_size(dimension)), numbers_(4 * size_) {}

  [[nodiscard]] simd::Phase phase() {
    double* const first = numbers_.data();
    return {.position = first, .gradient = first + size_, .momentum = first + 2 * size_, .force = first + 3 * size_};
  }

  void copy_to(State& state) {
    std::copy_n(phase().position, state.position.size(), state.position.data());
    std::copy_n(phase().gradient, state.gradient.size(), state.gradient.data());
    state.log_density = log_density;
  }

  double log_density = 0;

 private:
  int64_t size_;
  Padded numbers_;
};

/// How a trajectory went.
struct Transition {
  double acceptance = 0;
  double energy = 0;  // at the chosen point
  int64_t steps = 0;
  bool diverged = false;
};

/// What HMC and NUTS share: the dynamics under one metric and step size. It tunes neither.
class HamiltonianKernel : public Kernel {
 public:
  explicit HamiltonianKernel(Evaluator& evaluator)
      : metric(evaluator.dimension()), evaluator_(evaluator), dimension_(evaluator.dimension()) {}

  [[nodiscard]] Evaluator& evaluator() const { return evaluator_; }
  [[nodiscard]] int64_t dimension() const { return dimension_; }
  [[nodiscard]] const Transition& transition() const { return transition_; }

  /// Puts the particle at `state` with a fresh momentum, and gives its energy.
  double launch(Particle& particle, const State& state, ScalarRandom& random) const;

  /// One leapfrog step, which gives the new energy: infinite where there is no density.
  double leapfrog(Particle& particle, double step) const {
    const simd::Phase phase = particle.phase();
    simd::begin_leapfrog(metric.scaling(), phase, step);
    const auto size = static_cast<size_t>(dimension_);
    particle.log_density = evaluator_.evaluate({phase.position, size}, {phase.gradient, size});
    if (!std::isfinite(particle.log_density)) return std::numeric_limits<double>::infinity();
    return simd::end_leapfrog(metric.scaling(), phase, step) - particle.log_density;
  }

  PackedEllipsoid metric;
  double step_size = 1;
  /// Cuts trajectories short early in the warm-up, when long ones only show how poor the metric still is.
  int64_t most_steps = std::numeric_limits<int64_t>::max();

 protected:
  /// A larger gain in energy is a divergence.
  static constexpr double kMostEnergyError = 1000;

  /// The statistics of the last transition.
  [[nodiscard]] Info describe() const;

  Transition transition_;

 private:
  Evaluator& evaluator_;
  int64_t dimension_;
};

}  // namespace credence::mcmc
