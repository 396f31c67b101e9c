#pragma once

#include "state_space/scan/information.h"

namespace credence::state_space::scan {

/// Writes the moments of `size` values at each step, from their moments given the directions' coefficients.
class Report {
 public:
  /// `mean` and `covariance` are the slots of the results.
  Report(const Task& task, const Start& start, Slot mean, Slot covariance, int64_t size);

  [[nodiscard]] bool wants_covariance() const { return !covariances_.empty(); }
  /// To be filled before write(), which changes them. Of the covariance, the lower triangle is enough.
  [[nodiscard]] Rows lanes() const { return lanes_; }
  [[nodiscard]] Rows covariance() const { return covariance_; }

  /// The lanes are those of `estimate`, or only the series if it is null. The values are `readout` times the state,
  /// or the state itself if that is null. What is unknown goes to `diffuse` if any is given; otherwise it has infinite
  /// variance.
  void write(int64_t t, const Estimate* estimate, const Operator* readout = nullptr,
             const std::vector<Array>& diffuse = {});

  /// Writes the lanes of the series, with the covariance that was last written.
  void repeat(int64_t t) const;

 private:
  void drop_rounding_errors(Rows unknown, int64_t count, const Operator* readout) const;
  void mark_infinite(Rows unknown, int64_t count) const;

  const simd::RowKernels& kernels_ = simd::row_kernels();
  int64_t size_;
  int64_t states_;
  const Start& start_;
  double inflation_;
  std::vector<Array> means_;
  std::vector<Array> covariances_;
  Matrix lanes_;
  Matrix lanes_transposed_;
  Matrix covariance_;
};

}  // namespace credence::state_space::scan
