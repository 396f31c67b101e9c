#include <credence/bijectors/chain.h>
#include <credence/distributions/deterministic.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/normal.h>
#include <credence/flows/normalizing_flow.h>

#include <algorithm>

#include "distributions/in_batches.h"
#include "flows/fixed_noise.h"

namespace credence::dist {
namespace {

using flows::Direction;
using flows::FlowMap;

Tensor rows_for(const std::vector<FlowMap>& maps, const std::optional<Distribution>& base, const Tensor& context) {
  require(!maps.empty(), "NormalizingFlow: maps is empty; it needs at least one");
  if (base || context.defined()) return context;
  for (const FlowMap& map : maps) {
    const auto real = std::ranges::find_if(map.weights, &Tensor::is_floating_point);
    if (real != map.weights.end()) return at::zeros({1}, real->options());
  }
  return at::zeros({1}, at::kDouble);
}

Shape flow_batch(const std::optional<Distribution>& base, const Tensor& rows) {
  if (!rows.defined()) return base ? base->batch_shape() : Shape();
  require(rows.dim() > 0 && rows.sizes().back() > 0 && rows.is_floating_point(),
          "NormalizingFlow: context has shape {} and dtype {}; it must be floating, with at least one column",
          rows.sizes(), c10::toString(rows.scalar_type()));
  Shape batch = rows.sizes().slice(0, rows.dim() - 1).vec();
  if (base && base->batch_shape() != batch) {
    refuse("NormalizingFlow: context has shape {} and base is {}; their batches must match", rows.sizes(), *base);
  }
  return batch;
}

std::vector<Tensor> flow_parameters(const std::vector<FlowMap>& maps, const std::optional<Distribution>& base,
                                    const Tensor& rows) {
  std::vector<Tensor> all = base ? base->parameters() : std::vector<Tensor>();
  if (rows.defined()) all.push_back(rows);
  for (const FlowMap& map : maps) all.insert(all.end(), map.weights.begin(), map.weights.end());
  return all;
}

/// Roughly, the elements that the maps work on for each point.
int64_t cost_of(const std::vector<FlowMap>& maps) { return 8 * maps.front().size * std::ssize(maps); }

}  // namespace

NormalizingFlow::NormalizingFlow(const std::vector<FlowMap>& maps, const std::optional<Distribution>& base,
                                 const Tensor& context)
    : NormalizingFlow(maps, base, rows_for(maps, base, context), context.defined()) {}

NormalizingFlow::NormalizingFlow(std::vector<FlowMap> maps, std::optional<Distribution> base, Tensor rows,
                                 bool is_conditional)
    : Family(flow_batch(base, rows), {maps.front().size}, flow_parameters(maps, base, rows)),
      maps_(std::move(maps)),
      base_(std::move(base)),
      rows_(std::move(rows)),
      is_conditional_(is_conditional) {
  const Shape& event = base_ ? base_->event_shape() : event_shape();
  for (const FlowMap& map : maps_) {
    require(event == Shape{map.size}, "NormalizingFlow: {} moves vectors of size {}, but the event shape is {}",
            map.name, map.size, event);
  }
}

bool NormalizingFlow::is_pure() const {
  return (!base_ || base_->is_pure()) && std::ranges::all_of(maps_, &FlowMap::is_pure);
}

Bijector NormalizingFlow::bijector() const {
  std::vector<Bijector> parts;
  for (auto map = maps_.rbegin(); map != maps_.rend(); ++map) parts.push_back(map->bijector(context()));
  return bijectors::Chain(std::move(parts));
}

Distribution NormalizingFlow::map_batch(const BatchMap& map) const {
  const auto base = base_ ? std::optional(base_->map_batch(map)) : std::nullopt;
  const Tensor rows = rows_.defined() ? map(rows_) : rows_;
  // If the map converts the batch, the weights follow.
  const at::TensorOptions wanted = base ? base->options() : rows.options();
  std::vector<FlowMap> maps = maps_;
  for (FlowMap& step : maps) {
    for (Tensor& weight : step.weights)
      weight = Operand(weight).to(weight.is_floating_point() ? wanted : wanted.dtype(weight.dtype()));
  }
  return NormalizingFlow(std::move(maps), base, rows, is_conditional_);
}

Tensor NormalizingFlow::over_batch(const Tensor& statistic, int64_t rank) const {
  if (!rows_.defined()) return statistic;
  return at::broadcast_tensors({statistic, math::unsqueeze_back(rows_.select(-1, 0), rank)}).front();
}

Distribution NormalizingFlow::base_distribution(bool with_batch) const {
  if (base_) return *base_;
  const Tensor zeros = at::zeros(event_shape(), options());
  return Independent(Normal(with_batch ? over_batch(zeros, 1) : zeros, 1, Validate::kNo), 1);
}

Mapped NormalizingFlow::through_maps(const Tensor& point, Direction direction) const {
  Mapped total{point, {}};
  for (size_t i = 0; i < maps_.size(); ++i) {
    const FlowMap& map = maps_[direction == Direction::kForward ? i : maps_.size() - 1 - i];
    const auto [value, log_det] = map(total.value, context(), direction);
    total = {value, i == 0 ? log_det : total.log_det + log_det};
  }
  return total;
}

Tensor NormalizingFlow::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor start = base_distribution().sample(shape, generator);
  if (!suits_batches(*this, start, cost_of(maps_))) return through_maps(start, Direction::kForward).value;
  return in_batches(*this, start, cost_of(maps_), [](const Distribution& part, const Tensor& x) {
    return part.as<NormalizingFlow>().through_maps(x, Direction::kForward).value;
  });
}

Draw NormalizingFlow::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const auto [x, log_prob] = base_distribution().sample_and_log_prob(shape, generator);
  const auto [y, log_det] = through_maps(x, Direction::kForward);
  return {y, log_prob - log_det};
}

Tensor NormalizingFlow::log_density(const Tensor& value) const {
  if (suits_batches(*this, value, cost_of(maps_))) return in_batches(*this, value, cost_of(maps_), unchecked_log_prob);
  const auto formula = [&](const Tensor& y) {
    const auto [x, log_det] = through_maps(y, Direction::kInverse);
    return base_distribution().log_prob(x) + log_det;
  };
  return where_inside((value.detach().abs() != kInfinity).all(-1), value, 0, formula, -kInfinity, 1);
}

int64_t NormalizingFlow::visit_fixed_draws(const std::function<void(const Tensor&)>& visit) const {
  constexpr int64_t kPointsAtOnce = 1 << 14;
  const Distribution base = base_distribution(!is_shared());
  const int64_t count = is_shared() ? kSharedDraws : kDrawsPerRow;
  const int64_t members = std::max<int64_t>(c10::multiply_integers(base.batch_shape()), 1);
  const int64_t block = std::max<int64_t>(kPointsAtOnce / members, 1);
  for (int64_t start = 0; start < count; start += block) {
    flows::FixedNoise noise(count, start, std::ssize(base.batch_shape()));  // NOLINT(misc-const-correctness)
    visit(through_maps(base.sample({std::min(block, count - start)}), Direction::kForward).value);
  }
  return count;
}

Tensor NormalizingFlow::mean() const {
  Tensor sum = at::zeros({}, options());
  const int64_t count = visit_fixed_draws([&](const Tensor& draws) { sum = sum + draws.sum(0); });
  return over_batch(sum / count, 1);
}

Tensor NormalizingFlow::central_moment(Tensor (*product)(const Tensor&)) const {
  Tensor centre;  // near the mean, so that the sums do not cancel
  Tensor sum = at::zeros({}, options());
  Tensor products = sum;
  const int64_t count = visit_fixed_draws([&](const Tensor& draws) {
    if (!centre.defined()) centre = draws.mean(0);
    sum = sum + (draws - centre).sum(0);
    products = products + product(draws - centre).sum(0);
  });
  return products / count - product(sum / count);
}

Tensor NormalizingFlow::variance() const {
  return over_batch(central_moment([](const Tensor& x) { return x * x; }).clamp_min(0), 1);
}

Tensor NormalizingFlow::covariance() const {
  return over_batch(central_moment([](const Tensor& x) { return x.unsqueeze(-1) * x.unsqueeze(-2); }), 2);
}

Distribution NormalizingFlow::marginals() const {
  std::vector<Tensor> blocks;
  const int64_t count = visit_fixed_draws([&](const Tensor& draws) { blocks.push_back(draws); });
  return MixtureSameFamily(Categorical(at::zeros({count}, options()), Validate::kNo),
                           Deterministic(over_batch(at::cat(blocks).movedim(0, -1), 2)));
}

}  // namespace credence::dist
