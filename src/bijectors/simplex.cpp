#include <ATen/ATen.h>
#include <credence/bijectors/softmax_centered.h>

#include "bijectors/events.h"

namespace credence::bijectors {

Tensor SoftmaxCentered::forward(const Tensor& x) const {
  events::vector_size(name(), "x", x);
  return events::append_zero(x).softmax(-1);
}

Tensor SoftmaxCentered::inverse(const Tensor& y) const { return inverse_and_log_det(y).value; }

// The determinant is the product of all d coordinates.
Mapped SoftmaxCentered::forward_and_log_det(const Tensor& x) const {
  events::vector_size(name(), "x", x);
  const Tensor logits = events::append_zero(x);
  return {logits.softmax(-1), logits.log_softmax(-1).sum(-1)};
}

Mapped SoftmaxCentered::inverse_and_log_det(const Tensor& y) const {
  events::vector_size(name(), "y", y, 1);
  const Tensor log_y = events::nan_unless(events::is_simplex(y), y, 1).log();
  return {log_y.slice(-1, 0, -1) - log_y.slice(-1, -1), -log_y.sum(-1)};
}

}  // namespace credence::bijectors
