#pragma once

#include <cmath>

#include "state_space/scan/reach.h"

namespace credence::state_space::scan {

/// Below this share of its terms' size, a sum that involves the directions is taken for rounding error.
inline constexpr double kNegligible = 1e-11;

/// The posterior of the directions' coefficients u, as a change of lanes. After it, the series' lanes hold their means
/// given the data; the next `known` have independent standard normal coefficients; and nothing is known of the rest.
struct Estimate {
  int64_t series = 0;
  int64_t directions = 0;
  int64_t known = 0;
  Matrix change;  ///< [directions, lanes]: what each old direction adds to each new lane

  /// In place, on `count` rows that have room for all the lanes.
  void apply(Rows lanes, int64_t count) const;
};

/// What the observations so far say of u: a least-squares problem in triangular form.
///
/// The usual exact diffuse filter solves for u from the first few observations. Where they barely determine it, as with
/// a long smooth season, that leaves no correct digit. Rotating every observation in is as accurate as QR.
class Information {
 public:
  /// An observation given the earlier ones.
  struct Innovation {
    const double* errors;  ///< of each series
    double variance;
    double pivot = 0;  ///< if positive, the observation went to determine a new direction, with this weight
  };

  /// Given a reach, nothing outside it is ever taken for known.
  Information(const Start& start, int64_t series, const Reach* reach);

  /// Takes an observation whose errors, given u, have this variance.
  Innovation add(const double* errors, double variance);

  [[nodiscard]] int64_t known() const { return known_; }
  /// Like Estimate::change, with a row for each of the orthonormal coordinates in which the equations are kept.
  [[nodiscard]] Matrix solve() const;
  [[nodiscard]] Estimate estimate() const;
  /// Whether, by its estimate(), rounding may have made a diffuse direction seem known, or blurred the unknown ones.
  [[nodiscard]] bool doubts(const Estimate& estimate) const;
  /// Expresses an earlier solve() in the coefficients that estimate() now gives.
  void standardize(const Matrix& solution) const;

 private:
  /// Turns the coordinates from `first` on until `weights`, of length `norm` there, has only the first. Gives that
  /// weight.
  double align(double* weights, int64_t first, double norm);

  const simd::RowKernels& kernels_ = simd::row_kernels();
  int64_t series_;
  int64_t directions_;
  int64_t width_;
  int64_t vague_;
  int64_t known_;
  int64_t knowable_;
  double weight_size_;
  double least_variance_ = HUGE_VAL;  ///< of an observation
  double least_pivot_ = HUGE_VAL;
  Matrix basis_;  ///< u = basis coordinates
  /// Row j says that its series part plus its direction part times the coordinates is Normal(0, variances[j]).
  Matrix equations_;
  std::vector<double> variances_;
  std::vector<double> row_;
};

}  // namespace credence::state_space::scan
