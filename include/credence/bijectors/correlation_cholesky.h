#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// Vectors [..., d (d - 1) / 2] to Cholesky factors [..., d, d] of correlation matrices. x goes below a diagonal of
/// ones, row by row, and each row is scaled to unit length. The log-determinant is that of the entries below the
/// diagonal.
class CorrelationCholesky final : public PureTransform {
 public:
  CorrelationCholesky() : PureTransform("CorrelationCholesky", 1, 2) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
};

/// The same domain and range by way of partial correlations: L_ij is tanh(x_ij) times the length that the entries
/// before it leave to row i. This is the map of torch.distributions and of Stan.
class TanhCorrelationCholesky final : public PureTransform {
 public:
  TanhCorrelationCholesky() : PureTransform("TanhCorrelationCholesky", 1, 2) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
};

/// The Cholesky factor L of a correlation matrix to that matrix, L L'. The log-determinant is that of the entries
/// below the diagonal, on both sides.
class CholeskyToCorrelation final : public PureTransform {
 public:
  CholeskyToCorrelation() : PureTransform("CholeskyToCorrelation", 2, 2) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
};

}  // namespace credence::bijectors
