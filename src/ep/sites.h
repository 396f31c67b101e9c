#pragma once

#include <credence/ep/regression.h>

#include <functional>
#include <span>

#include "ep/gaussian.h"
#include "simd/tilts.h"

namespace credence::propagation {

inline simd::Link link_of(EpLikelihood::Kind kind) {
  return kind == EpLikelihood::Kind::kProbit ? simd::Link::kProbit : simd::Link::kLogistic;
}

/// The sites of a regression. That of row i is exp(shift_i f - precision_i f^2 / 2), for f = x_i' w. Each method that
/// changes them gives their product, summed afresh so that rounding does not build up from sweep to sweep.
class RegressionSites {
 public:
  /// x [N, D] and y [N] are contiguous float64 tensors on the CPU. The sites start flat.
  RegressionSites(Tensor x, Tensor y, const EpLikelihood& likelihood);

  /// Gives each binary site the slope and curvature of its log likelihood at f = 0.
  Natural expand_about_zero();
  void flatten();

  /// Moves all the sites by `step` of the way to the values that the approximation `current` gives them.
  Natural sweep_together(const Moments& current, double step);
  /// The same, but each site sees the moves of those before it. That is slower, and converges where the other may not.
  Natural sweep_in_turn(const Moments& current, double step);

  struct Scores {
    Tensor cavity_log_mass;  ///< [N]
    /// The sum of the log sites at the means, each scaled to give its cavity that mass.
    double log_sites = 0;
  };
  [[nodiscard]] Scores score(const Moments& current) const;

 private:
  class Tile;

  /// Cuts the rows into tiles, and shares those among threads. Gives the sum of what `work` adds to each tile.
  Tensor for_each_tile(const std::function<void(Tile&)>& work) const;
  /// For rows from `first`, whose f has these means and variances: moves the sites towards those that make the
  /// approximation match the moments of the tilted cavities.
  void update(int64_t first, int64_t count, const double* means, const double* variances, double step);
  /// From [D + 1, D]: the precision's lower triangle, and then the shift.
  static Natural product_from(const Tensor& sums);

  Tensor x_;
  Tensor y_;
  Tensor noise_;  // [N] variances, for Gaussian sites
  std::span<const double> targets_;
  std::span<const double> noises_;
  EpLikelihood::Kind kind_;
  std::vector<double> precisions_;
  std::vector<double> shifts_;
};

}  // namespace credence::propagation
