#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::bijectors {

/// Cuts the last dimension into blocks, applies one bijector of numbers or vectors to each, and joins the results.
class Blockwise final : public Transform {
 public:
  /// `block_sizes` are those of x. A part may change the size of its block.
  Blockwise(std::vector<Bijector> parts, Shape block_sizes);

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] int64_t input_rank() const override { return 1; }
  [[nodiscard]] int64_t output_rank() const override { return 1; }
  [[nodiscard]] std::vector<Tensor> parameters() const override;
  [[nodiscard]] bool is_pure() const override;
  [[nodiscard]] const std::vector<Bijector>& parts() const { return parts_; }
  [[nodiscard]] const Shape& block_sizes() const { return input_sizes_; }

 private:
  std::vector<Bijector> parts_;
  Shape input_sizes_;
  Shape output_sizes_;
};

/// Applies part i to slice i of the dimension just before the parts' own. The parts must have equal ranks.
class Stack final : public Transform {
 public:
  explicit Stack(std::vector<Bijector> parts);

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] int64_t input_rank() const override { return parts_.front().input_rank() + 1; }
  [[nodiscard]] int64_t output_rank() const override { return parts_.front().output_rank() + 1; }
  [[nodiscard]] std::vector<Tensor> parameters() const override;
  [[nodiscard]] bool is_pure() const override;
  [[nodiscard]] const std::vector<Bijector>& parts() const { return parts_; }

 private:
  std::vector<Bijector> parts_;
};

}  // namespace credence::bijectors
