#include "mcmc/approach.h"

#include <algorithm>
#include <cmath>

#include "vi/lbfgs.h"

namespace credence::mcmc {
namespace {

struct Landmark {
  std::vector<double> position;
  double log_density;
  std::vector<double> variances{};  // once they are measured
};

/// Points along an optimizer's path, each at least `margin` above the last.
std::vector<Landmark> climb(Evaluator& evaluator, const State& state, double margin) {
  std::vector<Landmark> path = {{state.position, state.log_density}};
  const auto objective = [&](std::span<const double> z, std::span<double> gradient) {
    const double value = evaluator.evaluate(z, gradient);
    if (value > path.back().log_density + margin) path.push_back({{z.begin(), z.end()}, value});
    return value;
  };
  ascent::maximise(objective, state.position, {.iterations = 300, .tolerance = margin / 10, .history = 10});
  return path;
}

/// The logarithm of the volume that the density's curvature leaves about a point.
double log_volume(Evaluator& evaluator, Landmark& point) {
  if (point.variances.empty()) {
    const auto objective = [&](std::span<const double> z, std::span<double> gradient) {
      return evaluator.evaluate(z, gradient);
    };
    point.variances = ascent::maximise(objective, point.position, {.iterations = 0, .tolerance = 0, .history = 1}).variances;
  }
  double total = 0;
  for (const double variance : point.variances) total += std::log(variance) / 2;
  return total;
}

}  // namespace

std::vector<double> approach_typical_set(Evaluator& evaluator, State& state) {
  const auto dimension = static_cast<double>(evaluator.dimension());
  std::vector<Landmark> path = climb(evaluator, state, dimension + 10);
  // Down the neck of a funnel the density rises only as fast as the volume shrinks, so the path is left there.
  size_t end = 0;
  for (; end + 1 < path.size(); ++end) {
    const double rise = path[end + 1].log_density - path[end].log_density;
    if (rise > 20 * dimension) continue;
    if (log_volume(evaluator, path[end]) - log_volume(evaluator, path[end + 1]) > rise / 2) break;
  }
  log_volume(evaluator, path[end]);
  state.position = path[end].position;
  state.evaluate(evaluator);

  // Where there is no curvature, the slope still bounds the scale.
  std::vector<double> scales = std::move(path[end].variances);
  for (size_t i = 0; i < scales.size(); ++i) scales[i] = std::min({std::sqrt(scales[i]), 100 / std::abs(state.gradient[i]), 1e6});
  return scales;
}

}  // namespace credence::mcmc
