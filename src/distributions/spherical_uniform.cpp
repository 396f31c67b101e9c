#include <credence/distributions/spherical_uniform.h>

#include "distributions/multivariate.h"

namespace credence::dist {

// The one parameter only carries the batch shape, dtype and device.
SphericalUniform::SphericalUniform(int64_t dimension, const Shape& batch_shape, const at::TensorOptions& options)
    : Parametric("SphericalUniform", unify("SphericalUniform", {at::zeros(batch_shape, options)}), {0}, {dimension}) {
  require(dimension > 0, "SphericalUniform: dimension is {}; it must be positive", dimension);
}

Support SphericalUniform::support() const { return multivariate::sphere_support(); }

Tensor SphericalUniform::entropy() const { return over_batch(multivariate::log_sphere_area(dimension())); }

Tensor SphericalUniform::draw(at::IntArrayRef shape, const Generator& generator) const {
  return multivariate::direction_noise(math::expand_front(mean(), shape), generator);
}

Tensor SphericalUniform::log_density(const Tensor& value) const {
  // The product brings in the value's shape, and its NaNs.
  return multivariate::where_on_sphere(value, [&](const Tensor& x) { return 0 * x.sum(-1) - entropy(); });
}

}  // namespace credence::dist
