#pragma once

#include "mixtures/sweep.h"

namespace credence::particles {

/// How a proposal is made broader than the particles.
struct Breadth {
  double widening;  ///< multiplies each covariance
  double tails;     ///< the weight of components that are twice as wide again
};

/// A mixture of normals that covers a cloud of particles, as an independent Metropolis-Hastings proposal.
class Proposal {
 public:
  /// It is fitted to `points` [n, D], with as many components as predict `held_out` best.
  Proposal(const Tensor& points, const Tensor& held_out, Breadth breadth, const Generator& generator);

  /// [count, D], in the order of the components.
  [[nodiscard]] Tensor sample(int64_t count, const Generator& generator) const;
  [[nodiscard]] Tensor log_density(const Tensor& points) const { return sweep_.log_density(points); }
  /// The lower factor of the covariance within a cluster.
  [[nodiscard]] const Tensor& scale_tril() const { return clusters_.pooled_tril; }

  struct Clusters {
    Tensor weights;
    Tensor means;
    Tensor scale_trils;
    Tensor pooled_tril;
  };

 private:
  Clusters clusters_;
  em::Sweep sweep_;
};

}  // namespace credence::particles
