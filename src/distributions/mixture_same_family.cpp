#include <ATen/ATen.h>
#include <ATen/TracerMode.h>
#include <credence/core/error.h>
#include <credence/distributions/bernoulli.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/one_hot_categorical.h>
#include <credence/math/functions.h>

#include "distributions/combining.h"
#include "distributions/in_batches.h"
#include "distributions/masses.h"
#include "distributions/quantile_search.h"

namespace credence::dist {
namespace {

Shape mixture_batch(const Categorical& weights, const Distribution& components) {
  const at::IntArrayRef shape = components.batch_shape();
  require(!shape.empty() && shape.back() == weights.categories(),
          "MixtureSameFamily: components has batch shape {}; it must end in the number of weights, {}", shape,
          weights.categories());
  const auto batch = broadcast_shapes(weights.batch_shape(), shape.slice(0, shape.size() - 1));
  if (!batch) {
    refuse("MixtureSameFamily: weights of batch shape {} do not broadcast with components of batch shape {}",
           weights.batch_shape(), shape);
  }
  return *batch;
}

Tensor added(const Tensor& a, const Tensor& b) { return a + b; }

bool mixes_classes(const Distribution& d) {
  if (d.is<MixtureSameFamily>()) return mixes_classes(d.as<MixtureSameFamily>().components());
  return d.is<Categorical>() || d.is<OneHotCategorical>();
}

/// The logits of independent binary elements. Undefined for any other distribution.
Tensor binary_logits(const Distribution& d) {
  if (d.is<Independent>()) return binary_logits(d.as<Independent>().base());
  return d.is<Bernoulli>() ? d.as<Bernoulli>().logits() : Tensor();
}

}  // namespace

Tensor class_probs(const Distribution& distribution) {
  if (distribution.is<Categorical>()) return distribution.as<Categorical>().probs();
  if (distribution.is<OneHotCategorical>()) return distribution.mean();
  if (distribution.is<Independent>()) return class_probs(distribution.as<Independent>().base());
  if (!distribution.is<MixtureSameFamily>()) {
    refuse("class_probs: it was given {}; it needs a Categorical, a OneHotCategorical or a mixture of them",
           distribution.name());
  }
  const auto mixture = distribution.as<MixtureSameFamily>();
  const Tensor each = class_probs(mixture.components());
  const int64_t trailing = each.dim() - std::ssize(mixture.components().batch_shape());
  return (math::unsqueeze_back(mixture.weights().probs(), trailing) * each).sum(-1 - trailing);
}

MixtureSameFamily::MixtureSameFamily(Categorical weights, Distribution components)
    : Family(mixture_batch(weights, components), components.event_shape(),
             joined(components.parameters(), {weights.logits()})),
      weights_(std::move(weights)),
      components_(std::move(components)) {}

Tensor MixtureSameFamily::in_blocks(const Tensor& weights, int64_t elements, const Partial& partial,
                                    Tensor (*combine)(const Tensor&, const Tensor&)) const {
  constexpr int64_t kBlockElements = 1 << 20;
  const Tensor shares = weights.type_as(parameters().front());
  const int64_t count = weights_.categories();
  const int64_t block = std::max<int64_t>(kBlockElements / std::max<int64_t>(elements, 1), 1);
  // Autograd would keep every block anyway.
  if (block >= count || (at::GradMode::is_enabled() && requires_grad()) || !can_be_split(components_.family()))
    return partial(shares, components_);
  const int64_t axis = std::ssize(components_.batch_shape()) - 1;
  Tensor total;
  for (int64_t start = 0; start < count; start += block) {
    const int64_t length = std::min(block, count - start);
    const Tensor part = partial(shares.narrow(-1, start, length),
                                components_.map_batch([&](const Tensor& t) { return t.narrow(axis, start, length); }));
    total = total.defined() ? combine(total, part) : part;
  }
  return total;
}

Tensor MixtureSameFamily::average(int64_t elements, int64_t trailing,
                                  const std::function<Tensor(const Distribution&)>& statistic) const {
  const auto partial = [&](const Tensor& weights, const Distribution& components) {
    return (math::unsqueeze_back(weights, trailing) * statistic(components)).sum(-1 - trailing);
  };
  return in_blocks(weights_.probs(), elements, partial, added);
}

int64_t MixtureSameFamily::elements_with(const Tensor& value) const {
  const Shape own = concatenate(batch_shape(), event_shape());
  return c10::multiply_integers(value.defined() ? at::infer_size(own, value.sizes()) : own);
}

int64_t MixtureSameFamily::cost() const { return weights_.categories() * c10::multiply_integers(event_shape()); }

Support MixtureSameFamily::support() const {
  Support each = components_.support();
  const Shape shape = concatenate(components_.batch_shape(), event_shape());
  const int64_t axis = -1 - std::ssize(event_shape());
  if (each.low.defined() && each.low.dim() >= -axis) each.low = each.low.expand(shape).amin(axis);
  if (each.high.defined() && each.high.dim() >= -axis) each.high = each.high.expand(shape).amax(axis);
  if (!each.bijector || each.bijector->parameters().empty()) return each;
  if (each.bijector->output_rank() == 0) return support_within(each, each.low, each.high);
  // A map of whole events stays only if all the components share it.
  const auto is_shared = [&](const Tensor& parameter) { return parameter.dim() < -axis; };
  if (!std::ranges::all_of(each.bijector->parameters(), is_shared)) each.bijector.reset();
  return each;
}

Tensor MixtureSameFamily::mean() const {
  // Under shared weights a moment is a few long passes, which ATen runs as quickly.
  if (!weights_.batch_shape().empty() && suits_batches(*this, {}, cost()))
    return in_batches(*this, {}, cost(), [](const Distribution& part, const Tensor&) { return part.mean(); });
  return average(elements_with({}), std::ssize(event_shape()), &Distribution::mean);
}

Tensor MixtureSameFamily::variance() const {
  if (!weights_.batch_shape().empty() && suits_batches(*this, {}, cost()))
    return in_batches(*this, {}, cost(), [](const Distribution& part, const Tensor&) { return part.variance(); });
  const int64_t rank = std::ssize(event_shape());
  // A mixture of binary elements is binary too.
  if (binary_logits(components_).defined())
    return mean() *
           average(elements_with({}), rank, [](const Distribution& c) { return (-binary_logits(c)).sigmoid(); });
  const Tensor centre = mean().unsqueeze(-1 - rank);
  return average(elements_with({}), rank,
                 [&](const Distribution& c) { return c.variance() + (c.mean() - centre).square(); });
}

Tensor MixtureSameFamily::covariance() const {
  if (event_shape().size() != 1) lacks("covariance");
  const Tensor centre = mean().unsqueeze(-2);
  return average(elements_with({}) * event_shape().front(), 2, [&](const Distribution& c) {
    const Tensor offset = c.mean() - centre;
    return c.covariance() + offset.unsqueeze(-1) * offset.unsqueeze(-2);
  });
}

Tensor MixtureSameFamily::mode() const {
  // The mode of several labels together is not that of each, but one label may be an event of shape [1].
  if (components_.is<Independent>() && c10::multiply_integers(event_shape()) == 1) return marginals().mode();
  if (!mixes_classes(components_)) lacks("mode");
  const Tensor logits = class_probs(*this).log();
  return event_shape().empty() ? Categorical(logits, Validate::kNo).mode()
                               : OneHotCategorical(logits, Validate::kNo).mode();
}

Distribution MixtureSameFamily::marginals() const {
  const int64_t rank = std::ssize(event_shape());
  const int64_t axis = std::ssize(components_.batch_shape()) - 1;
  const Tensor logits = math::unsqueeze_back(weights_.logits(), rank).movedim(-1 - rank, -1);
  return MixtureSameFamily(Categorical(logits, Validate::kNo), components_.marginals().map_batch([&](const Tensor& t) {
    return t.movedim(axis, axis + rank);
  }));
}

Distribution MixtureSameFamily::map_batch(const BatchMap& map) const {
  const Distribution components = broadcast_with(components_, weights_.logits());
  Tensor template_row;  // has the batch shape, in a way that a TorchScript trace can follow
  const Distribution mapped = components.map_batch([&](const Tensor& t) {
    template_row = t;
    return map(t);
  });
  while (template_row.dim() > std::ssize(batch_shape()) + 1) template_row = template_row.select(-1, 0);
  return MixtureSameFamily(Categorical(map(weights_.logits().expand_as(template_row)), Validate::kNo), mapped);
}

Tensor MixtureSameFamily::draw(at::IntArrayRef shape, const Generator& generator) const {
  // Each draw picks its component's parameters, so the others are not sampled if that can be helped.
  const int64_t axis = std::ssize(shape) + std::ssize(batch_shape());
  const int64_t missing = axis + 1 - std::ssize(components_.batch_shape());
  // Shared weights are searched as one table, but that takes the batch's sizes, which a trace would keep.
  const bool is_one_table = weights_.batch_shape().empty() && !at::tracer::impl::is_dispatch_enabled();
  const Tensor choice =
      is_one_table || !can_be_split(components_.family())
          ? sample_over(weights_, batch_shape(), shape, generator)
          : broadcast_with(weights_, batch_template(components_).select(-1, 0)).sample(shape, generator);
  const auto chosen_from = [&](const Tensor& all) {
    return all.take_along_dim(math::unsqueeze_back(choice, all.dim() - axis), axis).squeeze(axis);
  };
  const auto pick = [&](const Tensor& t) { return chosen_from(math::expand_front(t, Shape(missing, 1))); };
  if (const auto chosen = try_map_batch(components_.family(), pick)) return chosen->sample({}, generator);
  return chosen_from(sample_over(components_, concatenate(batch_shape(), {weights_.categories()}), shape, generator));
}

Tensor MixtureSameFamily::log_density(const Tensor& value) const {
  if (suits_batches(*this, value, cost())) return in_batches(*this, value, cost(), unchecked_log_prob);
  const Tensor spread = value.unsqueeze(-1 - std::ssize(event_shape()));
  const auto partial = [&](const Tensor& log_weights, const Distribution& components) {
    return math::log_sum_exp(components.log_prob(spread) + log_weights, -1);
  };
  return in_blocks(weights_.log_probs(), elements_with(value), partial, at::logaddexp);
}

Tensor MixtureSameFamily::log_tail(const Tensor& value, Tensor (Distribution::*tail)(const Operand&) const) const {
  if (suits_batches(*this, value, cost())) return in_batches(*this, value, cost(), tail);
  const auto partial = [&](const Tensor& log_weights, const Distribution& components) {
    return math::log_sum_exp((components.*tail)(value.unsqueeze(-1)) + log_weights, -1);
  };
  return in_blocks(weights_.log_probs(), elements_with(value), partial, at::logaddexp).clamp_max(0);
}

Tensor MixtureSameFamily::log_below(const Tensor& value) const { return log_tail(value, &Distribution::log_cdf); }
Tensor MixtureSameFamily::log_above(const Tensor& value) const { return log_tail(value, &Distribution::log_survival); }

Tensor MixtureSameFamily::probability_below(const Tensor& value) const {
  if (suits_batches(*this, value, cost())) return in_batches(*this, value, cost(), &Distribution::cdf);
  return average(elements_with(value), 0, [&](const Distribution& c) { return c.cdf(value.unsqueeze(-1)); })
      .clamp_max(1);
}

Tensor MixtureSameFamily::value_at(const Tensor& probability) const {
  if (masses_of(components_) == Masses::kWhole && is_counted(support())) return count_quantile(*this, probability);
  Tensor x;
  {
    const at::NoGradGuard no_grad;
    // The mixture's quantile lies between the least and the greatest of its components'.
    const auto extremes = [&](const Tensor& /*weights*/, const Distribution& components) {
      const Tensor each = components.quantile(probability.unsqueeze(-1));
      return at::stack({-each.amin(-1), each.amax(-1)});
    };
    const Tensor ends = in_blocks(weights_.logits(), elements_with(probability), extremes, at::maximum);
    x = quantile_between(*this, probability, -ends[0], ends[1]);
  }
  return components_.is_reparameterized() ? with_quantile_gradient(x, probability) : x;
}

}  // namespace credence::dist
