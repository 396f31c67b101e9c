#pragma once

#include <credence/distributions/counting.h>

namespace credence::dist {

/// The int64 k in [0, K) with probability softmax(logits)[..., k].
class Categorical final : public Counting<Categorical> {
 public:
  explicit Categorical(const Tensor& logits, Validate validate = Validate::kYes);
  /// The probabilities are divided by their sum.
  static Categorical from_probs(const Tensor& probs);

  const Tensor& logits() const { return parameter(0); }
  Tensor probs() const { return logits().softmax(-1); }
  Tensor log_probs() const { return logits().log_softmax(-1); }
  int64_t categories() const { return logits().sizes().back(); }

  Tensor mean() const override;
  Tensor variance() const override;
  Tensor mode() const override;
  Tensor entropy() const override;

 private:
  CountRange range() const override { return {.last = static_cast<double>(categories() - 1)}; }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_mass(const Tensor& k) const override;
  Tensor log_tail(const Tensor& k, TailSide side) const override;

  /// 0, 1, ..., K - 1 in the dtype of the logits.
  Tensor values() const { return at::arange(categories(), options()); }
};

}  // namespace credence::dist
