#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// 1 with probability sigmoid(logits), and otherwise 0. Draws have the dtype of the logits.
class Bernoulli final : public Family {
 public:
  explicit Bernoulli(const Operand& logits, Validate validate = Validate::kYes);
  static Bernoulli from_probs(const Operand& probs);

  [[nodiscard]] const Tensor& logits() const { return parameters()[0]; }
  [[nodiscard]] Tensor probs() const;

  [[nodiscard]] std::string name() const override { return "Bernoulli"; }
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor mode() const override;
  [[nodiscard]] Tensor entropy() const override;
  [[nodiscard]] bool is_pure() const override { return true; }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
  [[nodiscard]] Tensor probability_below(const Tensor& value) const override;
  [[nodiscard]] Tensor value_at(const Tensor& probability) const override;
};

}  // namespace credence::dist
