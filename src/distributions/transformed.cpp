#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/transformed.h>
#include <credence/math/functions.h>

#include <limits>

namespace credence::dist {
namespace {

std::pair<Shape, Shape> transformed_shapes(const Distribution& base, const Bijector& bijector) {
  const int64_t rank = std::ssize(base.event_shape());
  if (rank < bijector.input_rank()) {
    refuse("Transformed: {} acts on {} dimensions, but the base has event shape {}; wrap it in Independent",
           bijector.name(), bijector.input_rank(), base.event_shape());
  }
  const at::NoGradGuard no_grad;
  const Shape shape = bijector.forward(at::zeros(base.event_shape(), base.options())).sizes().vec();
  const auto split = shape.end() - (rank + bijector.output_rank() - bijector.input_rank());
  const auto batch = broadcast_shapes(base.batch_shape(), Shape(shape.begin(), split));
  if (!batch || (bijector.input_rank() == bijector.output_rank() && Shape(split, shape.end()) != base.event_shape())) {
    refuse("Transformed: the parameters of {} do not broadcast with {}", bijector.name(), base);
  }
  return {*batch, Shape(split, shape.end())};
}

std::vector<Tensor> transformed_parameters(const Distribution& base, const Bijector& bijector) {
  std::vector<Tensor> parameters = base.parameters();
  for (const Tensor& parameter : bijector.parameters()) parameters.push_back(parameter);
  return parameters;
}

}  // namespace

Transformed::Transformed(const Distribution& base, const Bijector& bijector)
    : Transformed(base, bijector, transformed_shapes(base, bijector)) {}

Transformed::Transformed(const Distribution& base, Bijector bijector, const std::pair<Shape, Shape>& batch_and_event)
    : Family(batch_and_event.first, batch_and_event.second, transformed_parameters(base, bijector)),
      base_(base.expand(batch_and_event.first)),
      bijector_(std::move(bijector)) {}

Distribution Transformed::map_batch(const BatchMap& map) const {
  for (const Tensor& parameter : bijector_.parameters()) {
    if (parameter.dim() <= std::ssize(event_shape())) continue;
    refuse(
        "{} cannot be split into batches: its bijector has a parameter of shape {}, which spans the batch. Move that "
        "parameter into the base distribution",
        name(), parameter.sizes());
  }
  return Transformed(base_.map_batch(map), bijector_);
}

Tensor Transformed::draw(at::IntArrayRef shape, const Generator& generator) const {
  return bijector_.forward(base_.sample(shape, generator));
}

// No inverse is taken, so the density stays right where the bijector saturates.
Draw Transformed::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const auto [x, log_prob] = base_.sample_and_log_prob(shape, generator);
  const auto [y, log_det] = bijector_.forward_and_log_det(x);
  return {y, log_prob - math::sum_last(log_det, outer_rank())};
}

Tensor Transformed::log_density(const Tensor& value) const {
  const auto [x, log_det] = bijector_.inverse_and_log_det(value);
  // A value outside the bijector's range has no finite preimage. A stand-in keeps NaN out of the base's gradients.
  const Tensor has_preimage = x.isfinite();
  const Tensor inside = base_.log_prob(at::where(has_preimage, x, 0)) + math::sum_last(log_det, outer_rank());
  const Tensor outside = math::sum_last(has_preimage.logical_not(), std::ssize(base_.event_shape())) != 0;
  return at::where(outside, -std::numeric_limits<double>::infinity(), inside);
}

}  // namespace credence::dist
