#include <credence/core/error.h>
#include <credence/sts/seasonal.h>

#include <cmath>
#include <numbers>

#include "sts/pieces.h"

namespace credence::sts {
namespace {

bool has_harmonic(double period, int64_t harmonics, double frequency) {
  const double harmonic = frequency * period;
  return std::abs(harmonic - std::round(harmonic)) <= 1e-9 * harmonic && std::llround(harmonic) <= harmonics;
}

}  // namespace

std::vector<int64_t> repeated_states(const Components& components, size_t index) {
  const auto* own = dynamic_cast<const SmoothSeasonalImpl*>(&*components[index]);
  if (own == nullptr) return {};
  const auto is_repeated = [&](double frequency) {
    for (size_t i = 0; i < components.size(); ++i) {
      const auto* smooth = dynamic_cast<const SmoothSeasonalImpl*>(&*components[i]);
      const auto* plain = dynamic_cast<const SeasonalImpl*>(&*components[i]);
      if (smooth != nullptr && i < index &&
          has_harmonic(smooth->options.period(), smooth->options.harmonics(), frequency))
        return true;
      if (plain != nullptr && plain->options.steps_per_season() == 1 &&
          has_harmonic(static_cast<double>(plain->options.seasons()), plain->options.seasons() / 2, frequency))
        return true;
    }
    return false;
  };
  std::vector<int64_t> states;
  for (int64_t harmonic = 1; harmonic <= own->options.harmonics(); ++harmonic) {
    const double frequency = static_cast<double>(harmonic) / own->options.period();
    if (!is_repeated(frequency)) continue;
    states.push_back(harmonic - 1);
    if (frequency < 0.5) states.push_back(own->options.harmonics() + harmonic - 1);
  }
  return states;
}

SeasonalImpl::SeasonalImpl(const SeasonalOptions& options) : options(options) {
  require(options.seasons() >= 2 && options.seasons() <= kMostStates,
          "Seasonal: seasons is {}; it must be from 2 to {}. SmoothSeasonal takes longer periods", options.seasons(),
          kMostStates);
  require(options.steps_per_season() > 0, "Seasonal: steps_per_season is {}; it must be positive",
          options.steps_per_season());
  SeasonalImpl::reset();
}

void SeasonalImpl::reset() {
  if (options.drift()) drift_scale = declare("drift_scale", bijectors::Exp());
}

std::string SeasonalImpl::describe() const {
  return fmt::format("seasons={}, steps_per_season={}", options.seasons(), options.steps_per_season());
}

std::vector<Unknown> SeasonalImpl::unknowns(const Units& units) const {
  if (!options.drift()) return {};
  return {Unknown::scale(drift_scale, 0.1 / std::sqrt(static_cast<double>(options.steps_per_season())) * units.change)};
}

Dynamics SeasonalImpl::dynamics(const Values& values, const at::TensorOptions& like) const {
  const int64_t states = options.seasons() - 1;
  const bool rotates = options.steps_per_season() == 1;
  const Tensor first = first_of(states, like);
  Dynamics result{.transition = rotates ? shift_on(states, like) - first.unsqueeze(1) : at::eye(states, like),
                  .diffuse = states};
  if (!options.drift()) return result;
  const Tensor shape =
      rotates ? diagonal_matrix(first) : result.transition - 1 / static_cast<double>(options.seasons());
  result.covariance = variance_matrix(values["drift_scale"]) * shape;
  return result;
}

Effect SeasonalImpl::effect(const Values& /*values*/, const Steps& steps) const {
  const int64_t states = options.seasons() - 1;
  const at::TensorOptions like = steps.index.options();
  if (options.steps_per_season() == 1) return {.loading = at::eye(1, states, like)};
  const Tensor season = steps.index.div(options.steps_per_season(), "floor").remainder(options.seasons()).unsqueeze(-1);
  return {.loading = (season == at::arange(states, like)).type_as(season) - (season == states).type_as(season)};
}

SmoothSeasonalImpl::SmoothSeasonalImpl(const SmoothSeasonalOptions& options) : options(options) {
  require(options.period() >= 2 && std::isfinite(options.period()),
          "SmoothSeasonal: period is {}; it must be finite and at least 2", options.period());
  const auto most = static_cast<int64_t>(std::min<double>(options.period(), kMostStates) / 2);
  require(options.harmonics() > 0 && options.harmonics() <= most,
          "SmoothSeasonal: harmonics is {}; with a period of {} it must be from 1 to {}", options.harmonics(),
          options.period(), most);
  SmoothSeasonalImpl::reset();
}

void SmoothSeasonalImpl::reset() {
  if (options.drift()) drift_scale = declare("drift_scale", bijectors::Exp());
}

std::string SmoothSeasonalImpl::describe() const {
  return fmt::format("period={}, harmonics={}", options.period(), options.harmonics());
}

int64_t SmoothSeasonalImpl::states() const {
  const int64_t pairs = 2 * options.harmonics();
  return static_cast<double>(pairs) == options.period() ? pairs - 1 : pairs;
}

std::vector<Unknown> SmoothSeasonalImpl::unknowns(const Units& units) const {
  if (!options.drift()) return {};
  return {Unknown::scale(drift_scale, 0.05 / std::sqrt(static_cast<double>(options.harmonics())) * units.change)};
}

Dynamics SmoothSeasonalImpl::dynamics(const Values& values, const at::TensorOptions& like) const {
  const Tensor angles = at::arange(1, options.harmonics() + 1, like) * (2 * std::numbers::pi / options.period());
  const Tensor cosines = diagonal_matrix(angles.cos());
  const Tensor sines = diagonal_matrix(angles.sin());
  const Tensor rotation = at::cat({at::cat({cosines, sines}, 1), at::cat({-sines, cosines}, 1)});
  Dynamics result{.transition = rotation.narrow(0, 0, states()).narrow(1, 0, states()), .diffuse = states()};
  if (options.drift()) result.covariance = variance_matrix(values["drift_scale"]) * at::eye(states(), like);
  return result;
}

Effect SmoothSeasonalImpl::effect(const Values& /*values*/, const Steps& steps) const {
  return {.loading = placed(at::ones({1, options.harmonics()}, steps.index.options()), 0, states())};
}

}  // namespace credence::sts
