#include <ATen/ATen.h>
#include <credence/bijectors/all.h>
#include <credence/core/error.h>
#include <credence/distributions/rescaled.h>
#include <credence/math/functions.h>

#include "distributions/combining.h"

namespace credence::dist {

Rescaled::Rescaled(Distribution base, Tensor shift, Tensor scale, Validate validate)
    : Family(base.batch_shape(), base.event_shape(), joined(base.parameters(), {shift, scale})),
      base_(std::move(base)),
      shift_(std::move(shift)),
      scale_(std::move(scale)) {
  const Shape shape = concatenate(batch_shape(), event_shape());
  require(shift_.sizes() == scale_.sizes() && broadcast_shapes(shift_.sizes(), shape) == shape,
          "Rescaled: shift has shape {} and scale {}; they must be equal, and broadcast to {}", shift_.sizes(),
          scale_.sizes(), shape);
  if (validate == Validate::kNo) return;
  require_finite("Rescaled", "shift", shift_);
  require_positive("Rescaled", "scale", scale_);
  const auto range = support_if_given(base_);
  require(!range || !range->is_integer, "Rescaled: the base is {}; it must have a density", base_.name());
}

Support Rescaled::support() const {
  Support range = base_.support();
  if (range.name == Support::real().name) return range;
  range.name = "image of " + range.name;
  for (Tensor* bound : {&range.low, &range.high}) {
    if (bound->defined()) *bound = outward(*bound);
  }
  if (range.bijector)
    range.bijector = bijectors::Chain({bijectors::Shift(shift_), bijectors::Scale(scale_), *range.bijector});
  return range;
}

Tensor Rescaled::log_volume() const {
  return math::sum_last(scale_.log() + at::zeros(event_shape(), scale_.options()), std::ssize(event_shape()));
}

Tensor Rescaled::covariance() const {
  const Tensor scale = at::atleast_1d(scale_);
  return base_.covariance() * scale.unsqueeze(-1) * scale.unsqueeze(-2);
}

Distribution Rescaled::marginals() const { return Rescaled(base_.marginals(), shift_, scale_, Validate::kNo); }

Distribution Rescaled::map_batch(const BatchMap& map) const {
  Distribution base = base_.map_batch(map);
  const auto mapped = [&](const Tensor& units) {
    if (units.dim() <= std::ssize(event_shape())) return units.type_as(base.parameters().front());
    return map(units.expand(concatenate(batch_shape(), event_shape())));
  };
  Tensor shift = mapped(shift_);
  Tensor scale = mapped(scale_);
  return Rescaled(std::move(base), std::move(shift), std::move(scale), Validate::kNo);
}

}  // namespace credence::dist
