#pragma once

#include <credence/core/tensor.h>

#include <utility>

namespace credence::state_space {

/// A matrix or vector of a system. A plain tensor holds at every step, and all its leading dimensions are batch ones.
struct Coefficient {
  Coefficient() = default;
  Coefficient(Tensor tensor) : values(std::move(tensor)) {}

  Tensor values;
  bool varies = false;  ///< whether a dimension of steps lies between the batch dimensions and its own
};

/// A coefficient with a value for each step: [..., steps, rows, columns], or [..., steps, size] for a vector.
inline Coefficient per_step(Tensor values) {
  Coefficient coefficient(std::move(values));
  coefficient.varies = true;
  return coefficient;
}

/// With m states x and p observations y at each step t:
///
///     y[t]     = observation[t] x[t] + observation_offset[t] + Normal(0, observation_covariance[t])
///     x[t + 1] = transition[t] x[t]  + transition_offset[t]  + Normal(0, transition_covariance[t])
///
/// Covariances may be singular. A covariance or an offset that is left out is zero. Batch dimensions broadcast.
struct System {
  Coefficient transition{};              ///< [..., m, m]
  Coefficient transition_covariance{};   ///< [..., m, m]
  Coefficient observation{};             ///< [..., p, m]
  Coefficient observation_covariance{};  ///< [..., p, p]
  Coefficient transition_offset{};       ///< [..., m]
  Coefficient observation_offset{};      ///< [..., p]
};

/// What is known of the state at one step, before that step's observation: it is Normal(mean, covariance) + diffuse u,
/// where nothing is known of u. What is left out is zero.
struct State {
  Tensor mean{};        ///< [..., m]
  Tensor covariance{};  ///< [..., m, m]
  Tensor diffuse{};     ///< a boolean mask [..., m] of the unknown states, or a real matrix [..., m, k] with k <= m
};

/// A normal distribution of k values at each step. Covariances are infinite where the data leave a value unknown.
/// Series that share their covariances may share their memory too.
struct Moments {
  Tensor mean;        ///< [..., steps, k]
  Tensor covariance;  ///< [..., steps, k, k]

  [[nodiscard]] Tensor variance() const { return covariance.diagonal(0, -2, -1); }
  [[nodiscard]] Tensor stddev() const { return variance().sqrt(); }
};

struct Filtered {
  Moments states;         ///< of x[t], given y up to and including step t
  Moments predictions;    ///< of y[t], given y before step t
  Tensor log_likelihood;  ///< [..., steps]: of y[t], given y before step t
  State next;             ///< after the last step; a later filter may start from it
};

}  // namespace credence::state_space
