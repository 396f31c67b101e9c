#include <ATen/ATen.h>
#include <credence/bijectors/triangular.h>
#include <credence/math/linear_algebra.h>

#include "bijectors/events.h"

namespace credence::bijectors {

Tensor FillTriangular::forward(const Tensor& x) const {
  return events::fill_lower(x, events::triangle_size(name(), x, 0), 0);
}

Tensor FillTriangular::inverse(const Tensor& y) const {
  math::square_size(name(), "y", y, 0);
  return events::nan_unless(events::is_lower(y), events::lower_entries(y, 0), 1);
}

Mapped FillTriangular::forward_and_log_det(const Tensor& x) const { return {forward(x), events::zero_per_event(x, 1)}; }

Mapped FillTriangular::inverse_and_log_det(const Tensor& y) const { return {inverse(y), events::zero_per_event(y, 2)}; }

Tensor MatrixInverseTriL::forward(const Tensor& x) const {
  math::square_size(name(), "x", x, 0);
  const Tensor inverse = at::linalg_solve_triangular(x, math::identity_like(x), /*upper=*/false);
  return events::nan_unless(events::is_lower(x), inverse, 2);
}

Mapped MatrixInverseTriL::forward_and_log_det(const Tensor& x) const {
  return {forward(x), math::triangular_log_det(x) * -(x.sizes().back() + 1)};
}

}  // namespace credence::bijectors
