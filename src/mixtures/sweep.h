#pragma once

#include "mixtures/normals.h"
#include "simd/mixture.h"

// Passes over the rows, which hold no [rows, components] tensor unless that is their result.
namespace credence::em {

struct Rows {
  Tensor values;     ///< [rows, d], float32 or float64 on the CPU, with any strides
  Tensor weights{};  ///< contiguous float64, or undefined for ones
};

/// What an E step leaves for the M step.
struct Statistics {
  double log_likelihood;  ///< summed over the rows
  double entropy;         ///< of the responsibilities, likewise
  Tensor counts;
  Tensor mean;
  Tensor scatter;  ///< the sum of squares about the mean
};

/// Scores rows under a mixture, whose weights need not sum to one.
class Sweep {
 public:
  explicit Sweep(const Normals& normals);

  [[nodiscard]] Statistics statistics(const Rows& rows) const;
  [[nodiscard]] double log_likelihood(const Rows& rows) const;
  /// [rows]
  [[nodiscard]] Tensor log_density(const Tensor& values) const;
  /// [rows, K]
  [[nodiscard]] Tensor responsibilities(const Tensor& values) const;

  /// The inverse of each root.
  [[nodiscard]] const Tensor& whitening() const { return whitening_; }
  /// For a sampler's loop over plain numbers. It lasts as long as this does.
  [[nodiscard]] simd::MixtureScores scores() const;

 private:
  /// The two totals, followed by the moments if they are wanted.
  Tensor run(const Rows& rows, bool wants_moments, double* log_density, double* responsibilities) const;

  Tensor offset_;
  Tensor loc_;
  Tensor whitening_;
};

}  // namespace credence::em
