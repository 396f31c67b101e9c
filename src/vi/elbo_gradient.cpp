#include "vi/elbo_gradient.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "model/purity.h"

namespace credence::surrogates {
namespace {

bool may_replay(const Surrogate& surrogate, const std::vector<Tensor>& trainable) {
  const auto is_pure = [](const NamedModule& named) {
    const auto* part = named.module->as<Part>();
    return part != nullptr && part->is_pure();
  };
  return std::ranges::all_of(distinct_modules(surrogate.module()), is_pure) &&
         std::ranges::all_of(trainable, [](const Tensor& parameter) { return hook_count(parameter) == 0; });
}

/// Draws that are recorded together fetch a minibatch once, but make the recording longer.
int64_t points_at_once(const StepInputs& inputs) {
  int64_t points = inputs.rows().defined() ? 4 : 1;
  while (inputs.noise().size(0) % points != 0) --points;
  return points;
}

}  // namespace

ElboGradient::ElboGradient(const Posterior& posterior, const Surrogate& surrogate, const std::vector<Tensor>& trainable,
                           const StepInputs& inputs, Replay replay)
    : model_(posterior, {.rows = inputs.rows(), .points = points_at_once(inputs)}, replay),
      slopes_(at::zeros({inputs.noise().size(0), posterior.dimension()}, at::kDouble)),
      loss_(at::zeros({}, at::kDouble)),
      forward_([&surrogate, noise = inputs.noise()] {
        const at::NoGradGuard no_grad;
        return std::vector<Tensor>{surrogate.transform(noise).value};
      }),
      backward_([this, &surrogate, trainable, noise = inputs.noise()] {
        const at::AutoGradMode with_gradients(true);
        const auto [z, log_prob] = surrogate.transform(noise);
        std::vector<Tensor> results = gradients_of((log_prob - (z * slopes_).sum(1)).mean(), trainable);
        results.push_back(log_prob.detach().mean());
        return results;
      }) {
  if (replay == Replay::kYes && may_replay(surrogate, trainable)) return;
  forward_.disable("not known to be pure");
  backward_.disable("not known to be pure");
}

std::optional<Updater::Evaluation> ElboGradient::evaluate() {
  const double* draws = forward_.run().front().const_data_ptr<double>();
  double* slopes = slopes_.data_ptr<double>();
  const int64_t samples = slopes_.size(0);
  const auto size = static_cast<size_t>(model_.dimension());
  double log_density = 0;
  for (int64_t begin = 0; begin < slopes_.numel(); begin += model_.dimension()) {
    last_draw_ = {draws + begin, size};
    log_density += model_.evaluate(last_draw_, {slopes + begin, size});
    if (!std::isfinite(log_density)) return std::nullopt;
  }
  std::span<const Tensor> results;
  if (!run_finite(backward_, results)) return std::nullopt;
  *loss_.data_ptr<double>() = *results.back().const_data_ptr<double>() - log_density / static_cast<double>(samples);
  return Updater::Evaluation{loss_, results.first(results.size() - 1)};
}

}  // namespace credence::surrogates
