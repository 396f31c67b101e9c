#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/math/functions.h>
#include <credence/parameters/modules.h>
#include <credence/training/loss.h>

#include <algorithm>

#include "model/data.h"

namespace credence {
namespace {

void check_batch(const Batch& batch) {
  require(batch.x.defined() && batch.x.dim() > 0 && batch.x.numel() > 0, "loss: x is undefined or has no rows");
  const int64_t rows = batch.x.size(0);
  require(!batch.y.defined() || (batch.y.dim() > 0 && batch.y.size(0) == rows),
          "loss: x has shape {} and y has shape {}; they must have the same number of rows", batch.x.sizes(),
          batch.y.sizes());
  for (const auto& [name, tensor] : {std::pair("rows", &batch.rows), std::pair("weights", &batch.weights)}) {
    require(!tensor->defined() || tensor->sizes() == at::IntArrayRef(rows),
            "loss: {} has shape {}; it must be [{}], one for each row of x", name, tensor->sizes(), rows);
  }
  if (batch.rows.defined() && batch.rows.scalar_type() != at::kLong) {
    refuse("loss: rows has dtype {}; it must be int64", c10::toString(batch.rows.scalar_type()));
  }
  if (batch.weights.defined()) {
    require_all((batch.weights >= 0).logical_and(batch.weights.isfinite()), "loss", "weights", batch.weights,
                "it must be finite and not negative");
  }
}

/// A layer that is used twice reports under one name.
void add_term(std::vector<LossTerm>& terms, const std::string& name, const Tensor& value) {
  const auto same = std::ranges::find(terms, name, &LossTerm::name);
  if (same == terms.end()) {
    terms.push_back({name, value});
  } else {
    same->value = same->value + value;
  }
}

Tensor sum_of(const std::vector<LossTerm>& terms) {
  Tensor sum = terms.front().value;
  for (size_t i = 1; i < terms.size(); ++i) sum = sum + terms[i].value;
  return sum;
}

/// The terms that all rows share. Walking the modules counts a shared one once.
void add_global_terms(const SequentialImpl& model, const std::vector<NamedModule>& modules, Loss& result) {
  const auto per_row = [&](const NamedModule& named, const Tensor& term) {
    if (model.row_count() == 0) {
      refuse(
          "loss: {} has a term that is divided by the number of training rows; call build(x, y) on all of the data "
          "first",
          label(named));
    }
    return term * (1 / static_cast<double>(model.row_count()));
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

Loss LossFunction::operator()(const Sequential& model, const Batch& batch, const LossOptions& options) const {
  const int64_t copies = options.samples();
  require(copies > 0, "loss: samples is {}; it must be positive", copies);
  check_batch(batch);
  const Tensor x = math::repeat_rows(input_for_model(*model, batch.x), copies);
  Pass pass(Pass::Purpose::kLoss, options.generator());
  pass.copies = copies;
  if (batch.rows.defined()) pass.rows = math::repeat_rows(batch.rows.to(x.device()), copies);

  const Distribution output = model->run(x, {});
  const std::vector<NamedModule> modules = distinct_modules(*model);
  if (stands_for_tensor(output)) {
    refuse(
        "loss: the model ends in {}, which gives a tensor; it must end in a layer that gives a distribution, such as "
        "GaussianLikelihood",
        label(*std::ranges::find(modules, model->leaves().back()->module().get(), &NamedModule::module)));
  }
  const Tensor targets = targets_for(output, x.size(0), x, math::repeat_rows(batch.y, copies));
  model->check_targets(targets);
  const auto& expected = output.annotation().expected_log_prob;
  const Tensor log_prob = expected ? expected(targets) : output.log_prob(targets);

  const Tensor weights =
      batch.weights.defined() ? math::repeat_rows(batch.weights.to(log_prob.options()), copies) : Tensor();
  const auto mean_over_rows = [&](const Tensor& each) { return (weights.defined() ? each * weights : each).mean(); };
  Loss result;
  result.nll = -mean_over_rows(math::sum_last(log_prob, log_prob.dim() - 1));
  for (const auto& [layer, kl, is_log_ratio] : pass.row_terms) {
    const auto named = std::ranges::find(modules, layer, &NamedModule::module);
    // A user's module may fold other dimensions into the rows.
    const Tensor each = kl.dim() == 0 || kl.size(0) == x.size(0) ? kl : kl.reshape({x.size(0), -1}).sum(1);
    add_term(result.kl, named == modules.end() ? type_name(*layer) : label(*named), mean_over_rows(each));
  }
  add_global_terms(*model, modules, result);

  result.total = result.nll;
  if (!result.kl.empty())
    result.total = result.total + options.kl_weight().to(result.nll.options()) * sum_of(result.kl);
  if (!result.priors.empty()) result.total = result.total + sum_of(result.priors);
  return result;
}

}  // namespace credence
