#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::bijectors {

/// Composition, read as in mathematics: Chain({f, g}) is f(g(x)).
class Chain final : public Transform {
 public:
  explicit Chain(std::vector<Bijector> parts);

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] int64_t input_rank() const override { return input_rank_; }
  [[nodiscard]] int64_t output_rank() const override { return output_rank_; }
  [[nodiscard]] std::vector<Tensor> parameters() const override;
  [[nodiscard]] bool is_pure() const override;
  [[nodiscard]] const std::vector<Bijector>& parts() const { return parts_; }

 private:
  std::vector<Bijector> parts_;
  int64_t input_rank_ = 0;
  int64_t output_rank_ = 0;
};

}  // namespace credence::bijectors
