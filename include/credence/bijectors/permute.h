#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// Reorders the last dimension: y[..., i] = x[..., permutation[i]].
class Permute final : public PureTransform {
 public:
  /// An int64 vector that holds each of 0, ..., d - 1 once.
  explicit Permute(const Tensor& permutation, Validate validate = Validate::kYes);
  explicit Permute(const std::vector<int64_t>& permutation);
  Permute(std::initializer_list<int64_t> permutation) : Permute(std::vector(permutation)) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] const Tensor& permutation() const { return permutation_; }

 private:
  Tensor permutation_;  // not among the parameters, which are real and broadcast with the batch
};

}  // namespace credence::bijectors
