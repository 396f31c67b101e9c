#pragma once

#include <credence/distributions/directional.h>

namespace credence::dist {

/// The distribution of unit vectors x [d] whose density is proportional to exp(k m'x), for a unit `mean_direction` m
/// [..., d] and a `concentration` k >= 0.
class VonMisesFisher final : public Parametric<VonMisesFisher, Directional> {
 public:
  VonMisesFisher(const Tensor& mean_direction, const Operand& concentration, Validate validate = Validate::kYes)
      : Parametric("VonMisesFisher", mean_direction, concentration, validate) {}

  [[nodiscard]] Tensor entropy() const override;

 private:
  /// At the mean direction, in float64.
  [[nodiscard]] Tensor peak_log_density() const;
  [[nodiscard]] Moments moments() const override;
  [[nodiscard]] Angle draw_angle(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
};

}  // namespace credence::dist
