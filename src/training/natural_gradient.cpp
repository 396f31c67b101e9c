#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <credence/core/error.h>
#include <credence/math/linear_algebra.h>
#include <credence/parameters/modules.h>
#include <credence/training/compile.h>
#include <credence/training/natural_gradient.h>

#include <algorithm>
#include <cmath>

#include "training/fused_adam.h"

// For q = N(m, C) and the objective F = N loss, a natural step of size r gives
//   inv(C') = inv(C) + 2 r dF/dC,    m' = m - r C' dF/dm.
// With C = S S', the first is C' = S inv(I + r H) S', where H = 2 S' (dF/dC) S follows from dF/dS without a solve.
namespace credence {
namespace {

/// The new raw scales, C' dF/dm as [latents, inducing], and whether each latent GP may take the step.
using NaturalStep = std::tuple<Tensor, Tensor, Tensor>;

/// I + r H must exceed this. It is at least 1 - r for a log-concave likelihood, so then no step up to 1 is shortened.
Tensor least_precision_ratio(const Tensor& rate) { return (1 - rate).clamp_min(0) * 0.5; }

NaturalStep full_natural_step(const Tensor& raw, const Tensor& scale_slope, const Tensor& mean_slope,
                              const Tensor& rate) {
  const Tensor s = raw.tril();
  const Tensor identity = at::eye(s.sizes().back(), s.options());
  const Tensor half = s.mT().matmul(scale_slope.tril()).tril();
  const Tensor r = rate.view({-1, 1, 1});
  // In reverse order I + r H factors as U U' with U upper, so that the new scale S inv(U') is lower again.
  const Tensor ratio = (identity + r * (half + half.mT() * (1 - identity))).flip({1, 2});
  const auto [factor, error] = at::linalg_cholesky_ex(ratio);
  const Tensor margin_error = std::get<1>(at::linalg_cholesky_ex(ratio - least_precision_ratio(r) * identity));
  const Tensor scale = at::linalg_solve_triangular(factor.flip({1, 2}), s.mT(), /*upper=*/true).mT().tril();
  const Tensor direction = math::matvec(scale, math::matvec(scale.mT(), mean_slope));
  return {scale, direction, (error == 0).logical_and(margin_error == 0).logical_and(direction.isfinite().all(1))};
}

/// The raw scale is log s, so its slope is H itself.
NaturalStep diagonal_natural_step(const Tensor& raw, const Tensor& scale_slope, const Tensor& mean_slope,
                                  const Tensor& rate) {
  const Tensor r = rate.view({-1, 1});
  const Tensor ratio = 1 + r * scale_slope;
  const Tensor log_scale = raw - 0.5 * ratio.log();
  const Tensor direction = (2 * log_scale).exp() * mean_slope;
  return {log_scale, direction,
          (ratio > least_precision_ratio(r)).logical_and((log_scale + direction).isfinite()).all(1)};
}

bool has_gradient(const Parameter& parameter) { return parameter.trainable() && parameter.raw().grad().defined(); }

std::vector<std::shared_ptr<const layers::GPImpl>> layers_for_natural_steps(const torch::nn::Module& model,
                                                                            const std::vector<layers::GP>& wanted) {
  std::vector<std::shared_ptr<const layers::GPImpl>> found;
  for (const NamedModule& named : distinct_modules(model)) {
    const auto* gp = named.module->as<layers::GPImpl>();
    if (gp == nullptr) continue;
    if (wanted.empty()) found.clear();
    if (wanted.empty() || std::ranges::any_of(wanted, [&](const layers::GP& each) { return each.get() == gp; }))
      found.emplace_back(named.module->shared_from_this(), gp);
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    require(std::ranges::any_of(found, [&](const auto& gp) { return gp.get() == wanted[i].get(); }),
            "NaturalGradient: layers[{}] is not part of the model", i);
  }
  require(!found.empty(), "NaturalGradient: the model has no GP layer; use torch::optim::Adam");
  return found;
}

}  // namespace

/// The natural steps of one layer.
class NaturalGradient::Stepper {
 public:
  explicit Stepper(std::shared_ptr<const layers::GPImpl> layer)
      : gp(std::move(layer)), formula_(gp->options.diagonal() ? diagonal_natural_step : full_natural_step) {}

  void step(double rate, torch::optim::AdamParamState& state) {
    constexpr int kMostHalvings = 100;
    require(gp->row_count() > 0,
            "NaturalGradient: the GP does not know the number of training rows; call build(x, y) on the model first");
    const auto rows = static_cast<double>(gp->row_count());
    const Tensor m = gp->q_mu.raw().detach();
    const Tensor raw = gp->q_sqrt.raw().detach();
    const Tensor scale_slope = gp->q_sqrt.raw().grad() * rows;
    const Tensor mean_slope = (has_gradient(gp->q_mu) ? gp->q_mu.raw().grad() * rows : at::zeros_like(m)).t();
    Tensor rates = at::full({raw.size(0)}, rate, raw.options());
    for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
      const auto [scale, direction, is_allowed] = formula_(raw, scale_slope, mean_slope, rates);
      if (is_allowed.all().item<bool>()) {
        raw.copy_(scale);
        if (has_gradient(gp->q_mu)) m.sub_(mean_step(direction, rates.unsqueeze(1), state).t());
        return;
      }
      rates = at::where(is_allowed, rates, rates * 0.5);
    }
    throw NumericalError("NaturalGradient: no step keeps q valid; its gradient is not finite, or is enormous");
  }

  std::shared_ptr<const layers::GPImpl> gp;

 private:
  /// A diagonal q cannot see that its M elements pull the same way, so a plain step diverges at rates above 2 / M.
  /// Averaging the direction with a memory of 0.9 raises that bound to 38 / M, and the rate keeps to half of it.
  [[nodiscard]] Tensor mean_step(const Tensor& direction, const Tensor& rates,
                                 torch::optim::AdamParamState& state) const {
    if (!gp->options.diagonal()) return rates * direction;
    const Tensor& average = state.exp_avg();
    state.exp_avg(average.defined() ? average.to(direction.options()).lerp(direction, 0.1) : direction * 0.1);
    return rates.clamp_max(19 / static_cast<double>(direction.size(1))) * state.exp_avg();
  }

  Compiled<decltype(&full_natural_step)> formula_;
};

NaturalGradient::NaturalGradient(const torch::nn::Module& model, NaturalGradientOptions options)
    : Adam(std::vector<torch::optim::OptimizerParamGroup>()),
      options_(std::move(options)),
      adam_(std::vector<torch::optim::OptimizerParamGroup>()) {
  require_positive("NaturalGradient", "natural_rate", options_.natural_rate());
  require_positive("NaturalGradient", "learning_rate", options_.learning_rate());
  require(options_.warmup().value_or(0) >= 0, "NaturalGradient: warmup is {}; it must not be negative",
          options_.warmup().value_or(0));
  std::vector<Tensor> natural;
  for (auto& gp : layers_for_natural_steps(model, options_.layers())) {
    natural.insert(natural.end(), {gp->q_mu.raw(), gp->q_sqrt.raw()});
    steppers_.push_back(std::make_unique<Stepper>(std::move(gp)));
  }
  std::vector<Tensor> others = distinct_parameters(model).values();
  std::erase_if(others, [&](const Tensor& parameter) {
    return std::ranges::any_of(natural, [&](const Tensor& each) { return each.is_same(parameter); });
  });
  defaults().set_lr(options_.learning_rate());
  param_groups_.emplace_back(others, std::make_unique<torch::optim::AdamOptions>(options_.learning_rate()));
  param_groups_.emplace_back(natural, std::make_unique<torch::optim::AdamOptions>(options_.natural_rate()));
}

NaturalGradient::~NaturalGradient() = default;

Tensor NaturalGradient::step(LossClosure closure) {
  Tensor loss;
  if (closure != nullptr) {
    const at::AutoGradMode with_gradients(true);
    loss = closure();
  }
  const at::NoGradGuard no_grad;
  const double rate = param_groups_[kNaturalGroup].options().get_lr();
  require(rate >= 0 && std::isfinite(rate),
          "NaturalGradient: the natural rate is {}; it must be finite and not negative", rate);
  const int64_t warmup = options_.warmup().value_or(options_.natural_rate() < 1 ? 100 : 0);
  for (const auto& stepper : steppers_) {
    if (!has_gradient(stepper->gp->q_sqrt)) continue;
    auto& slot = state_[stepper->gp->q_sqrt.raw().unsafeGetTensorImpl()];
    if (slot == nullptr) slot = std::make_unique<torch::optim::AdamParamState>();
    auto& state = static_cast<torch::optim::AdamParamState&>(*slot);
    const double to_go =
        state.step() < warmup ? 1 - (static_cast<double>(state.step()) / static_cast<double>(warmup)) : 0;
    stepper->step(rate * std::pow(1e-4, to_go), state);
    ++state.step();
  }
  adam_step();
  return loss;
}

void NaturalGradient::adam_step() {
  auto& groups = adam_.param_groups();
  groups.clear();
  for (size_t i = 0; i < param_groups_.size(); ++i) {
    if (i != kNaturalGroup) groups.push_back(param_groups_[i]);
  }
  // A frozen covariance says nothing of the curvature, so a natural step of the mean could have any length.
  for (const auto& stepper : steppers_) {
    if (!has_gradient(stepper->gp->q_sqrt)) groups[kAdamGroup].params().push_back(stepper->gp->q_mu.raw());
  }
  adam_.state().swap(state_);
  const auto give_back = c10::make_scope_exit([this] { adam_.state().swap(state_); });
  bool may_fuse = can_fuse_adam(adam_);
  std::vector<Tensor> gradients;
  for (const auto& group : groups) {
    for (const Tensor& parameter : group.params()) {
      const Tensor& gradient = parameter.grad();
      if (!parameter.requires_grad()) continue;
      may_fuse = may_fuse && (!gradient.defined() || (!gradient.is_sparse() && gradient.is_contiguous()));
      gradients.push_back(gradient);
    }
  }
  if (may_fuse) return fused_adam_step(adam_, gradients);
  adam_.step();
}

}  // namespace credence
