#pragma once

#include <credence/core/tensor.h>

namespace credence::surrogates {

/// The random inputs of each training step, in tensors that stay where they are.
class StepInputs {
 public:
  /// `batch_size` rows of `total_rows` are taken, unless that is all of them.
  StepInputs(int64_t samples, int64_t noise_size, int64_t batch_size, int64_t total_rows, uint64_t seed);

  void advance();

  /// [samples, noise_size]. The second half mirrors the first, which cancels the part of the gradient's noise that is
  /// linear in the draws, and most of a minibatch's effect on the scales.
  [[nodiscard]] const Tensor& noise() const { return noise_; }
  /// Undefined for all.
  [[nodiscard]] const Tensor& rows() const { return rows_; }

 private:
  void advance_noise();
  void advance_rows();

  at::Generator generator_;
  Tensor noise_, rows_;
  Tensor stock_;  // the noise of many steps, since one call costs as much as a small model's step
  int64_t next_noise_;
  Shape order_;
  int64_t next_row_;
};

}  // namespace credence::surrogates
