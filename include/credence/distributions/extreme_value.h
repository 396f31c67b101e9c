#pragma once

#include <credence/distributions/location_scale.h>

namespace credence::dist {

/// What GeneralizedExtremeValue and GeneralizedPareto share. Each is the law of loc + scale (exp(c W) - 1) / c, where c
/// is the concentration and W is a standard Gumbel or exponential variable.
class ExtremeValueFamily : public LocationScaleFamily {
 public:
  const Tensor& concentration() const { return parameter(2); }

 protected:
  using LocationScaleFamily::LocationScaleFamily;

  Tensor to_base(const Tensor& z) const { return math::log1p_over(concentration(), z); }
  Tensor from_base(const Tensor& w) const { return math::expm1_over(concentration(), w); }
  /// The image of W = inf, or of W = -inf. It is infinite for one sign of the concentration.
  [[nodiscard]] Tensor end(bool upper) const;
  /// The support, with a bijector that ends in the map from W. `to_w` takes the reals onto the support of W.
  [[nodiscard]] Support support_from(const Bijector& to_w) const;

 private:
  Operand log_density_at_high() const final { return power_limit(1 + concentration(), -scale().log()); }
};

}  // namespace credence::dist
