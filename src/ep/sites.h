#pragma once

#include <credence/ep/regression.h>

#include "ep/gaussian.h"

namespace credence::propagation {

/// The sites of a regression. That of row i is exp(shift_i f - precision_i f^2 / 2), for f = x_i' w.
class RegressionSites {
 public:
  /// x [N, D] and y [N] are contiguous float64 tensors on the CPU.
  RegressionSites(Tensor x, Tensor y, const EpLikelihood& likelihood);

  /// Moves each site in turn by `step` of the way to its new value, starting from the approximation `current`. Gives
  /// the product of the new sites, summed afresh so that rounding does not build up from sweep to sweep.
  Natural sweep(const Moments& current, double step);

  struct Scores {
    Tensor cavity_log_mass;  ///< [N]
    /// The sum of the log sites at the means, each scaled to give its cavity that mass.
    double log_sites = 0;
  };
  /// From the approximation's mean and variance of each f, [N].
  [[nodiscard]] Scores score(const Tensor& means, const Tensor& variances) const;

 private:
  struct Site {
    double precision = 0;
    double shift = 0;
  };
  struct Update {
    Site site;
    double log_mass;
    double log_site;
  };
  /// The site that makes the approximation match the moments of the tilted cavity.
  [[nodiscard]] Update update(int64_t row, double mean, double variance) const;

  Tensor x_;
  Tensor y_;
  Tensor noise_;  // [N] variances, for Gaussian sites
  std::span<const double> targets_;
  std::span<const double> noises_;
  EpLikelihood::Kind kind_;
  std::vector<Site> sites_;
};

}  // namespace credence::propagation
