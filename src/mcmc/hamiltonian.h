#pragma once

#include <credence/mcmc/kernel.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "mcmc/bends.h"
#include "mcmc/ellipsoid.h"

namespace credence::mcmc {

/// A point of phase space.
class Particle {
 public:
  explicit Particle(int64_t dimension) : size_(padded_size(dimension)), numbers_(5 * size_) {}

  [[nodiscard]] simd::Phase phase() {
    double* const first = numbers_.data();
    return {.position = first, .gradient = first + size_, .momentum = first + 2 * size_, .force = first + 3 * size_};
  }

  /// The same in straight coordinates, whose gradient is needed only until it becomes the force.
  [[nodiscard]] simd::Phase straight_phase() {
    simd::Phase straight = phase();
    straight.position += 4 * size_;
    straight.gradient = straight.force;
    return straight;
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
    // On a standard normal, plain steps keep p^2 + (1 - step^2 / 4) x^2, and not the energy. Trading drift for kick
    // makes them exact rotations. For any posterior they stay reversible, keep volume, and are as stable.
    const double share = is_standardised ? std::sqrt(1 - std::min(step * step, 2.0) / 4) : 1;
    const double kick = step / (2 * share);
    const simd::Phase phase = particle.phase();
    const simd::Phase moved = bends ? particle.straight_phase() : phase;
    simd::begin_leapfrog(metric.scaling(), moved, kick, step * share);
    if (bends) simd::bend(bends->bending(), moved.position, phase.position);
    const auto size = static_cast<size_t>(dimension_);
    particle.log_density = evaluator_.evaluate({phase.position, size}, {phase.gradient, size});
    if (!std::isfinite(particle.log_density)) return std::numeric_limits<double>::infinity();
    return last_kick(particle, kick);
  }

  /// If there are any, the dynamics and the metric are those of the straight coordinates.
  std::optional<Bends> bends;
  /// Whether the metric is known to make the posterior about a standard normal.
  bool is_standardised = false;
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
  /// Gives the energy.
  double last_kick(Particle& particle, double kick) const {
    const simd::Phase phase = particle.phase();
    if (!bends) return simd::end_leapfrog(metric.scaling(), phase, kick) - particle.log_density;
    const simd::Phase straight = particle.straight_phase();
    const double log_slopes =
        simd::straighten_gradient(bends->bending(), straight.position, phase.gradient, straight.gradient);
    return simd::end_leapfrog(metric.scaling(), straight, kick) - particle.log_density - log_slopes;
  }

  Evaluator& evaluator_;
  int64_t dimension_;
};

}  // namespace credence::mcmc
