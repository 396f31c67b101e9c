#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/layers/gaussian_mixture.h>
#include <credence/mixtures/em.h>

#include <algorithm>
#include <numbers>
#include <ostream>

#include "diagnostics/warnings.h"
#include "mixtures/narrowing.h"
#include "mixtures/runs.h"
#include "model/data.h"

namespace credence {
namespace {

using MixtureLayer = layers::GaussianMixtureImpl;

MixtureLayer& mixture_in(std::string_view caller, const Model& model) {
  torch::nn::Module* module = &*model;
  if (const SequentialImpl* chain = model.sequential(); chain != nullptr && chain->leaves().size() == 1)
    module = chain->leaves().front()->module().get();
  auto* layer = dynamic_cast<MixtureLayer*>(module);
  if (layer == nullptr) {
    refuse("{}: the model is a {}; it must be a GaussianMixture, or a Sequential of nothing else", caller,
           type_name(*module));
  }
  return *layer;
}

em::Problem problem_for(std::string_view caller, const MixtureLayer& layer, const Tensor& x, const EmOptions& options) {
  for (const Parameter& parameter : layer.constrained_parameters()) {
    require(parameter.trainable() && !parameter.prior(),
            "{}: {} is frozen or has a prior, which EM cannot keep; use fit", caller, parameter.name());
  }
  return {caller, x, layer.options.components(), layer.options.covariance() == layers::Covariance::kFull, options};
}

/// Leaves the model as build and fit would, with these values.
void leave_fitted(const Model& model, MixtureLayer& layer, const Tensor& x, const em::Problem& problem,
                  const em::Normals& normals) {
  at::TensorOptions like = layer.loc.raw().options();
  if (!layer.is_built() && x.scalar_type() == at::kDouble) like = like.dtype(at::kDouble);
  if (!layer.is_built() && like.device().is_cpu()) like = like.device(x.device());
  const Tensor root = em::is_full(normals.root) ? normals.root : normals.root.squeeze(-1);
  layer.initialize(normals.log_weights.flatten().to(like), normals.loc.squeeze(-1).to(like), root.to(like),
                   problem.spread.flatten().to(like));
  build(model, problem.rows.values.narrow(0, 0, 1).to(like), {}, x.size(0));
}

em::Run best_under(const em::Conjugate& prior, const em::Problem& problem) {
  // Just after an M step, the bound is the responsibilities' entropy plus the evidence of the rows as shared out.
  const double constant = -prior.log_normalizer() -
                          0.5 * problem.total * static_cast<double>(problem.mean.numel()) * std::log(std::numbers::pi);
  const auto maximize = [&](const em::Statistics& statistics) {
    const em::Conjugate after = prior.given(statistics);
    return em::Update{after.expected_scores(), statistics.entropy + after.log_normalizer() + constant};
  };
  return em::best_run(problem, maximize, problem.options.prune());
}

struct VariationalFit {
  em::Problem problem;
  em::Conjugate prior;
  em::Run run;
};

/// A narrower prior may part components, and so show that they are narrower still.
VariationalFit fit_with_narrowing(const em::Problem& problem, const GaussianMixturePrior& given) {
  constexpr int64_t kMostRounds = 8;
  const em::Conjugate first = em::Conjugate::prior(problem, given);
  std::vector<VariationalFit> fits = {{problem, first, best_under(first, problem)}};
  const auto narrower_than = [&](const VariationalFit& fit) {
    return em::narrowed(fit.problem, fit.prior, given, fits.back().run.statistics);
  };
  while (std::ssize(fits) <= kMostRounds) {
    const std::optional<em::Conjugate> next = narrower_than(fits.back());
    if (!next) break;
    em::Problem finer = fits.back().problem;
    finer.measure_in(at::minimum(finer.spread, em::diagonal_of(next->scale).sqrt()));
    em::Run again = best_under(*next, finer);
    if (again.result.trace.back() <= fits.back().run.result.trace.back()) break;
    fits.push_back({std::move(finer), *next, std::move(again)});
  }
  // Repeated values pass for a narrow component until it has shed its neighbours, so the last fit judges every prior.
  return *std::find_if_not(fits.begin(), fits.end() - 1,
                           [&](const VariationalFit& fit) { return narrower_than(fit).has_value(); });
}

}  // namespace

EmResult fit_em(const Model& model, const Tensor& x, const EmOptions& options) {
  MixtureLayer& layer = mixture_in("fit_em", model);
  const em::Problem problem = problem_for("fit_em", layer, x, options);
  em::Run run = em::maximum_likelihood(problem);
  leave_fitted(model, layer, x, problem, run.normals);
  return std::move(run.result);
}

VariationalEmResult fit_variational_em(const Model& model, const Tensor& x, const EmOptions& options,
                                       const GaussianMixturePrior& prior) {
  MixtureLayer& layer = mixture_in("fit_variational_em", model);
  auto [problem, before, run] = fit_with_narrowing(problem_for("fit_variational_em", layer, x, options), prior);
  const em::Conjugate after = before.given(run.statistics);
  const em::Normals normals = after.mean();
  em::score(problem, normals, run.result);
  leave_fitted(model, layer, x, problem, normals);
  const double elbo = run.result.trace.back() * problem.total;
  const bool is_full = layer.options.covariance() == layers::Covariance::kFull;
  const auto shared = [](const Tensor& of_each) { return of_each[0].item<double>(); };
  return {std::move(run.result),
          elbo,
          GaussianMixturePrior()
              .concentration(shared(before.concentration))
              .loc(before.loc.flatten())
              .mean_precision(shared(before.mean_precision))
              .df(shared(before.df))
              .scale(before.scale[0].squeeze(-1)),
          {after.concentration.flatten(), after.loc.squeeze(-1), after.mean_precision.flatten(), after.df.flatten(),
           is_full ? after.scale : after.scale.squeeze(-1)}};
}

Tensor responsibilities(const Model& model, const Tensor& x) {
  constexpr std::string_view kCaller = "responsibilities";
  const MixtureLayer& layer = mixture_in(kCaller, model);
  require(layer.is_built(), "{}: the GaussianMixture has no values yet; fit it first", kCaller);
  const Tensor table = em::as_table(kCaller, x);
  check_data(kCaller, {x}, layer);
  const Tensor& loc = layer.loc.raw();
  require(table.size(1) == loc.size(1), "{}: x has shape {}; it must be [rows, {}]", kCaller, x.sizes(), loc.size(1));
  const at::NoGradGuard no_grad;
  const em::Sweep sweep(em::Normals::matching(kCaller, "the layer", layer.distribution(), loc.size(1)));
  return sweep.responsibilities(table).to(loc.options());
}

std::ostream& operator<<(std::ostream& stream, const EmResult& result) {
  stream << fmt::format("log likelihood {:.6g} per row, BIC {:.6g}; {} after {} iterations; starts: {}\n",
                        result.log_likelihood, result.bic, result.converged ? "converged" : "stopped",
                        result.iterations, result.objectives.size());
  diagnostics::print_verdict(stream, "values", result.warnings);
  return stream;
}

}  // namespace credence
