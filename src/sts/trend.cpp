#include <credence/sts/trend.h>

#include "sts/pieces.h"

namespace credence::sts {
namespace {

Unknown unknown_level(const Parameter& scale, const Units& units) { return Unknown::scale(scale, 0.5 * units.change); }

Tensor trend_covariance(const Values& values) {
  return diagonal_matrix(at::stack({values["level_scale"], values["slope_scale"]}, -1).square());
}

Effect level_effect(int64_t states, const Steps& steps) {
  return {.loading = at::eye(1, states, steps.index.options())};
}

}  // namespace

void LocalLevelImpl::reset() { level_scale = declare("level_scale", bijectors::Exp()); }

std::vector<Unknown> LocalLevelImpl::unknowns(const Units& units) const { return {unknown_level(level_scale, units)}; }

Dynamics LocalLevelImpl::dynamics(const Values& values, const at::TensorOptions& options) const {
  return {.transition = at::ones({1, 1}, options), .covariance = variance_matrix(values["level_scale"]), .diffuse = 1};
}

Effect LocalLevelImpl::effect(const Values& /*values*/, const Steps& steps) const { return level_effect(1, steps); }

void LocalLinearTrendImpl::reset() {
  level_scale = declare("level_scale", bijectors::Exp());
  slope_scale = declare("slope_scale", bijectors::Exp());
}

std::vector<Unknown> LocalLinearTrendImpl::unknowns(const Units& units) const {
  return {unknown_level(level_scale, units), Unknown::scale(slope_scale, 0.02 * units.change)};
}

Dynamics LocalLinearTrendImpl::dynamics(const Values& values, const at::TensorOptions& options) const {
  return {.transition = at::ones({2, 2}, options).triu(), .covariance = trend_covariance(values), .diffuse = 2};
}

Effect LocalLinearTrendImpl::effect(const Values& /*values*/, const Steps& steps) const {
  return level_effect(2, steps);
}

void SemiLocalLinearTrendImpl::reset() {
  level_scale = declare("level_scale", bijectors::Exp());
  slope_scale = declare("slope_scale", bijectors::Exp());
  slope_mean = declare("slope_mean");
  slope_correlation = declare("slope_correlation", bijectors::Tanh());
}

std::vector<Unknown> SemiLocalLinearTrendImpl::unknowns(const Units& units) const {
  return {unknown_level(level_scale, units), Unknown::scale(slope_scale, 0.1 * units.change),
          Unknown::real(slope_mean, units.mean_change, units.change, 2.5 * units.change.hypot(units.mean_change)),
          Unknown::correlation(slope_correlation, at::full_like(units.change, 0.7))};
}

Dynamics SemiLocalLinearTrendImpl::dynamics(const Values& values, const at::TensorOptions& options) const {
  const Tensor slope = 1 - first_of(2, options);
  const Tensor mean = values["slope_mean"].unsqueeze(-1) * slope;
  const Tensor correlation = values["slope_correlation"].unsqueeze(-1);
  const Tensor stationary = values["slope_scale"].unsqueeze(-1).square() / (1 - correlation.square());
  return {.transition = at::ones({2, 2}, options).triu() - diagonal_matrix((1 - correlation) * slope),
          .covariance = trend_covariance(values),
          .drift = (1 - correlation) * mean,
          .initial_mean = mean,
          .initial_covariance = diagonal_matrix(stationary * slope),
          .diffuse = 1};
}

Effect SemiLocalLinearTrendImpl::effect(const Values& /*values*/, const Steps& steps) const {
  return level_effect(2, steps);
}

}  // namespace credence::sts
