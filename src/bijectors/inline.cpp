#include <ATen/ATen.h>
#include <credence/bijectors/inline.h>
#include <credence/core/error.h>

#include "bijectors/events.h"

namespace credence::bijectors {

Inline::Inline(Function forward, Function inverse, Function log_det, InlineOptions options)
    : forward_(std::move(forward)),
      inverse_(std::move(inverse)),
      log_det_(std::move(log_det)),
      options_(std::move(options)) {
  require(forward_ && inverse_ && log_det_, "{}: a function is empty; it needs all three", options_.name);
  require(options_.input_rank >= 0 && options_.output_rank >= 0,
          "{}: input_rank is {} and output_rank is {}; neither may be negative", options_.name, options_.input_rank,
          options_.output_rank);
}

Tensor Inline::log_det_at(const Tensor& x, const Tensor& batch) const {
  const Tensor log_det = log_det_(x);
  require(broadcast_shapes(log_det.sizes(), batch.sizes()) == batch.sizes().vec(),
          "{}: log_det gave shape {}; it must broadcast to the batch shape {}", options_.name, log_det.sizes(),
          batch.sizes());
  return log_det.type_as(batch).expand_as(batch);
}

Mapped Inline::forward_and_log_det(const Tensor& x) const {
  const Tensor y = forward(x);
  return {y, log_det_at(x, events::zero_per_event(y, output_rank()))};
}

Mapped Inline::inverse_and_log_det(const Tensor& y) const {
  const Tensor x = inverse(y);
  return {x, -log_det_at(x, events::zero_per_event(x, input_rank()))};
}

}  // namespace credence::bijectors
