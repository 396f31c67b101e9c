#include "mixtures/runs.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/math/clustering.h>
#include <credence/replay/primitives.h>

#include "model/data.h"

namespace credence::em {
namespace {

/// Rows drawn by weight, few enough that k-means takes no longer on more data.
Tensor rows_for_k_means(const Problem& problem, const at::Generator& generator) {
  const auto& [values, weights] = problem.rows;
  const int64_t count = std::min(values.size(0), std::max(kBuildRows, 64 * problem.components));
  if (!weights.defined() && count == values.size(0)) return values;
  const Tensor levels = (at::arange(count, at::kDouble) + at::rand({count}, generator, at::kDouble)) *
                        (problem.total / static_cast<double>(count));
  const Tensor chosen =
      weights.defined() ? at::searchsorted(weights.cumsum(0), levels, false, /*right=*/true) : levels.to(at::kLong);
  return values.index_select(0, chosen.clamp_max(values.size(0) - 1));
}

Normals k_means_start(const Problem& problem, uint64_t seed) {
  constexpr double kSharpness = 1e-6;  // so narrow that each row goes to its nearest centre
  const int64_t count = problem.components;
  if (count == 1) return {at::zeros({1, 1, 1}, at::kDouble), problem.mean, root_of(problem.covariance)};
  const Tensor sample = rows_for_k_means(problem, make_generator(seed)).to(at::kDouble);
  const Tensor centres = math::k_means(sample, count, seed).unsqueeze(-1);
  const Tensor narrow = with_diagonal(kSharpness * problem.spread, problem.ridge).expand({count, -1, -1});
  const Statistics clusters = Sweep({at::zeros({count, 1, 1}, at::kDouble), centres, narrow}).statistics(problem.rows);
  // Each cluster gets one more row, of the average kind, so that small ones start neither empty nor sharp.
  const double one_row = problem.total / static_cast<double>(problem.rows.values.size(0));
  const Tensor counts = clusters.counts + one_row;
  const Tensor scatter = clusters.scatter + clusters.scatter.sum(0, true) * (one_row / problem.total);
  return {(counts / counts.sum()).log(), clusters.mean, root_of(scatter / counts + problem.ridge)};
}

Normals given_start(const Problem& problem) {
  Normals start = Normals::matching(problem.caller, "start", *problem.options.start(), problem.mean.size(1),
                                    is_full(problem.ridge));
  require(start.components() == problem.components, "{}: start has {} components and the layer has {}; they must match",
          problem.caller, start.components(), problem.components);
  return start;
}

/// Those that have next to no width of their own in some direction in which the data have.
std::vector<int64_t> collapsed_components(const Problem& problem, const Normals& normals) {
  const Tensor narrow = std::sqrt(2 * problem.options.regularization()) * problem.spread;
  const Tensor data_vary = diagonal_of(root_of(problem.covariance)) > 10 * narrow;
  const Tensor found = (diagonal_of(normals.root) < narrow).logical_and(data_vary).any(1).flatten().nonzero();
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

/// The first run, from `best` without one of its components, that soon overtakes it. The smallest is tried first.
std::optional<Run> better_with_fewer(const Problem& problem, const Maximize& maximize, const Run& best) {
  constexpr int64_t kTrialIterations = 20;
  constexpr double kEmpty = 1e-9;
  const Tensor counts = best.statistics.counts.flatten();
  const Tensor order = counts.argsort();
  const auto empty = (counts < kEmpty * problem.total).sum().item<int64_t>();
  if (problem.components - empty < 2) return std::nullopt;
  for (int64_t i = empty; i < problem.components; ++i) {
    Run trial{best.normals};
    trial.normals.log_weights =
        best.normals.log_weights.index_fill(0, order[i], -std::numeric_limits<double>::infinity());
    iterate(problem, maximize, kTrialIterations, trial);
    if (trial.result.trace.back() <= best.result.trace.back() + problem.options.tolerance()) continue;
    iterate(problem, maximize, problem.options.iterations(), trial);
    trial.result.objectives = best.result.objectives;
    return trial;
  }
  return std::nullopt;
}

Run search(const Problem& problem, const Maximize& maximize, bool prunes) {
  const c10::InferenceMode quick_dispatch;  // on few rows, dispatch is most of the time
  Run best = best_of_starts(problem, maximize);
  for (int64_t left = problem.components; prunes && left > 1; --left) {
    std::optional<Run> better = better_with_fewer(problem, maximize, best);
    if (!better) break;
    best = std::move(*better);
  }
  return best;
}

void check_options(std::string_view caller, const EmOptions& options) {
  require(options.iterations() > 0, "{}: iterations is {}; it must be positive", caller, options.iterations());
  require(options.restarts().value_or(1) > 0, "{}: restarts is {}; it must be positive", caller,
          options.restarts().value_or(1));
  require(options.tolerance() >= 0, "{}: tolerance is {}; it must not be negative", caller, options.tolerance());
  require_positive(caller, "regularization", options.regularization());
}

}  // namespace

Tensor as_table(std::string_view caller, const Tensor& x) {
  check_shapes(caller, {x});
  require(x.dim() <= 2, "{}: x has shape {}; it must be [rows, columns]", caller, x.sizes());
  require(!x.is_complex() && x.layout() == at::kStrided, "{}: x is complex or sparse; it must be real and dense",
          caller);
  const Tensor table = x.dim() == 1 ? x.detach().unsqueeze(1) : x.detach();
  return table.to(at::kCPU, x.scalar_type() == at::kFloat ? at::kFloat : at::kDouble).resolve_neg();
}

Problem::Problem(std::string_view name, const Tensor& x, int64_t count, bool full, const EmOptions& given)
    : caller(name), components(count), options(given), rows{as_table(name, x)} {
  check_options(caller, options);
  int64_t origin = 0;
  if (options.weights().defined()) {
    check_shapes(caller, {x, {}, {}, options.weights()});
    rows.weights = options.weights().detach().to(at::kCPU, at::kDouble).contiguous();
    origin = rows.weights.argmax().item<int64_t>();
  }
  // Measured from a row that counts, a constant column has a variance of exactly zero.
  const int64_t columns = rows.values.size(1);
  const Tensor first = rows.values[origin].to(at::kDouble).reshape({1, columns, 1});
  const Tensor unit = full ? at::eye(columns, at::kDouble).unsqueeze(0) : at::ones_like(first);
  const Statistics all = Sweep({at::zeros({1, 1, 1}, at::kDouble), first, unit}).statistics(rows);
  if (!std::isfinite(all.log_likelihood)) {
    require_finite(caller, "x", x);
    refuse("{}: the squares of x overflow float64; use smaller units", caller);
  }
  total = all.counts.item<double>();
  require(total > 0, "{}: the weights are all zero; some must be positive", caller);
  mean = all.mean;
  const Tensor variance = diagonal_of(all.scatter) / total;
  spread = at::where(variance > 0, variance, 1).sqrt();
  ridge = with_diagonal(options.regularization() * spread.square(), unit);
  covariance = all.scatter / total + ridge;
}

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
