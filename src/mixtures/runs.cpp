#include "mixtures/runs.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/replay/primitives.h>

#include "mixtures/starts.h"

namespace credence::em {
namespace {

/// Those that have next to no width of their own in some direction in which the data have.
std::vector<int64_t> collapsed_components(const Problem& problem, const Normals& normals) {
  const Tensor found =
      (diagonal_of(normals.root) < problem.narrow()).logical_and(problem.varies).any(1).flatten().nonzero();
  return {found.const_data_ptr<int64_t>(), found.const_data_ptr<int64_t>() + found.numel()};
}

/// Goes on until the run has converged or has had `limit` iterations.
void iterate(const Problem& problem, const Maximize& maximize, int64_t limit, Run& run) {
  EmResult& result = run.result;
  while (!result.converged && result.iterations < std::min(limit, problem.options.iterations())) {
    run.statistics = Sweep(run.normals).statistics(problem.rows);
    Update update = maximize(run.statistics);
    const double objective = update.objective / problem.total;
    if (!std::isfinite(objective)) {
      throw NumericalError(fmt::format("{}: the objective is {} at iteration {}; some row is too far from the start",
                                       problem.caller, objective, result.iterations + 1));
    }
    run.normals = std::move(update.normals);
    result.converged = result.iterations > 0 && std::abs(objective - result.trace.back()) < problem.options.tolerance();
    result.trace.push_back(objective);
    ++result.iterations;
  }
  result.collapsed = collapsed_components(problem, run.normals);
}

Run best_of_starts(const Problem& problem, const Maximize& maximize) {
  const EmOptions& options = problem.options;
  const bool has_start = options.start().has_value();
  const int64_t runs = options.restarts().value_or(has_start || problem.components == 1 ? 1 : 4);
  const auto merit = [](const Run& run) { return std::pair(run.result.collapsed.empty(), run.result.trace.back()); };
  Run best;
  std::vector<double> objectives;
  for (int64_t i = 0; i < runs; ++i) {
    Run run{i == 0 && has_start ? given_start(problem)
                                : k_means_start(problem, replay::draw_seed(options.generator()))};
    iterate(problem, maximize, options.iterations(), run);
    objectives.push_back(run.result.trace.back());
    if (i == 0 || merit(run) > merit(best)) best = std::move(run);
  }
  best.result.objectives = std::move(objectives);
  return best;
}

/// The run from this start, if it soon overtakes `best`.
std::optional<Run> overtaking(const Problem& problem, const Maximize& maximize, const Run& best, Normals start) {
  constexpr int64_t kTrialIterations = 20;
  Run trial{std::move(start)};
  iterate(problem, maximize, kTrialIterations, trial);
  if (trial.result.trace.back() <= best.result.trace.back() + problem.options.tolerance()) return std::nullopt;
  iterate(problem, maximize, problem.options.iterations(), trial);
  trial.result.objectives = best.result.objectives;
  return trial;
}

/// A better run with one component emptied, the smallest first; or else with one split, the largest first.
std::optional<Run> better_neighbour(const Problem& problem, const Maximize& maximize, const Run& best) {
  constexpr double kEmpty = 1e-9;
  const Tensor counts = best.statistics.counts.flatten();
  const Tensor order = counts.argsort();
  const auto empty = (counts < kEmpty * problem.total).sum().item<int64_t>();
  for (int64_t i = empty; i < problem.components && problem.components - empty > 1; ++i) {
    Normals start = best.normals;
    start.log_weights = start.log_weights.index_fill(0, order[i], -std::numeric_limits<double>::infinity());
    if (auto better = overtaking(problem, maximize, best, std::move(start))) return better;
  }
  for (int64_t i = problem.components - 1; i >= empty && empty > 0; --i) {
    Normals start = split_start(problem, best.normals, order[i].item<int64_t>(), order[0].item<int64_t>(),
                                replay::draw_seed(problem.options.generator()));
    if (auto better = overtaking(problem, maximize, best, std::move(start))) return better;
  }
  return std::nullopt;
}

Run search(const Problem& problem, const Maximize& maximize, bool prunes) {
  const c10::InferenceMode quick_dispatch;  // on few rows, dispatch is most of the time
  Run best = best_of_starts(problem, maximize);
  for (int64_t left = 3 * problem.components; prunes && left > 0; --left) {
    std::optional<Run> better = better_neighbour(problem, maximize, best);
    if (!better) break;
    best = std::move(*better);
  }
  return best;
}

}  // namespace

Run best_run(const Problem& problem, const Maximize& maximize, bool prunes) {
  Run best = search(problem, maximize, prunes);
  // Copies, since autograd cannot use what was made in inference mode.
  best.normals = {best.normals.log_weights.clone(), best.normals.loc.clone(), best.normals.root.clone()};
  EmResult& result = best.result;
  result.counts = best.statistics.counts.flatten().clone();
  if (!result.converged) {
    result.warnings.push_back(
        fmt::format("not converged after {} iterations; allow more, or raise the tolerance", result.iterations));
  }
  if (!result.collapsed.empty()) {
    result.warnings.push_back(fmt::format(
        "components {} are empty, or so narrow that the likelihood depends on the regularization. If they lie on "
        "repeated or too few rows, use fewer components or fit_variational_em; if not, lower the regularization",
        result.collapsed));
  }
  return best;
}

void score(const Problem& problem, const Normals& normals, EmResult& result) {
  const int64_t columns = normals.columns();
  const int64_t each = 1 + columns + (is_full(normals.root) ? columns * (columns + 1) / 2 : columns);
  const double log_likelihood = Sweep(normals).log_likelihood(problem.rows);
  result.log_likelihood = log_likelihood / problem.total;
  result.bic = static_cast<double>(normals.components() * each - 1) * std::log(problem.total) - 2 * log_likelihood;
}

Run maximum_likelihood(const Problem& problem) {
  Run run = best_run(problem, [&](const Statistics& statistics) {
    constexpr double kLeastWeight = 1e-30;  // keeps an empty component finite
    const Tensor counts = statistics.counts.clamp_min(kLeastWeight * problem.total);
    const Tensor root = root_of(at::addcdiv(problem.ridge, statistics.scatter, counts));
    return Update{{(counts / problem.total).log_(), statistics.mean, root}, statistics.log_likelihood};
  });
  score(problem, run.normals, run.result);
  return run;
}

}  // namespace credence::em
