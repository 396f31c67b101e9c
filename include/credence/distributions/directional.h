#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// The base of the distributions of unit vectors that are symmetric about a mean direction. Their densities are over
/// the surface of the sphere.
class Directional : public ParametricFamily {
 public:
  [[nodiscard]] const Tensor& mean_direction() const { return parameter(0); }
  [[nodiscard]] const Tensor& concentration() const { return parameter(1); }

  [[nodiscard]] Support support() const override;
  [[nodiscard]] bool is_reparameterized() const override { return true; }
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor covariance() const override;
  [[nodiscard]] Tensor mode() const override;

 protected:
  /// Of the components along the mean direction and across it. They are in float64, as is wide_concentration().
  struct Moments {
    Tensor mean_along;
    Tensor variance_along;
    Tensor variance_across;
  };
  /// Between a draw and the mean direction.
  struct Angle {
    Tensor cosine;
    Tensor sine;
  };

  Directional(const char* name, const Tensor& mean_direction, const Operand& concentration, Validate validate);

  [[nodiscard]] double size() const { return static_cast<double>(event_shape().front()); }
  [[nodiscard]] Tensor wide_concentration() const { return concentration().to(at::kDouble); }
  [[nodiscard]] virtual Moments moments() const = 0;
  [[nodiscard]] virtual Angle draw_angle(at::IntArrayRef shape, const Generator& generator) const = 0;

 private:
  Directional(const char* name, const std::vector<Tensor>& parameters);

  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
};

}  // namespace credence::dist
