#include <ATen/ATen.h>
#include <credence/bijectors/bijector.h>

namespace credence {

Mapped Transform::inverse_and_log_det(const Tensor& y) const {
  const Tensor x = inverse(y);
  return {x, -forward_and_log_det(x).log_det};
}

}  // namespace credence
