#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::bijectors {

/// What Invert() returns.
class Inverted final : public Transform {
 public:
  explicit Inverted(Bijector bijector) : bijector_(std::move(bijector)) {}

  [[nodiscard]] std::string name() const override { return "Invert(" + bijector_.name() + ")"; }
  [[nodiscard]] Tensor forward(const Tensor& x) const override { return bijector_.inverse(x); }
  [[nodiscard]] Tensor inverse(const Tensor& y) const override { return bijector_.forward(y); }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override { return bijector_.inverse_and_log_det(x); }
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override { return bijector_.forward_and_log_det(y); }
  [[nodiscard]] int64_t input_rank() const override { return bijector_.output_rank(); }
  [[nodiscard]] int64_t output_rank() const override { return bijector_.input_rank(); }
  [[nodiscard]] std::vector<Tensor> parameters() const override { return bijector_.parameters(); }
  [[nodiscard]] bool is_pure() const override { return bijector_.is_pure(); }
  [[nodiscard]] const Bijector& bijector() const { return bijector_; }

 private:
  Bijector bijector_;
};

/// The bijector with its two directions exchanged. As a class, Invert(Invert(b)) would be a copy of Invert(b).
// NOLINTNEXTLINE(readability-identifier-naming)
inline Bijector Invert(Bijector bijector) { return Inverted(std::move(bijector)); }

}  // namespace credence::bijectors
