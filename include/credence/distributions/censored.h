#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// A scalar `base` clamped to [low, high], so that each bound holds the mass beyond it. Either may be infinite.
/// log_prob is the log of that mass at a bound, and the base's between them.
class Censored final : public Family {
 public:
  Censored(const Distribution& base, const Operand& low, const Operand& high, Validate validate = Validate::kYes);

  const Distribution& base() const { return base_; }
  const Tensor& low() const { return parameters().end()[-2]; }
  const Tensor& high() const { return parameters().back(); }

  std::string name() const override { return "Censored(" + base_.name() + ")"; }
  Support support() const override;
  /// No: its log density jumps at the bounds, so a gradient through draws would miss the mass that moves there.
  bool is_reparameterized() const override { return false; }
  bool is_pure() const override { return base_.is_pure(); }
  Distribution map_batch(const BatchMap& map) const override;

 private:
  Censored(const Distribution& base, const std::vector<Tensor>& bounds, Validate validate);

  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& value) const override;
  Tensor log_below(const Tensor& value) const override;
  Tensor log_above(const Tensor& value) const override;
  Tensor value_at(const Tensor& p) const override { return base_.quantile(p).clamp(low(), high()); }

  Distribution base_;
};

}  // namespace credence::dist
