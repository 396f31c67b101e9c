#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/layers/distribution_layer.h>

#include <algorithm>

namespace credence::layers {
namespace {

/// Training would give all rows the same draw, and prediction would take that one draw for the whole distribution.
Tensor draw_without_rows(const Distribution& distribution) {
  Pass& pass = Pass::current();
  if (pass.purpose == Pass::Purpose::kForward) return pass.sample(distribution);
  refuse(
      "the input is a draw from {}, which has no rows. If that comes from a Variable, set "
      "VariableOptions::for_each_row",
      distribution);
}

}  // namespace

Distribution DistributionLayer::forward(const Tensor& x) {
  check_input(x);
  const Distribution output = as_own(distribution(as_real(x)));
  const ToTensor choice = conversion();
  return (x.dim() == 1 && choice.kind() == ToTensor::kSample ? ToTensor(draw_without_rows) : choice)
      .attached_to(output);
}

EventLayer::EventLayer(EventOptions options) : options(std::move(options)) {
  const Shape& shape = this->options.event_shape();
  require(std::ranges::all_of(shape, [](int64_t size) { return size > 0; }),
          "EventOptions: event_shape is {}; every size must be positive", shape);
}

int64_t EventLayer::event_size() const { return c10::multiply_integers(options.event_shape()); }

Tensor EventLayer::event_block(const Tensor& x, int64_t block) const {
  Tensor flat = x.sizes().back() == event_size() ? x : x.narrow(-1, block * event_size(), event_size());
  if (event_rank() == 1) return flat;
  return event_rank() == 0 ? flat.squeeze(-1) : flat.unflatten(-1, options.event_shape());
}

Distribution EventLayer::independent(Distribution base) const {
  return dist::Independent(std::move(base), event_rank());
}

void EventLayer::require_vector_event() const {
  require(event_rank() == 1, "{}: event_shape is {}; it must be one size", type_name(module()), options.event_shape());
}

std::string EventLayer::describe() const {
  return options.to_tensor().described_after(fmt::format("event_shape={}", options.event_shape()));
}

}  // namespace credence::layers
