#include "distributions/combining.h"

#include <credence/replay/primitives.h>

#include <algorithm>

#include "distributions/masses.h"

#include "distributions/optional_methods.h"

namespace credence::dist {

Support support_within(const Support& like, const Tensor& low, const Tensor& high) {
  const auto kept = [](const Tensor& bound) {
    return bound.defined() && !replay::holds(bound.abs() == kInfinity) ? bound : Tensor();
  };
  const auto is_finite = [](const Tensor& bound) { return !bound.defined() || replay::holds(bound.abs() < kInfinity); };
  const Tensor least = kept(low);
  const Tensor most = kept(high);
  if (like.is_integer) return Support::integers(least, most);
  if (!like.bijector) return {"set with atoms", std::nullopt, least, most};
  // No one map serves a batch whose members are bounded on different sides.
  if (!is_finite(least) || !is_finite(most)) return {"intervals", std::nullopt, least, most};
  if (least.defined()) return most.defined() ? Support::between(least, most) : Support::above(least);
  return most.defined() ? Support::below(most) : Support::real();
}

std::optional<Support> support_if_given(const Distribution& d) { return if_family_has(&Distribution::support, d); }

Tensor bound_or(const Tensor& bound, double otherwise, const at::TensorOptions& options) {
  return (bound.defined() ? Operand(bound) : Operand(otherwise)).to(options);
}

at::TensorOptions common_options(const std::vector<Tensor>& tensors) {
  const auto rank = [](const Tensor& t) {
    return std::tuple(t.is_floating_point(), !t.is_cpu(), t.dim() > 0, t.element_size());
  };
  return std::ranges::max_element(tensors, {}, rank)->options();
}

std::vector<Tensor> joined(std::vector<Tensor> first, const std::vector<Tensor>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape scalar_batch(std::string_view owner, const Distribution& base, const std::vector<Tensor>& others) {
  if (!base.event_shape().empty()) refuse("{}: the base is {}; its event must be a scalar", owner, base);
  if (masses_of(base) == Masses::kMoved) {
    refuse("{}: the base is {}, whose point masses a bijector has moved; apply {} before the bijector", owner, base,
           owner);
  }
  Shape batch = base.batch_shape();
  for (const Tensor& other : others) {
    const auto next = broadcast_shapes(batch, other.sizes());
    if (!next) refuse("{}: an argument of shape {} does not broadcast with the batch {}", owner, other.sizes(), batch);
    batch = *next;
  }
  return batch;
}

Tensor log_tail_of(const Distribution& base, const Tensor& x, TailSide side) {
  constexpr double kOrdinary = 0.618;  // unlikely to be the end of a support
  const bool is_below = side == TailSide::kBelow;
  const auto tail = [&](const Tensor& y) { return is_below ? base.log_cdf(y) : base.log_survival(y); };
  const Tensor is_usual = x.abs() != kInfinity;
  if (surely(is_usual)) return tail(x);
  return where_inside(is_usual, x, kOrdinary, tail, at::where(is_below ? x > 0 : x < 0, 0, log_impossible(x)));
}

Tensor just_below(const Support& support, const Tensor& x) {
  if (support.bijector) return x;
  if (support.is_integer) return x.detach().ceil() - 1;
  const Tensor step = at::nextafter(x.detach(), at::full_like(x, -kInfinity)) - x.detach();
  return x + step.nan_to_num(0, 0, 0);
}

Tensor restore_bounds(const Tensor& x, const Tensor& low, const Tensor& high) {
  if (at::result_type(x, low) != at::kDouble) return x;
  Tensor restored = x;
  for (const Tensor& bound : {low.detach(), high.detach()}) {
    const Tensor rounded = bound.to(at::kFloat).type_as(bound);
    // A whole number may be a value in its own right.
    const Tensor is_kept = (rounded == bound).logical_or(rounded == rounded.floor());
    if (!surely(is_kept)) restored = restored + at::where(is_kept.logical_or(x != rounded), 0, bound - rounded);
  }
  return restored;
}

Tensor log_probability_between(const Distribution& base, const Tensor& a, const Tensor& b) {
  const Tensor below_a = log_tail_of(base, a, TailSide::kBelow);
  const Tensor is_upper = below_a > -std::numbers::ln2;
  const Tensor whole =
      at::where(is_upper, log_tail_of(base, a, TailSide::kAbove), log_tail_of(base, b, TailSide::kBelow));
  const Tensor part = at::where(is_upper, log_tail_of(base, b, TailSide::kAbove), below_a);
  const Tensor is_empty = part >= whole;
  return at::where(is_empty, -kInfinity, whole + math::log1m_exp(at::where(is_empty, -1, part - whole)));
}

bool is_counted(const Support& support) {
  return support.is_integer && support.low.defined() && replay::holds(support.low > -kInfinity);
}

std::vector<Tensor> beside(const Distribution& base, std::string_view owner, std::initializer_list<Operand> operands) {
  std::vector<Tensor> deciding = base.parameters();
  for (const Operand& operand : operands) {
    if (operand.is_number()) continue;
    require(operand.tensor().defined(), "{}: a tensor argument is undefined", owner);
    deciding.push_back(operand.tensor());
  }
  const at::TensorOptions options = common_options(deciding);
  std::vector<Tensor> tensors;
  for (const Operand& operand : operands) tensors.push_back(operand.to(options));
  return tensors;
}

Tensor batch_template(const Distribution& d) {
  Tensor member;
  std::ignore = d.map_batch([&](const Tensor& t) { return member = t; });
  while (member.dim() > std::ssize(d.batch_shape())) member = member.select(-1, 0);
  return member;
}

Distribution broadcast_with(const Distribution& d, const Tensor& like) {
  if (broadcast_shapes(d.batch_shape(), like.sizes()) == d.batch_shape()) return d;
  return d.map_batch([&, rank = std::ssize(d.batch_shape())](const Tensor& t) {
    return at::broadcast_tensors({t, math::unsqueeze_back(like, t.dim() - rank)}).front();
  });
}

std::vector<Distribution> broadcast_together(std::vector<Distribution> parts) {
  if (std::ranges::adjacent_find(parts, std::not_equal_to(), &Distribution::batch_shape) == parts.end()) return parts;
  std::vector<Tensor> templates;
  std::ranges::transform(parts, std::back_inserter(templates), batch_template);
  const Tensor like = at::broadcast_tensors(templates).front();
  for (Distribution& part : parts) part = broadcast_with(part, like);
  return parts;
}

Tensor sample_over(const Distribution& d, const Shape& batch, at::IntArrayRef shape, const Generator& generator) {
  const at::IntArrayRef whole = batch;
  const size_t extra = batch.size() - d.batch_shape().size();
  if (whole.slice(extra) != at::IntArrayRef(d.batch_shape())) return d.expand(batch).sample(shape, generator);
  return d.sample(concatenate(shape, whole.slice(0, extra)), generator);
}

}  // namespace credence::dist
