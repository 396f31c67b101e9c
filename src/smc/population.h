#pragma once

#include <credence/smc/result.h>

#include "smc/proposal.h"

// The resample-move sampler that both tempering and ABC run on. Every tensor is contiguous float64, on the CPU.
namespace credence::particles {

/// The particles of all runs, one run after another.
struct Particles {
  Tensor points;     ///< [n, D], unconstrained
  Tensor log_prior;  ///< [n]
  Tensor score;      ///< [n]: the log likelihood, or the distance from the data

  [[nodiscard]] int64_t size() const { return points.size(0); }
  [[nodiscard]] Particles select(const Tensor& rows) const;
  void assign(const Tensor& rows, const Particles& other) const;
};

/// A sequence of targets that starts at the prior.
class Path {
 public:
  struct Step {
    double level;
    Tensor log_weights;  ///< [runs, particles]: the new target over the last
  };
  struct Work {
    int64_t moves = 0;
    double acceptance = 0;
    int64_t evaluations = 0;
  };

  Path() = default;
  Path(const Path&) = delete;
  Path& operator=(const Path&) = delete;
  virtual ~Path() = default;

  /// Goes on to the next target, under which some particle of every run has weight. Nothing, if the path has ended.
  virtual std::optional<Step> advance(const Particles& particles) = 0;
  /// Moves equally many particles of each run in place, by a kernel that keeps the present target.
  virtual Work move(const Particles& particles, const Proposal& proposal) = 0;
  [[nodiscard]] virtual Breadth breadth() const = 0;
};

struct Plan {
  std::string_view owner;
  int64_t runs;
  int64_t particles;  ///< in each run
  double survival;
  int64_t max_stages;
  Generator generator;

  void check() const;
};

/// Makes the draws from the last particles, whose tensors start with [runs, particles].
using Describe = std::function<Draws(const Particles&)>;

/// Takes draws from the prior along the path.
SmcResult follow(Path& path, Particles particles, const Plan& plan, const Describe& describe);

/// If its error is large. For when the estimate is final.
void warn_of_evidence(SmcResult& result);

/// Particle rows[i] becomes offered[i] with probability exp(gain[i]). Gives how many did.
int64_t accept(const Particles& particles, const Tensor& rows, const Particles& offered, const Tensor& gain,
               const Generator& generator);

/// Independent Metropolis-Hastings, for a target that is the prior times exp(beta score). Particle rows[i] may jump to
/// offered[i], a draw from the proposal. Gives how many did.
int64_t jump(const Particles& particles, const Tensor& rows, const Particles& offered, const Proposal& proposal,
             double beta, const Generator& generator);

}  // namespace credence::particles
