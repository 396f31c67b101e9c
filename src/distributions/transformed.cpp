#include <ATen/ATen.h>
#include <credence/bijectors/chain.h>
#include <credence/bijectors/scalar_maps.h>
#include <credence/core/error.h>
#include <credence/distributions/all_combinators.h>
#include <credence/math/functions.h>
#include <credence/replay/primitives.h>

#include "distributions/combining.h"
#include "distributions/transformed_checks.h"

namespace credence::dist {
namespace {

/// The shift and the scale of an affine map of single numbers.
std::vector<Tensor> shift_and_scale(const Bijector& bijector, const at::TensorOptions& options) {
  if (bijector.name() == "Affine") return bijector.parameters();
  // A difference of two values would lose the scale's digits to a large shift, so it gives only the sign.
  const auto [shift, log_scale] = bijector.forward_and_log_det(at::zeros({}, options));
  const Tensor far = at::full({}, 1e30, options);
  return {shift, log_scale.exp() * (bijector.forward(far) - bijector.forward(-far)).detach().sign()};
}

/// A base of plain numbers takes the dtype and device of the bijector's tensors.
Distribution base_beside(const Distribution& base, const Bijector& bijector) {
  const auto has_dimensions = [](const Tensor& t) { return t.is_floating_point() && t.dim() > 0; };
  const std::vector<Tensor> own = bijector.parameters();
  const bool follows =
      std::ranges::none_of(base.parameters(), has_dimensions) && std::ranges::any_of(own, has_dimensions);
  return follows ? base.to(common_options(own)) : base;
}

/// Its shape is the bijector's own batch shape, then the event shape.
Tensor image_of_zeros(const Distribution& base, const Bijector& bijector) {
  if (std::ssize(base.event_shape()) < bijector.input_rank()) {
    refuse("Transformed: {} acts on {} dimensions, but the base has event shape {}; wrap it in Independent",
           bijector.name(), bijector.input_rank(), base.event_shape());
  }
  const at::NoGradGuard no_grad;
  return bijector.forward(at::zeros(base.event_shape(), base.options()));
}

Shape transformed_event(const Distribution& base, const Bijector& bijector, const Tensor& image) {
  const int64_t rank = std::ssize(base.event_shape()) + bijector.output_rank() - bijector.input_rank();
  const at::IntArrayRef event = image.sizes().slice(image.dim() - rank);
  if (!broadcast_shapes(base.batch_shape(), image.sizes().slice(0, image.dim() - rank)) ||
      (bijector.output_rank() == 0 && event != at::IntArrayRef(base.event_shape()))) {
    refuse("Transformed: the parameters of {} do not broadcast with {}", bijector.name(), base);
  }
  return event.vec();
}

}  // namespace

Transformed::Transformed(const Distribution& base, const Bijector& bijector)
    : Transformed(base_beside(base, bijector), bijector, image_of_zeros(base, bijector)) {
  refuse_outside_domain(base_, bijector_);
}

Transformed::Transformed(const Distribution& base, Bijector bijector, Tensor image)
    : Family({}, transformed_event(base, bijector, image), joined(base.parameters(), bijector.parameters())),
      base_(base),
      bijector_(std::move(bijector)),
      is_discrete_(has_masses(base)) {
  for (size_t i = 0; i < event_shape().size(); ++i) image = image.select(-1, 0);
  base_ = broadcast_with(base, image);
  replace(base_.batch_shape(), parameters());
  if (!is_discrete_) refuse_tied_elements(base, bijector_);
}

Distribution Transformed::map_batch(const BatchMap& map) const {
  const int64_t rank = std::ssize(event_shape());
  // The domain is not checked again, since the map may give tensors that are yet to be filled.
  if (const Tensor image = image_of_zeros(base_, bijector_); image.dim() == rank)
    return Transformed(base_.map_batch(map), bijector_, image);
  if (!is_scalar_map() || !is_affine(bijector_)) {
    refuse(
        "{} cannot be split into batches, because its bijector has a batch of its own, which only Shift, Scale and "
        "Affine may have. Give those a Transformed of their own, or move the parameters into the base distribution",
        name());
  }
  const Tensor like = math::unsqueeze_back(batch_template(base_), rank);
  const Distribution base = base_.map_batch(map);
  std::vector<Tensor> terms = shift_and_scale(bijector_, options());
  for (Tensor& term : terms) term = map(at::broadcast_tensors({Operand(term).to(options()), like}).front());
  return Transformed(base, bijectors::Affine(terms[0], terms[1], Validate::kNo));
}

void Transformed::require_affine(std::string_view method) const {
  if (!is_affine(bijector_)) refuse("{} has no {}(): the bijector is not affine", name(), method);
}

Tensor Transformed::mean() const {
  require_affine("mean");
  return bijector_.forward(base_.mean());
}

Tensor Transformed::mode() const {
  require_affine("mode");
  return bijector_.forward(Operand(base_.mode()).to(options()));
}

Tensor Transformed::entropy() const {
  require_affine("entropy");
  if (is_discrete_) return base_.entropy();
  const Tensor log_det = bijector_.forward_and_log_det(at::zeros(base_.event_shape(), options())).log_det;
  return base_.entropy() + math::sum_last(log_det, outer_rank());
}

Tensor Transformed::variance() const {
  require_affine("variance");
  if (is_scalar_map()) return base_.variance() * shift_and_scale(bijector_, options())[1].square();
  if (event_shape().size() != 1 || base_.event_shape().size() != 1) lacks("variance");
  return covariance().diagonal(0, -2, -1);
}

Tensor Transformed::covariance() const {
  require_affine("covariance");
  if (event_shape().size() != 1 || base_.event_shape().size() != 1) lacks("covariance");
  // Column j of the matrix is f(e_j) - f(0), in float64 so that a large shift leaves it some digits.
  const Tensor identity = at::eye(base_.event_shape().front(), options().dtype(at::kDouble));
  const Tensor units = math::unsqueeze_back(identity, std::ssize(batch_shape())).movedim(1, -1);
  const Tensor columns = bijector_.forward(units) - bijector_.forward(at::zeros_like(units));
  const Tensor matrix = Operand(columns.movedim(0, -1)).to(options());
  return matrix.matmul(base_.covariance()).matmul(matrix.mT());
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
