#pragma once

#include "state_space/scan/matrix.h"

namespace credence::state_space::scan {

/// The state, given the coefficients u of its vague and diffuse directions (de Jong 1991).
///
/// `lanes` has a column for the mean of each series, and then one for each direction: series s has the mean
/// lanes[:, s] + lanes[:, directions] u. All columns go through the same recursion, the directions with no data.
struct Belief {
  Matrix covariance;
  Matrix lanes;

  [[nodiscard]] Belief clone() const { return {covariance.clone(), lanes.clone()}; }
};

/// The initial state, with what is too uncertain to subtract from safely moved out of its covariance.
struct Start {
  /// `size` rows leave room for noises. An independent state counts as vague if its variance is over `vague_ratio`
  /// times that of the noise.
  Start(const Task& task, int64_t size, double vague_ratio);

  Belief belief;
  std::vector<double> vague_variances;   ///< of the first coefficients
  std::vector<int64_t> diffuse_columns;  ///< of the model's diffuse matrix, which the other directions are
  std::vector<double> kept_variances;    ///< for each direction, what the covariance has of its coefficient's variance
  int64_t directions = 0;
  std::vector<int64_t> diffuse_states;  ///< those that a diffuse direction moves
  double direction_size = 0;            ///< the largest element of a direction
  double loading_size = 0;              ///< size_of() the largest loadings of all steps

  /// The size of a loading on the diffuse states. The other states, which may have any units, count only if there is
  /// none.
  [[nodiscard]] double size_of(const double* loading, int64_t states) const;
};

}  // namespace credence::state_space::scan
