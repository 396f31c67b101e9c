#include <credence/core/error.h>
#include <credence/distributions/half_cauchy.h>
#include <credence/distributions/normal.h>
#include <credence/sts/regression.h>

#include "sts/pieces.h"

namespace credence::sts {
namespace {

Tensor chosen_columns(const Tensor& regressors, const std::vector<int64_t>& columns) {
  if (columns.empty()) return regressors;
  std::vector<Tensor> chosen;
  chosen.reserve(columns.size());
  for (const int64_t column : columns) {
    require(column >= 0 && column < regressors.sizes().back(),
            "Sum: a component's columns are {}; each must be from 0 to {}, the last of the regressors", columns,
            regressors.sizes().back() - 1);
    chosen.push_back(regressors.narrow(-1, column, 1));
  }
  return at::cat(chosen, -1);
}

Effect weighted_sum(const Steps& steps, const std::vector<int64_t>& columns, const Tensor& weights) {
  return {.offset = chosen_columns(steps.regressors, columns).matmul(weights.unsqueeze(-1)).squeeze(-1)};
}

/// The sizes of the weights of some columns. Each is [..., columns].
class WeightUnits {
 public:
  WeightUnits(const Units& units, const std::vector<int64_t>& columns)
      : units_(units), x_(chosen_columns(units.regressors, columns)), size_(root_mean_square(x_, -2)) {
    const Tensor spread = deviation(x_, -2);
    varies_ = is_spread(spread, size_);
    size_ = at::where(size_ > 0, size_, 1);
    spread_ = at::where(varies_, spread, size_);
  }

  /// With this weight a column moves the series as much as one step does.
  [[nodiscard]] Tensor step() const { return units_.change.unsqueeze(-1) / spread_; }
  /// The same for a column's size, and not its spread.
  [[nodiscard]] Tensor step_by_size() const { return units_.change.unsqueeze(-1) / size_; }
  /// With this weight it explains all of the series. A constant column is an intercept.
  [[nodiscard]] Tensor whole() const {
    return at::where(varies_, units_.spread.unsqueeze(-1), intercept_size(units_).unsqueeze(-1)) / spread_;
  }
  /// The same, or if that is more, the weight with which it stands in for an intercept, as a set of indicators does.
  [[nodiscard]] Tensor widest() const {
    return at::maximum(whole(), intercept_size(units_).unsqueeze(-1) * x_.mean(-2).abs() / size_.square());
  }

  /// Ridge regression of the changes, which a trend does not mislead. Intercepts share the mean of what is left.
  [[nodiscard]] Tensor start() const {
    const Tensor dy = units_.series.diff().unsqueeze(-1);
    const Tensor dx = at::where(dy.isnan(), 0, x_.diff(1, -2) / spread_.unsqueeze(-2));
    const Tensor gram = dx.mT().matmul(dx);
    const Tensor ridge = (1e-2 * gram.diagonal(0, -2, -1) + 1e-8).diag_embed();
    const Tensor slopes = at::linalg_solve(gram + ridge, dx.mT().matmul(dy.nan_to_num())).squeeze(-1) / spread_;
    const Tensor rest = (units_.series - x_.matmul(slopes.unsqueeze(-1)).squeeze(-1)).nanmean(-1, /*keepdim=*/true);
    const Tensor intercepts = at::where(varies_, 0, x_.mean(-2).sign());
    return slopes + intercepts * rest / (size_ * intercepts.abs().sum(-1, /*keepdim=*/true).clamp_min(1));
  }

 private:
  const Units& units_;
  Tensor x_;
  Tensor size_;
  Tensor varies_;
  Tensor spread_;
};

/// The horseshoe's scale, which levels off at that of a slab.
Tensor slab_scale(const Tensor& global, const Tensor& local) {
  constexpr double kSlab = 2;
  const Tensor scale = global.unsqueeze(-1) * local;
  return scale * (1 + (scale / kSlab).square()).rsqrt();
}

}  // namespace

RegressionImpl::RegressionImpl(RegressionOptions options) : options(std::move(options)) { RegressionImpl::reset(); }

void RegressionImpl::reset() { weights = declare("weights"); }

std::vector<Unknown> RegressionImpl::unknowns(const Units& units) const {
  const WeightUnits sizes(units, options.columns());
  return {Unknown::real(weights, sizes.start(), sizes.step(), 2.5 * sizes.widest())};
}

Effect RegressionImpl::effect(const Values& values, const Steps& steps) const {
  return weighted_sum(steps, options.columns(), values["weights"]);
}

SparseRegressionImpl::SparseRegressionImpl(RegressionOptions options) : options(std::move(options)) {
  SparseRegressionImpl::reset();
  standard_weights.prior(dist::Normal(0, 1));
  local_scales.prior(dist::HalfCauchy(0, 1));
  global_scale.prior(dist::HalfCauchy(0, 0.1));
}

void SparseRegressionImpl::reset() {
  standard_weights = declare("standard_weights");
  local_scales = declare("local_scales", bijectors::Exp());
  global_scale = declare("global_scale", bijectors::Exp());
  unit_ = declare("unit", bijectors::Exp()).trainable(false);
}

std::vector<Unknown> SparseRegressionImpl::unknowns(const Units& units) const {
  using Role = Unknown::Role;
  const WeightUnits sizes(units, options.columns());
  const Tensor unit = sizes.whole();
  const Tensor start = sizes.start() / unit;
  const Tensor global = at::full_like(units.change, 0.1);
  const Tensor local = 1 + 10 * start.abs();
  const Tensor scale = slab_scale(global, local);
  return {{standard_weights, Role::kReal, start / scale, sizes.step() / (unit * scale)},
          {local_scales, Role::kShrinkage, local},
          {global_scale, Role::kShrinkage, global},
          {unit_, Role::kUnit, unit}};
}

Values SparseRegressionImpl::derived(const Values& values) const {
  const Tensor scale = slab_scale(values["global_scale"], values["local_scales"]);
  return {{"weights", values["unit"].detach() * scale * values["standard_weights"]}};
}

// The data fix the weights and not their factors, so the product of the factors' medians may be far from any draw.
Values SparseRegressionImpl::typical(const Values& draws) const {
  Values medians = Component::typical(draws);
  if (!standard_weights.trainable()) return medians;
  const Tensor scale = medians["unit"] * slab_scale(medians["global_scale"], medians["local_scales"]);
  medians.set("standard_weights", Component::typical(derived(draws))["weights"] / scale);
  return medians;
}

Effect SparseRegressionImpl::effect(const Values& values, const Steps& steps) const {
  return weighted_sum(steps, options.columns(), derived(values)["weights"]);
}

DynamicRegressionImpl::DynamicRegressionImpl(DynamicRegressionOptions options) : options(std::move(options)) {
  DynamicRegressionImpl::reset();
}

void DynamicRegressionImpl::reset() {
  drift_scales = declare("drift_scales", bijectors::Exp());
  if (!options.diffuse()) initial_scales_ = declare("initial_scales", bijectors::Exp()).trainable(false);
}

std::vector<Unknown> DynamicRegressionImpl::unknowns(const Units& units) const {
  const WeightUnits sizes(units, options.columns());
  std::vector<Unknown> all = {Unknown::scale(drift_scales, 0.1 * sizes.step_by_size())};
  if (options.diffuse()) return all;
  const Tensor size = units.spread.hypot(units.mean) / units.change;
  const Tensor whole = at::maximum(sizes.widest(), size.unsqueeze(-1) * sizes.step_by_size());
  all.push_back({initial_scales_, Unknown::Role::kUnit, 10 * whole});
  return all;
}

Dynamics DynamicRegressionImpl::dynamics(const Values& values, const at::TensorOptions& like) const {
  const Tensor& scales = values["drift_scales"];
  const int64_t states = scales.sizes().back();
  return {
      .transition = at::eye(states, like),
      .covariance = diagonal_matrix(scales.square()),
      .initial_covariance = options.diffuse() ? Tensor() : diagonal_matrix(values["initial_scales"].detach().square()),
      .diffuse = options.diffuse() ? states : 0};
}

Effect DynamicRegressionImpl::effect(const Values& /*values*/, const Steps& steps) const {
  return {.loading = chosen_columns(steps.regressors, options.columns())};
}

}  // namespace credence::sts
