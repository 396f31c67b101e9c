#pragma once

#include <credence/bijectors/permute.h>

namespace credence::bijectors {

/// y = A x, for a batch of matrices A that is given by one parameter [..., d] or [..., d, d].
class ScaleMatvec : public PureTransform {
 public:
  [[nodiscard]] Tensor forward(const Tensor& x) const final;
  [[nodiscard]] Tensor inverse(const Tensor& y) const final;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const final;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const final;

 protected:
  /// The last `rank` dimensions of `scale` give one matrix, whose determinant is the product of their diagonal.
  ScaleMatvec(const char* name, const char* scale_name, const Tensor& scale, int64_t rank, Validate validate);

 private:
  [[nodiscard]] virtual Tensor multiply(const Tensor& scale, const Tensor& x) const = 0;
  [[nodiscard]] virtual Tensor solve(const Tensor& scale, const Tensor& y) const = 0;

  /// The parameter and the vectors, checked and in one dtype.
  [[nodiscard]] std::vector<Tensor> operands(std::string_view name, const Tensor& vectors) const;
  [[nodiscard]] Tensor pivots() const;
  [[nodiscard]] Tensor log_det_like(const Tensor& vectors) const;

  int64_t rank_;
};

/// A = diag(scale_diag)
class ScaleMatvecDiag final : public ScaleMatvec {
 public:
  explicit ScaleMatvecDiag(const Tensor& scale_diag, Validate validate = Validate::kYes)
      : ScaleMatvec("ScaleMatvecDiag", "scale_diag", scale_diag, 1, validate) {}

 private:
  [[nodiscard]] Tensor multiply(const Tensor& scale, const Tensor& x) const override;
  [[nodiscard]] Tensor solve(const Tensor& scale, const Tensor& y) const override;
};

/// A is the lower triangle of scale_tril.
class ScaleMatvecTriL final : public ScaleMatvec {
 public:
  explicit ScaleMatvecTriL(const Tensor& scale_tril, Validate validate = Validate::kYes)
      : ScaleMatvec("ScaleMatvecTriL", "scale_tril", scale_tril, 2, validate) {}

 private:
  [[nodiscard]] Tensor multiply(const Tensor& scale, const Tensor& x) const override;
  [[nodiscard]] Tensor solve(const Tensor& scale, const Tensor& y) const override;
};

/// Row permutation[i] of A is row i of L U. U is the upper triangle of lower_upper, and L the rest with a diagonal of
/// ones. The whole batch shares the permutation.
class ScaleMatvecLU final : public ScaleMatvec {
 public:
  ScaleMatvecLU(const Tensor& lower_upper, const Tensor& permutation, Validate validate = Validate::kYes);
  [[nodiscard]] const Tensor& permutation() const { return rows_.permutation(); }

 private:
  [[nodiscard]] Tensor multiply(const Tensor& scale, const Tensor& x) const override;
  [[nodiscard]] Tensor solve(const Tensor& scale, const Tensor& y) const override;

  Permute rows_;
};

}  // namespace credence::bijectors
