#include "mcmc/approach.h"

#include <algorithm>
#include <cmath>

#include "ascent/lbfgs.h"

namespace credence::mcmc {
namespace {

/// For each coordinate, about the inverse of the curvature along it.
std::vector<double> local_variances(Evaluator& evaluator, const std::vector<double>& position) {
  const auto objective = [&](std::span<const double> z, std::span<double> gradient) {
    return evaluator.evaluate(z, gradient);
  };
  return ascent::maximise(objective, position, {.iterations = 0, .tolerance = 0, .history = 1}).variances;
}

struct Landmark {
  std::vector<double> position;
  double log_density;
  std::optional<double> log_volume{};

  /// Of the density times the volume that its curvature leaves.
  double log_mass(Evaluator& evaluator) {
    if (!log_volume) {
      log_volume = 0;
      for (const double variance : local_variances(evaluator, position)) *log_volume += std::log(variance) / 2;
    }
    return log_density + *log_volume;
  }
};

/// Points along an optimizer's path, each at least `spacing` above the last.
std::vector<Landmark> landmarks_uphill(Evaluator& evaluator, const State& state, double spacing) {
  std::vector<Landmark> path = {{state.position, state.log_density}};
  const auto objective = [&](std::span<const double> z, std::span<double> gradient) {
    const double value = evaluator.evaluate(z, gradient);
    if (value > path.back().log_density + spacing) path.push_back({{z.begin(), z.end()}, value});
    return value;
  };
  ascent::maximise(objective, state.position, {.iterations = 300, .tolerance = spacing / 10, .history = 10});
  return path;
}

}  // namespace

double approach_typical_set(Evaluator& evaluator, State& state) {
  const double beyond_any_volume = 20 * static_cast<double>(evaluator.dimension());
  std::vector<Landmark> path = landmarks_uphill(evaluator, state, typical_depth(evaluator.dimension()));
  // Down the neck of a funnel the density rises only as fast as the volume shrinks, so the path is left there.
  size_t end = 0;
  for (; end + 1 < path.size(); ++end) {
    const double rise = path[end + 1].log_density - path[end].log_density;
    if (rise < beyond_any_volume && path[end + 1].log_mass(evaluator) - path[end].log_mass(evaluator) < rise / 2) break;
  }
  const double log_mass = path[end].log_mass(evaluator);
  state.position = path[end].position;
  state.evaluate(evaluator);
  return log_mass;
}

std::vector<double> local_scales(Evaluator& evaluator, const State& state) {
  std::vector<double> scales = local_variances(evaluator, state.position);
  // Where there is no curvature, the slope still bounds the scale.
  for (size_t i = 0; i < state.gradient.size(); ++i)
    scales[i] = std::min({std::sqrt(scales[i]), 100 / std::abs(state.gradient[i]), 1e6});
  return scales;
}

}  // namespace credence::mcmc
