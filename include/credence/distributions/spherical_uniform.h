#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// The uniform distribution of unit vectors [dimension]. Its density is over the surface of the sphere.
class SphericalUniform final : public Parametric<SphericalUniform> {
 public:
  explicit SphericalUniform(int64_t dimension, const Shape& batch_shape = {},
                            const at::TensorOptions& options = at::kDouble);

  [[nodiscard]] int64_t dimension() const { return event_shape().front(); }

  [[nodiscard]] Support support() const override;
  [[nodiscard]] bool is_reparameterized() const override { return true; }
  [[nodiscard]] Tensor mean() const override { return over_batch(at::zeros({dimension()}, options()), 1); }
  [[nodiscard]] Tensor variance() const override { return mean() + 1 / static_cast<double>(dimension()); }
  [[nodiscard]] Tensor covariance() const override { return at::diag_embed(variance()); }
  [[nodiscard]] Tensor entropy() const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
};

}  // namespace credence::dist
