#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// The int64 k in [0, K) with probability softmax(logits)[..., k].
class Categorical final : public Family {
 public:
  explicit Categorical(const Tensor& logits, Validate validate = Validate::kYes);
  /// The probabilities are divided by their sum.
  static Categorical from_probs(const Tensor& probs);

  [[nodiscard]] const Tensor& logits() const { return parameters()[0]; }
  [[nodiscard]] Tensor probs() const;
  [[nodiscard]] Tensor log_probs() const;
  [[nodiscard]] int64_t categories() const { return logits().sizes().back(); }

  [[nodiscard]] std::string name() const override { return "Categorical"; }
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

  /// 0, 1, ..., K - 1 in the dtype of the logits.
  [[nodiscard]] Tensor values() const;
};

}  // namespace credence::dist
