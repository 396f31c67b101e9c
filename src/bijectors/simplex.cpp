#include <ATen/ATen.h>
#include <credence/bijectors/iterated_sigmoid_centered.h>
#include <credence/bijectors/softmax_centered.h>
#include <credence/math/functions.h>

#include "bijectors/events.h"

namespace credence::bijectors {
namespace {

/// The log of the number of pieces after each of the first d - 1. It makes x = 0 the centre of the simplex.
Tensor log_pieces_left(const Tensor& x) { return events::ramp(static_cast<double>(x.sizes().back()), -1, x).log(); }

}  // namespace

Tensor SoftmaxCentered::forward(const Tensor& x) const {
  math::vector_size(name(), "x", x, 0);
  return events::append_zero(x).softmax(-1);
}

Tensor SoftmaxCentered::inverse(const Tensor& y) const { return inverse_and_log_det(y).value; }

// The determinant is the product of all d coordinates.
Mapped SoftmaxCentered::forward_and_log_det(const Tensor& x) const {
  math::vector_size(name(), "x", x, 0);
  const Tensor logits = events::append_zero(x);
  return {logits.softmax(-1), logits.log_softmax(-1).sum(-1)};
}

Mapped SoftmaxCentered::inverse_and_log_det(const Tensor& y) const {
  math::vector_size(name(), "y", y);
  const Tensor log_y = events::nan_unless(events::is_simplex(y), y, 1).log();
  return {log_y.slice(-1, 0, -1) - log_y.slice(-1, -1), -log_y.sum(-1)};
}

Tensor IteratedSigmoidCentered::forward(const Tensor& x) const { return forward_and_log_det(x).value; }

Tensor IteratedSigmoidCentered::inverse(const Tensor& y) const { return inverse_and_log_det(y).value; }

// Here too the determinant is the product of all d coordinates.
Mapped IteratedSigmoidCentered::forward_and_log_det(const Tensor& x) const {
  math::vector_size(name(), "x", x, 0);
  const Tensor logits = x - log_pieces_left(x);
  const Tensor log_taken = events::append_zero(-math::softplus(-logits));
  const Tensor log_y = log_taken + events::sums_before(events::append_zero(-math::softplus(logits)));
  return {log_y.exp(), log_y.sum(-1)};
}

Mapped IteratedSigmoidCentered::inverse_and_log_det(const Tensor& y) const {
  math::vector_size(name(), "y", y);
  const Tensor pieces = events::nan_unless(events::is_simplex(y), y, 1);
  const Tensor log_y = pieces.log();
  // What is left is summed from the far end, since one minus the pieces before would cancel.
  const Tensor logits = log_y.slice(-1, 0, -1) - events::sums_after(pieces).slice(-1, 0, -1).log();
  return {logits + log_pieces_left(logits), -log_y.sum(-1)};
}

}  // namespace credence::bijectors
