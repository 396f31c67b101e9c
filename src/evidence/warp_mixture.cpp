#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/evidence/warp_mixture.h>

#include "evidence/warps.h"
#include "mixtures/runs.h"

namespace credence {
namespace {

/// The components to try, in order.
std::vector<int64_t> component_ladder(const WarpMixtureOptions& options) {
  return options.components() ? std::vector{*options.components()}
                              : std::vector<int64_t>{1, 2, 3, 4, 5, 6, 8, 10, 12, 16};
}

/// Twice what gives each component a covariance of full rank.
int64_t draws_needed(int64_t components, int64_t columns, bool is_full) {
  return 2 * components * (is_full ? columns + 1 : 2);
}

/// Lower is better. A component on a chain's repeated draws raises the likelihood without describing the density.
std::pair<bool, double> demerit(const em::Run& run) { return {!run.result.collapsed.empty(), run.result.bic}; }

/// One component needs no iteration, and no score unless it has rivals.
em::Run fit_single(const em::Problem& problem, const WarpMixtureOptions& options) {
  em::Run run{{at::zeros({1, 1, 1}, at::kDouble), problem.mean, em::root_of(problem.covariance)}};
  if (!options.components() || !options.covariance()) em::score(problem, run.normals, run.result);
  return run;
}

/// Adds components until that has failed to help twice running. Empty if there are too few points.
std::optional<em::Run> best_of_kind(std::string_view caller, const Tensor& points, bool is_full,
                                    const WarpMixtureOptions& options) {
  // A warp needs no precise fit, but its modes may be far narrower than the gaps between them.
  const auto settings =
      EmOptions().tolerance(1e-3).iterations(100).regularization(1e-12).generator(options.generator());
  std::optional<em::Run> best;
  int failures = 0;
  for (const int64_t components : component_ladder(options)) {
    if (failures == 2 || points.size(0) < draws_needed(components, points.size(1), is_full)) break;
    const em::Problem problem(caller, points, components, is_full, settings);
    em::Run run = components == 1 ? fit_single(problem, options) : em::maximum_likelihood(problem);
    failures = best && demerit(run) >= demerit(*best) ? failures + 1 : 0;
    if (failures == 0) best = std::move(run);
  }
  return best;
}

}  // namespace

Tensor bridging::as_chains(std::string_view caller, const Tensor& draws) {
  require(draws.defined(), "{}: draws is an undefined tensor", caller);
  require(draws.is_floating_point() && (draws.dim() == 2 || draws.dim() == 3) && draws.numel() > 0,
          "{}: draws has dtype {} and shape {}; it must be floating, and [chain, draw, D] or [draw, D]", caller,
          c10::toString(draws.scalar_type()), draws.sizes());
  if (!std::isfinite(draws.detach().sum().item<double>())) require_finite(caller, "draws", draws);
  const Tensor chains = draws.detach().to(at::kCPU, at::kDouble);
  return chains.dim() == 2 ? chains.unsqueeze(0) : chains;
}

em::Normals bridging::fit_normals(std::string_view caller, const Tensor& points, const WarpMixtureOptions& options) {
  const int64_t fewest = options.components().value_or(1);
  require(fewest > 0, "{}: components is {}; it must be positive", caller, fewest);
  std::optional<em::Run> best;
  for (const auto kind : {layers::Covariance::kDiagonal, layers::Covariance::kFull}) {
    if (options.covariance().value_or(kind) != kind) continue;
    std::optional<em::Run> run = best_of_kind(caller, points, kind == layers::Covariance::kFull, options);
    if (run && (!best || demerit(*run) < demerit(*best))) best = std::move(run);
  }
  if (!best) {
    refuse("{}: there are {} draws to fit the warp to; {} components in {} dimensions need at least {}", caller,
           points.size(0), fewest, points.size(1),
           draws_needed(fewest, points.size(1), options.covariance() == layers::Covariance::kFull));
  }
  const auto table = points.accessor<double, 2>();
  for (int64_t column = 0; column < table.size(1); ++column) {
    int64_t row = 1;
    while (row < table.size(0) && table[row][column] == table[0][column]) ++row;
    require(row < table.size(0),
            "{}: coordinate {} is the same in all draws to which the warp is fitted; each must vary", caller, column);
  }
  return best->normals;
}

Distribution fit_warp_mixture(const Tensor& draws, const WarpMixtureOptions& options) {
  constexpr std::string_view kCaller = "fit_warp_mixture";
  return bridging::fit_normals(kCaller, bridging::as_chains(kCaller, draws).flatten(0, 1), options).distribution();
}

}  // namespace credence
