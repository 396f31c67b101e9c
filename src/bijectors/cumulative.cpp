#include <ATen/ATen.h>
#include <credence/bijectors/cumulative.h>

#include "bijectors/events.h"

namespace credence::bijectors {
namespace {

Tensor steps_between(const Tensor& y) { return y.slice(-1, 1) - y.slice(-1, 0, -1); }

}  // namespace

Tensor Cumsum::forward(const Tensor& x) const {
  math::vector_size(name(), "x", x);
  return x.cumsum(-1);
}

Tensor Cumsum::inverse(const Tensor& y) const {
  math::vector_size(name(), "y", y);
  return at::cat({y.slice(-1, 0, 1), steps_between(y)}, -1);
}

Mapped Cumsum::forward_and_log_det(const Tensor& x) const { return {forward(x), events::zero_per_event(x, 1)}; }

Mapped Cumsum::inverse_and_log_det(const Tensor& y) const { return {inverse(y), events::zero_per_event(y, 1)}; }

Tensor Ascending::forward(const Tensor& x) const {
  math::vector_size(name(), "x", x);
  return at::cat({x.slice(-1, 0, 1), x.slice(-1, 1).exp()}, -1).cumsum(-1);
}

Tensor Ascending::inverse(const Tensor& y) const {
  math::vector_size(name(), "y", y);
  return at::cat({y.slice(-1, 0, 1), steps_between(y).log()}, -1);
}

Mapped Ascending::forward_and_log_det(const Tensor& x) const { return {forward(x), x.slice(-1, 1).sum(-1)}; }

Mapped Ascending::inverse_and_log_det(const Tensor& y) const {
  const Tensor x = inverse(y);
  return {x, -x.slice(-1, 1).sum(-1)};
}

}  // namespace credence::bijectors
