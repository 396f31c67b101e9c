#include <ATen/ATen.h>
#include <credence/bijectors/chain.h>
#include <credence/core/error.h>
#include <credence/distributions/all_combinators.h>
#include <credence/math/functions.h>
#include <credence/replay/primitives.h>

#include "distributions/combining.h"
#include "distributions/masses.h"

namespace credence::dist {
namespace {

/// Its shape is the bijector's own batch shape, then the event shape.
Tensor image_of_zeros(const Distribution& base, const Bijector& bijector) {
  const at::NoGradGuard no_grad;
  return bijector.forward(at::zeros(base.event_shape(), base.options()));
}

std::pair<Shape, Shape> transformed_shapes(const Distribution& base, const Bijector& bijector) {
  const int64_t rank = std::ssize(base.event_shape());
  if (rank < bijector.input_rank()) {
    refuse("Transformed: {} acts on {} dimensions, but the base has event shape {}; wrap it in Independent",
           bijector.name(), bijector.input_rank(), base.event_shape());
  }
  const Shape shape = image_of_zeros(base, bijector).sizes().vec();
  const auto split = shape.end() - (rank + bijector.output_rank() - bijector.input_rank());
  const auto batch = broadcast_shapes(base.batch_shape(), Shape(shape.begin(), split));
  if (!batch || (bijector.output_rank() == 0 && Shape(split, shape.end()) != base.event_shape())) {
    refuse("Transformed: the parameters of {} do not broadcast with {}", bijector.name(), base);
  }
  return {*batch, Shape(split, shape.end())};
}

/// Masses away from the whole numbers could not be found again after rounding.
bool has_masses(const Distribution& base) {
  const Masses masses = masses_of(base);
  if (masses != Masses::kNone && masses != Masses::kWhole) {
    refuse("Transformed: {} has point masses that are not on whole numbers; transform its outcomes or its base instead",
           base.name());
  }
  return masses == Masses::kWhole;
}

/// The Jacobian of an elementwise map counts every element, but these densities are over fewer free coordinates.
void refuse_tied_elements(const Distribution& base, const Bijector& bijector) {
  if (base.event_shape().empty() || bijector.input_rank() > 0) return;
  if (bijector.name() == "Identity" || bijector.name() == "Shift") return;
  const std::optional<Support> support = support_if_given(base);
  if (!support) return;
  for (const char* tied :
       {"simplex", "positive definite", "correlation matrices", "correlation Cholesky factors", "unit sphere"}) {
    require(support->name != tied,
            "Transformed: {} maps each element alone, but the elements of {} are tied together (support: {})",
            bijector.name(), base.name(), tied);
  }
}

}  // namespace

Transformed::Transformed(const Distribution& base, const Bijector& bijector)
    : Transformed(base, bijector, transformed_shapes(base, bijector)) {}

Transformed::Transformed(const Distribution& base, Bijector bijector, const std::pair<Shape, Shape>& batch_and_event)
    : Family(batch_and_event.first, batch_and_event.second, joined(base.parameters(), bijector.parameters())),
      base_(base.expand(batch_and_event.first)),
      bijector_(std::move(bijector)),
      is_discrete_(has_masses(base)) {
  if (!is_discrete_) refuse_tied_elements(base, bijector_);
}

Distribution Transformed::map_batch(const BatchMap& map) const {
  if (image_of_zeros(base_, bijector_).dim() > std::ssize(event_shape())) {
    refuse(
        "{} cannot be split into batches, because its bijector has a batch of its own. Move those parameters into the "
        "base distribution",
        name());
  }
  return Transformed(base_.map_batch(map), bijector_);
}

Tensor Transformed::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor x = base_.sample(shape, generator);
  return bijector_.forward(x.is_floating_point() ? x : x.to(options()));
}

// No inverse is taken, so the density stays right where the bijector saturates.
Draw Transformed::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const auto [x, log_prob] = base_.sample_and_log_prob(shape, generator);
  if (is_discrete_) return {bijector_.forward(x.to(options())), log_prob};
  const auto [y, log_det] = bijector_.forward_and_log_det(x);
  return {y, log_prob - math::sum_last(log_det, outer_rank())};
}

Tensor Transformed::preimage(const Tensor& value) const {
  Tensor x = bijector_.inverse(value);
  if (!is_discrete_) return x;
  const Tensor whole = x.detach().round();
  return at::where((x - whole).abs() <= 64 * epsilon_of(x) * (1 + whole.abs()), whole, x.detach());
}

Tensor Transformed::log_density(const Tensor& value) const {
  if (is_discrete_) {
    const Tensor x = preimage(value);
    return at::where(math::sum_last(x.isnan(), std::ssize(base_.event_shape())) == 0, base_.log_prob(x),
                     log_impossible(value, std::ssize(event_shape())));
  }
  // A value outside the range has no finite preimage, or one that does not lead back to it. The way back is not tried
  // for a map of whole events that keeps their shape: it may be a flow, for which that is dear.
  Tensor x;
  Tensor log_det;
  Tensor back;
  const auto invert = [&](const Tensor& y) {
    if (is_scalar_map()) {
      x = bijector_.inverse(y);
      const Mapped forth = bijector_.forward_and_log_det(x);
      back = forth.value.detach();
      log_det = -forth.log_det;
      return;
    }
    const Mapped inverse = bijector_.inverse_and_log_det(y);
    x = inverse.value;
    log_det = inverse.log_det;
    if (event_shape() != base_.event_shape()) back = bijector_.forward(x.detach()).detach();
  };
  invert(value);
  const Tensor is_finite = x.detach().abs() < kInfinity;
  const Tensor returns =
      back.defined() ? (back - value.detach()).abs_() <= value.detach().abs().clamp_min_(1).mul_(1e-3) : is_finite;
  if (surely(is_finite) && surely(returns)) return base_.log_prob(x) + math::sum_last(log_det, outer_rank());

  const Tensor is_inside = math::sum_last(is_finite.logical_not(), std::ssize(base_.event_shape())) +
                               math::sum_last(returns.logical_not(), std::ssize(event_shape())) ==
                           0;
  // Stand-ins keep NaN out of the gradients.
  if (is_scalar_map()) {
    invert(at::where(is_finite.logical_and(returns), value, bijector_.forward(at::full_like(x, 0.5)).detach()));
  }
  const Tensor inside = base_.log_prob(at::where(is_finite, x, 0.5)) + math::sum_last(log_det, outer_rank());
  return at::where(is_inside, inside, log_impossible(value, std::ssize(event_shape())));
}

Transformed::Image Transformed::image() const {
  const Support range = base_.support();
  const auto mapped = [&](const Tensor& bound, double infinity) {
    const Tensor end = bound_or(bound, infinity, options());
    const Tensor at_end = bijector_.forward(end);
    // A formula may meet inf / inf on the way to a finite limit.
    const double far = 1 / std::sqrt(tiny_of(end));
    return at::where(at_end.isnan(), bijector_.forward(end.clamp(-far, far)), at_end);
  };
  const Tensor first = mapped(range.low, -kInfinity);
  const Tensor last = mapped(range.high, kInfinity);
  return {at::minimum(first, last), at::maximum(first, last), last > first};
}

Transformed::Image Transformed::monotone_image(std::string_view method) const {
  if (!is_scalar_map()) lacks(method);
  const at::NoGradGuard no_grad;
  Image ends = image();
  if (!replay::holds(ends.low < ends.high)) {
    refuse("{} has no {}(): the bijector is not monotone on the support of the base", name(), method);
  }
  return ends;
}

Support Transformed::support() const {
  Support range = base_.support();
  Support mapped{"image of " + range.name};
  if (range.bijector) mapped.bijector = bijectors::Chain({bijector_, *range.bijector});
  if (!is_scalar_map()) return mapped;
  const Image ends = image();
  // A map such as 1 / x takes both ends of the line to one point, which bounds nothing.
  if (!replay::holds(ends.low < ends.high)) return mapped;
  const Support bounds = support_within({}, ends.low, ends.high);
  mapped.low = bounds.low;
  mapped.high = bounds.high;
  return mapped;
}

Distribution Transformed::marginals() const {
  if (!is_scalar_map()) lacks("marginals");
  return Transformed(base_.marginals(), bijector_);
}

Tensor Transformed::log_tail(const Tensor& value, bool is_below) const {
  const Image ends = monotone_image("cdf");
  const Tensor is_before = is_discrete_ ? (value < ends.low).logical_or(value == -kInfinity) : value <= ends.low;
  const Tensor is_after = value >= ends.high;
  const Tensor stand_in = bijector_.forward(at::full({}, 0.618, value.options())).detach();
  const Tensor x = preimage(at::where(is_before.logical_or(is_after), stand_in, value));
  Tensor tail = is_below ? base_.log_cdf(x) : base_.log_survival(x);
  if (!replay::holds(ends.is_increasing)) {
    const Tensor before = just_below(base_.support(), x);
    tail = at::where(ends.is_increasing, tail, is_below ? base_.log_survival(before) : base_.log_cdf(before));
  }
  return at::where(is_below ? is_before : is_after, -kInfinity, at::where(is_below ? is_after : is_before, 0, tail));
}

Tensor Transformed::log_below(const Tensor& value) const { return log_tail(value, true); }
Tensor Transformed::log_above(const Tensor& value) const { return log_tail(value, false); }

Tensor Transformed::value_at(const Tensor& probability) const {
  const Tensor is_increasing = monotone_image("quantile").is_increasing;
  if (replay::holds(is_increasing)) return bijector_.forward(base_.quantile(probability));
  // 1 - p loses the digits of a small p, and lands on the wrong side of an atom.
  if (!base_.support().bijector || !replay::holds(probability > 1e-4)) return Family::value_at(probability);
  return bijector_.forward(base_.quantile(at::where(is_increasing, probability, 1 - probability)));
}

}  // namespace credence::dist
