#pragma once

#include <credence/sts/component.h>

namespace credence::sts {

/// A random walk. Its state is the level.
class LocalLevelImpl : public BuiltIn<LocalLevelImpl, Component> {
 public:
  LocalLevelImpl() { LocalLevelImpl::reset(); }

  void reset() override;
  [[nodiscard]] std::string kind() const override { return "level"; }
  [[nodiscard]] std::vector<Unknown> unknowns(const Units& units) const override;
  [[nodiscard]] Dynamics dynamics(const Values& values, const at::TensorOptions& options) const override;
  [[nodiscard]] Effect effect(const Values& values, const Steps& steps) const override;

  Parameter level_scale;
};
TORCH_MODULE(LocalLevel);

/// A random walk whose drift is a random walk. Its states are the level and the slope.
class LocalLinearTrendImpl : public BuiltIn<LocalLinearTrendImpl, Component> {
 public:
  LocalLinearTrendImpl() { LocalLinearTrendImpl::reset(); }

  void reset() override;
  [[nodiscard]] std::string kind() const override { return "trend"; }
  [[nodiscard]] std::vector<Unknown> unknowns(const Units& units) const override;
  [[nodiscard]] Dynamics dynamics(const Values& values, const at::TensorOptions& options) const override;
  [[nodiscard]] Effect effect(const Values& values, const Steps& steps) const override;

  Parameter level_scale;
  Parameter slope_scale;
};
TORCH_MODULE(LocalLinearTrend);

/// The same with a slope that returns to its mean, so that long forecasts stay narrower:
/// next slope = slope_mean + slope_correlation (slope - slope_mean) + noise.
class SemiLocalLinearTrendImpl : public BuiltIn<SemiLocalLinearTrendImpl, Component> {
 public:
  SemiLocalLinearTrendImpl() { SemiLocalLinearTrendImpl::reset(); }

  void reset() override;
  [[nodiscard]] std::string kind() const override { return "trend"; }
  [[nodiscard]] std::vector<Unknown> unknowns(const Units& units) const override;
  [[nodiscard]] Dynamics dynamics(const Values& values, const at::TensorOptions& options) const override;
  [[nodiscard]] Effect effect(const Values& values, const Steps& steps) const override;

  Parameter level_scale;
  Parameter slope_scale;
  Parameter slope_mean;
  Parameter slope_correlation;
};
TORCH_MODULE(SemiLocalLinearTrend);

}  // namespace credence::sts
