#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/vi/map.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "ascent/lbfgs.h"
#include "diagnostics/warnings.h"
#include "joint/walk.h"

namespace credence {
namespace {

using ascent::Climb;
using ascent::Ending;

/// The terms that the options ask for, as a bare density of z.
Posterior chosen_terms(const Posterior& posterior, const MapOptions& options, const Tensor& start) {
  if (options.prior() && options.jacobian()) return posterior;
  const auto log_density = [posterior, prior = options.prior(), jacobian = options.jacobian()](const Tensor& z) {
    const Walk::Supply read = read_sites(posterior.sites(), z);
    Tensor total = at::zeros({}, at::kDouble);
    Walk walk(posterior.observed(), [&](const FreeVariable& variable) -> Mapped {
      const auto [value, log_det] = read(variable);
      if (jacobian && log_det.defined()) total = total + log_det.sum().to(at::kCPU, at::kDouble);
      return {value, {}};
    });
    posterior.model()(walk);
    return total + (prior ? walk.sum(true) + walk.sum(false) : walk.sum(false));
  };
  return {log_density, start};
}

std::vector<Tensor> starting_points(const Posterior& posterior, const MapOptions& options) {
  std::vector<Tensor> starts = {posterior.start(options.generator(), options.radius())};
  for (int64_t i = 0; i < options.restarts(); ++i) {
    // Given starting values come back unchanged.
    const Tensor z = posterior.start(options.generator(), options.radius());
    const Tensor jitter = (2 * uniform_noise(z, options.generator()) - 1) * options.radius();
    starts.push_back(at::where(z == starts.front(), z + jitter, z));
  }
  return starts;
}

std::vector<std::string> objections_to(const Climb& kept, const MapResult& result, const Posterior& posterior) {
  std::vector<std::string> warnings;
  if (kept.ending != Ending::kConverged) {
    const Tensor rises = at::tensor(kept.variances) * at::tensor(kept.top.gradient).square();
    const std::string steepest = posterior.coordinate_name(rises.argmax().item<int64_t>());
    warnings.push_back(
        kept.ending == Ending::kOutOfIterations
            ? fmt::format("The log density was still rising along {} after {} iterations. Raise max_iterations, and "
                          "check that it has a maximum.",
                          steepest, kept.iterations)
            : fmt::format("The search stalled while the log density was still rising along {}. It may have no "
                          "maximum, as when a scale can shrink to zero, or may not be smooth.",
                          steepest));
  }
  if (const double highest = std::ranges::max(result.optima); highest > result.log_density + 1e-3) {
    warnings.push_back(fmt::format("A search that did not converge went higher, to {:.6g}.", highest));
  }
  return warnings;
}

/// Nothing if a replay proved to differ from the model.
std::optional<MapResult> try_find_map(const Posterior& posterior, const std::vector<Tensor>& starts,
                                      const MapOptions& options, Replay replay) {
  Evaluator evaluator(chosen_terms(posterior, options, starts.front()), {}, replay);
  MapResult result;
  const ascent::Objective objective = [&](std::span<const double> z, std::span<double> gradient) {
    ++result.evaluations;
    return evaluator.evaluate(z, gradient);
  };
  const ascent::Limits limits{options.max_iterations(), options.tolerance(), options.history()};
  const auto merit = [](const Climb& climb) { return std::pair(climb.ending == Ending::kConverged, climb.top.value); };
  std::optional<Climb> kept;
  for (const Tensor& start : starts) {
    const Tensor& first = starts.front();
    ascent::Vector z(start.const_data_ptr<double>(), start.const_data_ptr<double>() + start.numel());
    // A restart that the model refuses moves towards the first start, which it accepts.
    for (ascent::Vector gradient(z.size()); !std::isfinite(objective(z, gradient));) {
      const ascent::Vector before = z;
      for (size_t i = 0; i < z.size(); ++i) z[i] = std::midpoint(first.const_data_ptr<double>()[i], z[i]);
      if (z == before) throw NumericalError("find_map: the log density is not finite at the starting point");
    }
    Climb climb = ascent::maximise(objective, std::move(z), limits);
    result.optima.push_back(climb.top.value);
    if (!kept || merit(climb) > merit(*kept)) kept = std::move(climb);
  }
  if (!evaluator.verify(kept->top.x)) return std::nullopt;
  result.unconstrained = at::tensor(kept->top.x);
  result.values = posterior.constrain(result.unconstrained);
  result.log_density = kept->top.value;
  result.converged = kept->ending == Ending::kConverged;
  for (const double slope : kept->top.gradient) result.gradient_norm = std::max(result.gradient_norm, std::abs(slope));
  result.iterations = kept->iterations;
  result.warnings = objections_to(*kept, result, posterior);
  result.replay = evaluator.report();
  return result;
}

}  // namespace

MapResult find_map(const Posterior& posterior, const MapOptions& options) {
  require(options.restarts() >= 0, "find_map: restarts is {}; it must not be negative", options.restarts());
  require_positive("find_map", "max_iterations", static_cast<double>(options.max_iterations()));
  require_positive("find_map", "history", static_cast<double>(options.history()));
  require_positive("find_map", "tolerance", options.tolerance());
  const std::vector<Tensor> starts = starting_points(posterior, options);
  std::optional<MapResult> result = try_find_map(posterior, starts, options, options.replay());
  return result ? std::move(*result) : try_find_map(posterior, starts, options, Replay::kNo).value();
}

std::ostream& operator<<(std::ostream& stream, const MapResult& result) {
  constexpr int64_t kShown = 12;
  for (const auto& [name, value] : result.values) {
    const Tensor shown = value.flatten().slice(0, 0, kShown).to(at::kCPU, at::kDouble).contiguous();
    stream << fmt::format("{}: {:.6g}{}\n", name,
                          fmt::join(std::span(shown.const_data_ptr<double>(), shown.numel()), " "),
                          value.numel() > kShown ? " ..." : "");
  }
  stream << fmt::format("Log density {:.8g} after {} iterations. ", result.log_density, result.iterations);
  diagnostics::print_verdict(stream, "values", result.warnings);
  return stream;
}

}  // namespace credence
