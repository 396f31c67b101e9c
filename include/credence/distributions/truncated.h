#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// A scalar `base`, given that it lies in [low, high]. Either bound may be infinite.
class Truncated final : public Family {
 public:
  Truncated(const Distribution& base, const Operand& low, const Operand& high, Validate validate = Validate::kYes);

  const Distribution& base() const { return base_; }
  const Tensor& low() const { return parameters().end()[-2]; }
  const Tensor& high() const { return parameters().back(); }
  /// The log of the base's probability of the interval.
  Tensor log_normalizer() const;

  std::string name() const override { return "Truncated(" + base_.name() + ")"; }
  Support support() const override;
  bool is_reparameterized() const override { return base_.is_reparameterized() && base_.support().bijector; }
  bool is_pure() const override { return base_.is_pure(); }
  Distribution map_batch(const BatchMap& map) const override;

 private:
  Truncated(const Distribution& base, const std::vector<Tensor>& bounds, Validate validate);

  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& value) const override;
  Tensor log_below(const Tensor& x) const override;
  Tensor log_above(const Tensor& x) const override;
  Tensor value_at(const Tensor& p) const override;

  /// The greatest value that is cut off below.
  Tensor start() const;
  /// The level of the base's cdf that answers to p.
  Tensor base_level(const Tensor& p) const;
  /// The quantile from the log tails, for where the base's levels have too few digits.
  Tensor searched(const Tensor& p) const;

  Distribution base_;
};

}  // namespace credence::dist
