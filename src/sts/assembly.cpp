#include "sts/assembly.h"

#include <credence/core/error.h>

#include "sts/pieces.h"

namespace credence::sts {
namespace {

void add_to(Tensor& total, const Tensor& term) {
  if (term.defined()) total = total.defined() ? total + term : term;
}

Tensor converted(const Tensor& tensor, const at::TensorOptions& options) {
  return tensor.defined() && tensor.dtype() != options.dtype() ? tensor.to(options.dtype()) : tensor;
}

}  // namespace

std::vector<std::pair<std::string, Parameter>> parameters_of(const SumImpl& model) {
  std::vector<std::pair<std::string, Parameter>> all;
  for (const Parameter& parameter : model.constrained_parameters()) all.emplace_back(parameter.name(), parameter);
  for (size_t i = 0; i < model.names().size(); ++i) {
    for (const Parameter& parameter : model.options.components()[i]->constrained_parameters())
      all.emplace_back(model.names()[i] + "." + parameter.name(), parameter);
  }
  return all;
}

Values present_values(const SumImpl& model) {
  Values values;
  for (const auto& [name, parameter] : parameters_of(model)) values.set(name, parameter.value());
  return values;
}

NamedUnknowns unknowns_of(const SumImpl& model, const Tensor& series, const Tensor& regressors) {
  const at::NoGradGuard no_grad;
  const Units units = units_of(series.movedim(0, -1), regressors.numel() > 0 ? regressors.movedim(0, -2) : Tensor());
  NamedUnknowns all;
  if (model.options.observation_noise())
    all.emplace_back("observation_scale", Unknown::scale(model.observation_scale, 0.5 * units.change));
  for (size_t i = 0; i < model.names().size(); ++i) {
    for (const Unknown& unknown : model.options.components()[i]->unknowns(units))
      all.emplace_back(model.names()[i] + "." + unknown.parameter.name(), unknown);
  }
  return all;
}

void require_series(const SumImpl& model, std::string_view method) {
  require(model.series().numel() > 0, "Sum.{}: it has no series yet; call observe(series) or fit first", method);
}

Shape batch_of(const SumImpl& model) { return model.series().sizes().slice(1).vec(); }

at::TensorOptions working_options(const SumImpl& model) { return model.series().options().dtype(at::kDouble); }

Tensor as_observations(const Tensor& series) { return series.movedim(0, -1).unsqueeze(-1); }

Steps steps_of(int64_t first, int64_t count, const Tensor& regressors, const at::TensorOptions& options) {
  const bool has_any = regressors.defined() && regressors.numel() > 0;
  return {at::arange(first, first + count, options), has_any ? regressors.to(options).movedim(0, -2) : Tensor()};
}

Tensor regressors_by_copy(const SumImpl& model, const Tensor& input, int64_t copies) {
  if (!model.reads_regressors()) return {};
  Tensor regressors = input.to(model.series().scalar_type()).unflatten(0, {copies, -1}).movedim(1, -2);
  while (regressors.dim() < model.series().dim() + 3) regressors = regressors.unsqueeze(1);
  return regressors;
}

Values Structure::own(size_t component, const Values& values) const {
  Values chosen;
  for (const Parameter& parameter : components[component]->constrained_parameters())
    chosen.set(parameter.name(), values[names[component] + "." + parameter.name()]);
  return chosen;
}

Values Structure::derived(const Values& values) const {
  Values all;
  for (size_t i = 0; i < components.size(); ++i) {
    for (const auto& [name, value] : components[i]->derived(own(i, values))) all.set(names[i] + "." + name, value);
  }
  return all;
}

Assembly::Assembly(Structure structure, const Values& values, const at::TensorOptions& options)
    : structure_(std::move(structure)), options_(options), starts_{0} {
  std::vector<Dynamics> parts;
  for (size_t i = 0; i < structure_.components.size(); ++i) {
    values_.push_back(structure_.own(i, values).map([&](const Tensor& value) { return converted(value, options); }));
    parts.push_back(structure_.components[i]->dynamics(values_.back(), options));
    const Tensor& transition = parts.back().transition;
    starts_.push_back(starts_.back() + (transition.defined() ? transition.sizes().back() : 0));
  }
  size_ = std::max<int64_t>(starts_.back(), 1);
  const Tensor place = at::arange(size_, options.dtype(at::kLong));
  for (size_t i = 0; i < parts.size(); ++i) {
    for (const auto matrix : {&Dynamics::transition, &Dynamics::covariance, &Dynamics::initial_covariance}) {
      if ((parts[i].*matrix).defined()) add_to(dynamics_.*matrix, placed_block(parts[i].*matrix, starts_[i], size_));
    }
    for (const auto vector : {&Dynamics::drift, &Dynamics::initial_mean}) {
      if ((parts[i].*vector).defined()) add_to(dynamics_.*vector, placed(parts[i].*vector, starts_[i], size_));
    }
    if (parts[i].diffuse == 0) continue;
    Tensor is_own = (place >= starts_[i]).logical_and(place < starts_[i] + parts[i].diffuse);
    const std::vector<int64_t> repeated = repeated_states(structure_.components, i);
    for (const int64_t state : repeated) is_own = is_own.logical_and(place != starts_[i] + state);
    add_to(is_diffuse_, is_own);
    diffuse_states_ += parts[i].diffuse - std::ssize(repeated);
  }
  if (!dynamics_.transition.defined()) dynamics_.transition = at::zeros({1, 1}, options);
  if (const Tensor* scale = values.find("observation_scale")) noise_variance_ = converted(*scale, options).square();
}

Tensor Assembly::states_of(size_t component) const {
  return at::eye(size_, options_).slice(0, starts_[component], starts_[component + 1]);
}

Effect Assembly::effect(size_t component, const Steps& steps) const {
  Effect own = structure_.components[component]->effect(
      values_[component], {converted(steps.index, options_), converted(steps.regressors, options_)});
  own.loading =
      own.loading.defined() ? placed(own.loading, starts_[component], size_) : at::zeros({1, size_}, options_);
  return own;
}

Effect Assembly::effect(const Steps& steps) const {
  Effect total;
  for (size_t i = 0; i < values_.size(); ++i) {
    const Effect own = effect(i, steps);
    add_to(total.loading, own.loading);
    add_to(total.offset, own.offset);
  }
  return total;
}

dist::LinearGaussianStateSpace Assembly::over(const Steps& steps) const {
  return over(steps, {dynamics_.initial_mean, dynamics_.initial_covariance, is_diffuse_});
}

dist::LinearGaussianStateSpace Assembly::over(const Steps& steps, const state_space::State& state) const {
  const Effect total = effect(steps);
  state_space::System system{.transition = dynamics_.transition,
                             .transition_covariance = dynamics_.covariance,
                             .observation = by_step(total.loading.unsqueeze(-2)),
                             .transition_offset = dynamics_.drift};
  if (noise_variance_.defined()) system.observation_covariance = noise_variance_.unsqueeze(-1).unsqueeze(-1);
  if (total.offset.defined()) {
    system.observation_offset = total.offset.sizes().back() == 1 ? state_space::Coefficient(total.offset)
                                                                 : state_space::per_step(total.offset.unsqueeze(-1));
  }
  return {system, state, steps.index.numel(), Validate::kNo};
}

state_space::Coefficient by_step(const Tensor& rows) {
  return rows.size(-3) == 1 ? state_space::Coefficient(rows.squeeze(-3)) : state_space::per_step(rows);
}

}  // namespace credence::sts
