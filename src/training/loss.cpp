#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/parameters/modules.h>
#include <credence/training/loss.h>

#include "training/loss_shelf.h"
#include "training/row_loss.h"

namespace credence {
namespace {

/// The terms that all rows share. Walking the modules counts a shared one once.
void add_global_terms(const std::vector<NamedModule>& modules, Loss& result) {
  const auto* root = modules.front().module->as<Part>();
  const auto per_row = [&](const NamedModule& named, const Tensor& term) {
    const int64_t rows = (root != nullptr ? root : named.module->as<Part>())->row_count();
    if (rows == 0) {
      refuse(
          "loss: {} has a term that is divided by the number of training rows; call build(x, y) on all of the data "
          "first",
          label(named));
    }
    return term * (1 / static_cast<double>(rows));
  };
  for (const NamedModule& named : modules) {
    const auto* part = named.module->as<Part>();
    if (part == nullptr || !part->is_built()) continue;
    const auto* layer = named.module->as<Layer>();
    if (const Tensor kl = layer != nullptr ? layer->global_kl() : Tensor(); kl.defined()) {
      add_term(result.kl, label(named), per_row(named, kl));
    }
    for (const Parameter& parameter : part->constrained_parameters()) {
      if (parameter.prior())
        add_term(result.priors, named.path + "." + parameter.name(), per_row(named, -parameter.log_prior()));
    }
  }
}

}  // namespace

Loss LossFunction::operator()(const Model& model, const Batch& batch, const LossOptions& options) const {
  if (may_replay_loss(model, batch, options)) return shelved_loss(model, batch, options);
  const RowLoss rows = row_loss(model, batch, options);
  const Tensor weights = batch.weights.defined() ? batch.weights.to(rows.log_prob.options()) : Tensor();
  const auto mean_over_rows = [&](const Tensor& each) {
    return (weights.defined() ? each.reshape({-1, batch.x.rows()}) * weights : each).mean();
  };
  Loss result;
  result.nll = -mean_over_rows(rows.log_prob);
  for (const auto& [name, kl] : rows.kl) add_term(result.kl, name, mean_over_rows(kl));
  Loss shared;
  const Pass for_global_terms(Pass::Purpose::kForward, options.generator());  // a KL without a formula draws
  add_global_terms(rows.modules, shared);
  for (const auto& [name, kl] : shared.kl) add_term(result.kl, name, kl);
  result.priors = shared.priors;

  const auto plus_kl = [&](const Tensor& value, const std::vector<LossTerm>& kl) {
    if (kl.empty()) return value;
    const std::optional<double> weight = options.kl_weight().number();
    return weight ? value.add(sum_of(kl), *weight) : value + options.kl_weight().to(value.options()) * sum_of(kl);
  };
  if (options.importance_samples() > 1) {
    const Tensor bound = importance_bound(-plus_kl(-rows.log_prob, rows.kl), options);
    result.total = plus_kl(-mean_over_rows(bound), shared.kl);
  } else {
    result.total = plus_kl(result.nll, result.kl);
  }
  if (!result.priors.empty()) result.total = result.total + sum_of(result.priors);
  return result;
}

}  // namespace credence
