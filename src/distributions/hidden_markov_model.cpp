#include <credence/distributions/hidden_markov_model.h>

#include "distributions/combining.h"

namespace credence::dist {

namespace {

/// Stands for log 0. It is finite, so that a state that cannot be reached adds no NaN to a gradient.
constexpr double kLogNever = -1e30;

Tensor floored(const Tensor& log_probs) { return log_probs.clamp_min(kLogNever); }

/// From log probabilities [..., K] at one step to those at the next.
Tensor advanced(const Tensor& log_states, const Tensor& log_transition) {
  return math::log_sum_exp(log_states.unsqueeze(-1) + log_transition, -2);
}

Shape chain_batch(const Categorical& initial, const Categorical& transition, const Distribution& observation) {
  const int64_t states = initial.categories();
  require(transition.categories() == states, "HiddenMarkovModel: transition has {} categories; initial has {}",
          transition.categories(), states);
  Shape batch = initial.batch_shape();
  for (const auto& [name, shape] : {std::pair("transition", at::IntArrayRef(transition.batch_shape())),
                                    std::pair("observation", at::IntArrayRef(observation.batch_shape()))}) {
    const auto next = shape.empty() ? std::nullopt : broadcast_shapes(batch, shape.slice(0, shape.size() - 1));
    require(next && shape.back() == states,
            "HiddenMarkovModel: {} has batch shape {}; it must end in the number of states, {}, after sizes that "
            "broadcast with {}",
            name, shape, states, batch);
    batch = *next;
  }
  return batch;
}

/// A tensor of shape batch + [K].
Tensor state_template(const HiddenMarkovModel& model) {
  return at::broadcast_tensors(
             {model.initial().logits(), model.transition().logits().select(-1, 0), batch_template(model.observation())})
      .front();
}

}  // namespace

HiddenMarkovModel::HiddenMarkovModel(const Categorical& initial, const Categorical& transition,
                                     const Distribution& observation, int64_t num_steps)
    : Family(chain_batch(initial, transition, observation), concatenate({num_steps}, observation.event_shape()),
             joined(observation.parameters(), {initial.logits(), transition.logits()})),
      initial_(Operand(initial.logits()).to(options()), Validate::kNo),
      transition_(Operand(transition.logits()).to(options()), Validate::kNo),
      observation_(observation) {
  require(num_steps > 0, "HiddenMarkovModel: num_steps is {}; it must be positive", num_steps);
}

Distribution HiddenMarkovModel::map_batch(const BatchMap& map) const {
  const Tensor states = state_template(*this);
  const Distribution observation = broadcast_with(observation_, states).map_batch(map);
  const Distribution initial = broadcast_with(initial_, states.select(-1, 0)).map_batch(map);
  const Distribution transition = broadcast_with(transition_, states).map_batch(map);
  return HiddenMarkovModel(initial.as<Categorical>(), transition.as<Categorical>(), observation, num_steps());
}

Distribution HiddenMarkovModel::steps() const {
  const Tensor log_transition = floored(transition_.log_probs());
  std::vector<Tensor> log_states{floored(initial_.log_probs()).expand_as(state_template(*this))};
  while (std::ssize(log_states) < num_steps()) log_states.push_back(advanced(log_states.back(), log_transition));
  const int64_t axis = std::ssize(observation_.batch_shape()) - 1;
  const Distribution each =
      axis == 0 ? observation_ : observation_.map_batch([axis](const Tensor& t) { return t.unsqueeze(axis); });
  return MixtureSameFamily(Categorical(at::stack(log_states, -2), Validate::kNo), each);
}

Tensor HiddenMarkovModel::draw(at::IntArrayRef shape, const Generator& generator) const {
  // The next state is drawn for every state that the chain might be in, all at once; the loop only follows them.
  const Tensor like = state_template(*this);
  const Tensor moves = broadcast_with(transition_, like).sample(concatenate({num_steps() - 1}, shape), generator);
  std::vector<Tensor> states{broadcast_with(initial_, like.select(-1, 0)).sample(shape, generator).unsqueeze(-1)};
  for (const Tensor& move : moves.unbind(0)) states.push_back(move.gather(-1, states.back()));
  const Tensor path = at::cat(states, -1);
  const int64_t axis = path.dim() - 1;
  const Shape missing(path.dim() - observation_.batch_shape().size(), 1);
  const Distribution visited = observation_.map_batch([&](const Tensor& t) {
    const Tensor all = math::expand_front(t, missing);
    return all.take_along_dim(math::unsqueeze_back(path, all.dim() - path.dim()), axis);
  });
  return visited.sample({}, generator);
}

std::vector<Tensor> HiddenMarkovModel::log_emissions(const Tensor& observations) const {
  const int64_t rank = std::ssize(event_shape());
  const at::IntArrayRef sizes = observations.sizes();
  require(std::ssize(sizes) >= rank && sizes.slice(sizes.size() - rank) == at::IntArrayRef(event_shape()) &&
              broadcast_shapes(sizes.slice(0, sizes.size() - rank), batch_shape()),
          "HiddenMarkovModel: observations has shape {}; it must end in the event shape {}, after sizes that "
          "broadcast with the batch shape {}",
          sizes, event_shape(), batch_shape());
  Tensor x = observations;
  while (x.dim() < std::ssize(batch_shape()) + rank) x = x.unsqueeze(0);
  return floored(observation_.log_prob(x.movedim(-rank, 0).unsqueeze(-rank))).unbind(0);
}

HiddenMarkovModel::Filtered HiddenMarkovModel::filter(const std::vector<Tensor>& emissions) const {
  const Tensor log_transition = floored(transition_.log_probs());
  const Tensor log_initial = floored(initial_.log_probs()).expand_as(state_template(*this));
  std::vector<Tensor> log_states;
  std::vector<Tensor> shifts;  // keep the values near zero, where they have the most digits
  for (const Tensor& emission : emissions) {
    const Tensor joint = emission + (log_states.empty() ? log_initial : advanced(log_states.back(), log_transition));
    log_states.push_back(joint - shifts.emplace_back(joint.detach().amax(-1, /*keepdim=*/true)));
  }
  const Tensor total = at::cat(shifts, -1).sum(-1) + math::log_sum_exp(log_states.back(), -1);
  return {log_states, at::where(total < kLogNever / 2, -kInfinity, total)};
}

Tensor HiddenMarkovModel::log_density(const Tensor& value) const { return filter(log_emissions(value)).log_likelihood; }

Categorical HiddenMarkovModel::posterior_marginals(const Tensor& observations) const {
  const std::vector<Tensor> emissions = log_emissions(observations);
  auto [log_states, log_likelihood] = filter(emissions);
  require_all(log_likelihood > -kInfinity, "HiddenMarkovModel.posterior_marginals", "log_prob", log_likelihood,
              "the observations must be possible");
  const Tensor log_reversed = floored(transition_.log_probs()).mT();
  Tensor later = at::zeros_like(log_states.back());  // log P(the later observations | state), up to a constant
  for (int64_t t = num_steps() - 2; t >= 0; --t) {
    later = advanced(later + emissions[t + 1], log_reversed);
    later = later - later.detach().amax(-1, /*keepdim=*/true);
    log_states[t] = log_states[t] + later;
  }
  return Categorical(at::stack(log_states, -2).log_softmax(-1), Validate::kNo);
}

Tensor HiddenMarkovModel::posterior_mode(const Tensor& observations) const {
  const at::NoGradGuard no_grad;
  const std::vector<Tensor> emissions = log_emissions(observations);
  const Tensor log_transition = transition_.log_probs();
  Tensor best = emissions.front() + initial_.log_probs().expand(concatenate(batch_shape(), {num_states()}));
  std::vector<Tensor> origins;
  for (int64_t t = 1; t < num_steps(); ++t) {
    const auto [score, origin] = ((best - best.amax(-1, /*keepdim=*/true)).unsqueeze(-1) + log_transition).max(-2);
    origins.push_back(origin);
    best = score + emissions[t];
  }
  std::vector<Tensor> path{best.argmax(-1, /*keepdim=*/true)};
  for (auto origin = origins.rbegin(); origin != origins.rend(); ++origin)
    path.push_back(origin->gather(-1, path.back()));
  return at::cat(path, -1).flip(-1);
}

}  // namespace credence::dist
