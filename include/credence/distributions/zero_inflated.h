#pragma once

#include <ATen/TensorOperators.h>
#include <credence/distributions/distribution.h>

namespace credence::dist {

/// Zero with probability sigmoid(logits), and otherwise a draw from a scalar `base`. At zero log_prob is the log of a
/// mass, even if the base has a density.
class ZeroInflated final : public Family {
 public:
  ZeroInflated(const Distribution& base, const Operand& logits, Validate validate = Validate::kYes);
  static ZeroInflated from_probs(const Distribution& base, const Operand& probs);

  const Distribution& base() const { return base_; }
  const Tensor& logits() const { return parameters().back(); }
  Tensor probs() const { return logits().sigmoid(); }

  std::string name() const override { return "ZeroInflated(" + base_.name() + ")"; }
  Support support() const override;
  Tensor mean() const override { return (-logits()).sigmoid() * base_.mean(); }
  Tensor variance() const override {
    return (-logits()).sigmoid() * (base_.variance() + probs() * base_.mean().square());
  }
  bool is_pure() const override { return base_.is_pure(); }
  Distribution map_batch(const BatchMap& map) const override;

 private:
  ZeroInflated(const Distribution& base, const std::vector<Tensor>& logits, Validate validate);

  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& x) const override;
  Tensor log_below(const Tensor& x) const override { return mixed(x >= 0, base_.log_cdf(x)).clamp_max(0); }
  Tensor log_above(const Tensor& x) const override { return mixed(x < 0, base_.log_survival(x)).clamp_max(0); }
  Tensor value_at(const Tensor& p) const override;

  /// The log probability of a set, from whether it has zero and from its log probability under the base.
  Tensor mixed(const Tensor& has_zero, const Tensor& under_base) const;

  Distribution base_;
};

}  // namespace credence::dist
