#include <ATen/ATen.h>
#include <credence/core/error.h>

#include <algorithm>

#include "sts/forecast.h"

namespace credence::sts {
namespace {

/// A model over its series and some steps more, for each draw.
struct Hindsight {
  Hindsight(const SumImpl& model, std::string_view method, const Horizon& horizon = 0)
      : steps(with_past(model, steps_ahead(model, method, horizon))),
        assembly(Structure(model), model.draws(), working_options(model)),
        system(assembly.over(steps)),
        y(at::constant_pad_nd(as_observations(model.series()), {0, 0, 0, steps.index.numel() - model.series().size(0)},
                              dist::kNaN)) {}

  static Steps with_past(const SumImpl& model, const Steps& future) {
    const int64_t count = model.series().size(0) + future.index.numel();
    Steps all = steps_of(0, count, model.regressors(), model.series().options());
    if (future.regressors.defined()) all.regressors = at::cat({all.regressors, future.regressors}, -2);
    return all;
  }

  Steps steps;
  Assembly assembly;
  dist::LinearGaussianStateSpace system;
  Tensor y;
};

/// Moments [draws, ..., steps, k] as a distribution of batch shape [steps, ..., k].
Distribution by_step_and_state(const SumImpl& model, const Tensor& mean, const Tensor& variance) {
  return mixed_normals(model, mean.movedim(-2, 1), variance.expand_as(mean).movedim(-2, 1));
}

/// The same for column `index`, with an offset [..., steps or 1] added if there is one.
std::pair<Tensor, Tensor> column_of(const state_space::Moments& moments, int64_t index, const Tensor& offset = {}) {
  const Tensor mean = moments.mean.select(-1, index);
  return {(offset.defined() ? mean + offset : mean).movedim(-1, 1),
          moments.variance().select(-1, index).expand_as(mean).movedim(-1, 1)};
}

Tensor states_named(const SumImpl& model, const Assembly& assembly, const std::string& name) {
  const auto found = std::ranges::find(model.names(), name);
  require(found != model.names().end(), "Sum: there is no component \"{}\"; there are {}", name, model.names());
  Tensor rows = assembly.states_of(found - model.names().begin());
  require(rows.size(0) > 0, "Sum: the component \"{}\" has no states", name);
  return rows;
}

}  // namespace

Distribution SumImpl::one_step_predictions() const {
  const Hindsight all(*this, "one_step_predictions");
  const auto [mean, variance] = column_of(all.system.one_step_predictions(all.y), 0);
  return mixed_normals(*this, mean, variance);
}

Distribution SumImpl::impute() const {
  const Hindsight all(*this, "impute");
  const Effect total = all.assembly.effect(all.steps);
  auto [mean, variance] = column_of(all.system.smooth(all.y, by_step(total.loading.unsqueeze(-2))), 0, total.offset);
  if (options.observation_noise()) variance = variance + all.assembly.noise_variance().unsqueeze(1);
  const Tensor is_missing = series_.isnan();
  return mixed_normals(*this, at::where(is_missing, mean, series_), at::where(is_missing, variance, 0));
}

std::map<std::string, Distribution> SumImpl::decompose(const Horizon& horizon) const {
  const Hindsight all(*this, "decompose", horizon);
  std::vector<Tensor> loadings;
  std::vector<Tensor> offsets;
  for (size_t i = 0; i < names_.size(); ++i) {
    const Effect effect = all.assembly.effect(i, all.steps);
    loadings.push_back(effect.loading);
    offsets.push_back(effect.offset);
  }
  const state_space::Moments moments =
      all.system.smooth(all.y, by_step(at::stack(at::broadcast_tensors(loadings), -2)));
  std::map<std::string, Distribution> parts;
  for (int64_t i = 0; i < std::ssize(names_); ++i) {
    const auto [mean, variance] = column_of(moments, i, offsets[i]);
    parts.emplace(names_[i], mixed_normals(*this, mean, variance));
  }
  return parts;
}

Distribution SumImpl::smoothed_states(const std::string& component) const {
  const Hindsight all(*this, "smoothed_states");
  const state_space::Moments moments = all.system.smooth(all.y, states_named(*this, all.assembly, component));
  return by_step_and_state(*this, moments.mean, moments.variance());
}

Distribution SumImpl::filtered_states(const std::string& component) const {
  const Hindsight all(*this, "filtered_states");
  const Tensor chosen = states_named(*this, all.assembly, component).argmax(1);
  // The filter gives the covariances of the whole state, so the draws take turns.
  std::vector<Tensor> means;
  std::vector<Tensor> variances;
  for (int64_t draw = 0; draw < all.system.batch_shape().front(); ++draw) {
    const Distribution one = all.system.map_batch([&](const Tensor& t) { return t.select(0, draw); });
    const state_space::Moments states = one.as<dist::LinearGaussianStateSpace>().filter(all.y).states;
    means.push_back(states.mean.index_select(-1, chosen));
    variances.push_back(states.variance().index_select(-1, chosen));
  }
  return by_step_and_state(*this, at::stack(means), at::stack(variances));
}

}  // namespace credence::sts
