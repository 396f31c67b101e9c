#pragma once

#include <credence/sts/component.h>

namespace credence::sts {

struct SeasonalOptions {
  /* implicit */ SeasonalOptions(int64_t seasons) : seasons_(seasons) {}
  TORCH_ARG(int64_t, seasons);
  /// Such as 24, for the days of the week in hourly data. The series starts with the first step of a season.
  TORCH_ARG(int64_t, steps_per_season) = 1;
  /// Whether the effects change with time.
  TORCH_ARG(bool, drift) = true;
};

/// An effect for each season, with seasons - 1 states.
///
/// With one step per season, the states are the latest effects, and any `seasons` effects in a row sum to
/// Normal(0, drift_scale). With more, they are the effects of all seasons but the last: each effect takes a step of a
/// random walk at every step of the series, and their mean is taken off.
class SeasonalImpl : public BuiltIn<SeasonalImpl, Component> {
 public:
  explicit SeasonalImpl(const SeasonalOptions& options);

  void reset() override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::string kind() const override { return "seasonal"; }
  [[nodiscard]] std::vector<Unknown> unknowns(const Units& units) const override;
  [[nodiscard]] Dynamics dynamics(const Values& values, const at::TensorOptions& like) const override;
  [[nodiscard]] Effect effect(const Values& values, const Steps& steps) const override;

  SeasonalOptions options;
  Parameter drift_scale;  ///< only with drift
};
TORCH_MODULE(Seasonal);

struct SmoothSeasonalOptions {
  SmoothSeasonalOptions(double period, int64_t harmonics) : period_(period), harmonics_(harmonics) {}
  /// In steps. It need not be whole.
  TORCH_ARG(double, period);
  /// At most period / 2.
  TORCH_ARG(int64_t, harmonics);
  TORCH_ARG(bool, drift) = true;
};

/// A sum of sinusoids whose amplitudes and phases drift. Its states are their values, and then their values a quarter
/// of a turn later. A sinusoid whose period is two steps has no second state.
class SmoothSeasonalImpl : public BuiltIn<SmoothSeasonalImpl, Component> {
 public:
  explicit SmoothSeasonalImpl(const SmoothSeasonalOptions& options);
  SmoothSeasonalImpl(double period, int64_t harmonics) : SmoothSeasonalImpl(SmoothSeasonalOptions(period, harmonics)) {}

  void reset() override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::string kind() const override { return "seasonal"; }
  [[nodiscard]] std::vector<Unknown> unknowns(const Units& units) const override;
  [[nodiscard]] Dynamics dynamics(const Values& values, const at::TensorOptions& like) const override;
  [[nodiscard]] Effect effect(const Values& values, const Steps& steps) const override;

  SmoothSeasonalOptions options;
  Parameter drift_scale;  ///< only with drift

 private:
  [[nodiscard]] int64_t states() const;
};
TORCH_MODULE(SmoothSeasonal);

}  // namespace credence::sts
