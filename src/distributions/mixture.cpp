#include <credence/distributions/mixture.h>

#include "distributions/combining.h"
#include "distributions/masses.h"

namespace credence::dist {

namespace {

Shape batch_of_components(const Categorical& weights, const std::vector<Distribution>& components) {
  require(std::ssize(components) == weights.categories(), "Mixture: there are {} components; it has {} weights",
          components.size(), weights.categories());
  Shape batch = weights.batch_shape();
  for (const Distribution& component : components) {
    const auto next = broadcast_shapes(batch, component.batch_shape());
    if (!next || component.event_shape() != components.front().event_shape()) {
      refuse("Mixture: a component is {}; it must have the event shape {}, and broadcast with the batch shape {}",
             component, components.front().event_shape(), batch);
    }
    const auto is_continuous = [](const Distribution& d) { return masses_of(d) == Masses::kNone; };
    if (is_continuous(component) != is_continuous(components.front())) {
      refuse(
          "Mixture: of {} and {}, only one has point masses, and a mass cannot be added to a density. For a mass at "
          "zero, use ZeroInflated",
          components.front().name(), component.name());
    }
    batch = *next;
  }
  return batch;
}

std::vector<Tensor> parameters_of_components(const Tensor& logits, const std::vector<Distribution>& components) {
  std::vector<Tensor> all{logits};
  for (const Distribution& component : components) all = joined(std::move(all), component.parameters());
  return all;
}

/// The weights and then the components, each with the whole batch.
std::vector<Distribution> whole_parts(const Mixture& mixture) {
  std::vector<Distribution> parts{mixture.weights()};
  parts.insert(parts.end(), mixture.components().begin(), mixture.components().end());
  return broadcast_together(std::move(parts));
}

}  // namespace

Mixture::Mixture(const Categorical& weights, const std::vector<Distribution>& components)
    : Mixture(weights, components, common_options(parameters_of_components(weights.logits(), components))) {}

Mixture::Mixture(const Categorical& weights, const std::vector<Distribution>& components,
                 const at::TensorOptions& options)
    : Family(batch_of_components(weights, components), components.empty() ? Shape() : components.front().event_shape(),
             parameters_of_components(Operand(weights.logits()).to(options), components)),
      weights_(parameters().front(), Validate::kNo) {
  for (const Distribution& component : components) components_.push_back(component.to(options));
}

std::string Mixture::name() const {
  std::vector<std::string> names;
  names.reserve(components_.size());
  for (const Distribution& component : components_) names.push_back(component.name());
  return fmt::format("Mixture({})", fmt::join(names, ", "));
}

bool Mixture::is_pure() const { return std::ranges::all_of(components_, &Distribution::is_pure); }

Support Mixture::support() const {
  const Support first = components_.front().support();
  Support kind = first;
  bool is_shared = first.bijector && first.bijector->parameters().empty();
  Tensor low = bound_or(first.low, -kInfinity, options());
  Tensor high = bound_or(first.high, kInfinity, options());
  for (const Distribution& component : components_) {
    const Support own = component.support();
    is_shared = is_shared && own.bijector && own.bijector->name() == first.bijector->name();
    kind.is_integer = kind.is_integer && own.is_integer;
    if (!own.bijector) kind.bijector.reset();
    low = at::minimum(low, bound_or(own.low, -kInfinity, options()));
    high = at::maximum(high, bound_or(own.high, kInfinity, options()));
  }
  return is_shared && first.bijector->output_rank() > 0 ? first : support_within(kind, low, high);
}

Tensor Mixture::average(int64_t trailing, const Statistic& statistic) const {
  const Tensor probs = weights_.probs();
  Tensor total = at::zeros({}, options());
  for (int64_t k = 0; const Distribution& component : components_) {
    total = total + weighted_log(math::unsqueeze_back(probs.select(-1, k++), trailing), statistic(component));
  }
  return total;
}

Tensor Mixture::log_average(const Statistic& log_statistic) const {
  const Tensor log_weights = weights_.log_probs();
  std::vector<Tensor> terms;
  terms.reserve(components_.size());
  for (const Distribution& component : components_) {
    terms.push_back(log_statistic(component) + log_weights.select(-1, std::ssize(terms)));
  }
  return math::log_sum_exp(at::stack(at::broadcast_tensors(terms)), 0);
}

Tensor Mixture::mean() const { return average(std::ssize(event_shape()), &Distribution::mean); }

Tensor Mixture::variance() const {
  const Tensor centre = mean();
  return average(std::ssize(event_shape()),
                 [&](const Distribution& c) { return c.variance() + (c.mean() - centre).square(); });
}

Tensor Mixture::covariance() const {
  if (event_shape().size() != 1) lacks("covariance");
  const Tensor centre = mean();
  return average(2, [&](const Distribution& c) {
    const Tensor offset = c.mean() - centre;
    return c.covariance() + offset.unsqueeze(-1) * offset.unsqueeze(-2);
  });
}

Distribution Mixture::marginals() const {
  const int64_t rank = std::ssize(event_shape());
  std::vector<Distribution> each;
  each.reserve(components_.size());
  for (const Distribution& component : components_) each.push_back(component.marginals());
  return Mixture(Categorical(math::unsqueeze_back(weights_.logits(), rank).movedim(-1 - rank, -1), Validate::kNo),
                 each);
}

Distribution Mixture::map_batch(const BatchMap& map) const {
  std::vector<Distribution> parts = whole_parts(*this);
  for (Distribution& part : parts) part = part.map_batch(map);
  return Mixture(parts.front().as<Categorical>(), {parts.begin() + 1, parts.end()});
}

Tensor Mixture::draw(at::IntArrayRef shape, const Generator& generator) const {
  const std::vector<Distribution> parts = whole_parts(*this);
  const auto from = [&](int64_t part) { return parts[part].sample(shape, generator); };
  const Tensor choice = math::unsqueeze_back(from(0), std::ssize(event_shape()));
  Tensor value = from(1);
  for (int64_t k = 1; k < std::ssize(components_); ++k) value = at::where(choice == k, from(k + 1), value);
  return value;
}

Tensor Mixture::log_density(const Tensor& value) const {
  return log_average([&](const Distribution& c) { return c.log_prob(value); });
}

Tensor Mixture::log_below(const Tensor& value) const {
  return log_average([&](const Distribution& c) { return c.log_cdf(value); }).clamp_max(0);
}

Tensor Mixture::log_above(const Tensor& value) const {
  return log_average([&](const Distribution& c) { return c.log_survival(value); }).clamp_max(0);
}

Tensor Mixture::value_at(const Tensor& probability) const {
  return is_counted(support()) ? count_quantile(*this, probability) : Family::value_at(probability);
}

}  // namespace credence::dist
