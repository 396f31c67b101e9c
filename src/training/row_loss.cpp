#include "training/row_loss.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/math/functions.h>

#include <algorithm>
#include <cmath>

#include "model/data.h"

namespace credence {
namespace {

std::string label_in(const std::vector<NamedModule>& modules, const torch::nn::Module& module) {
  const auto named = std::ranges::find(modules, &module, &NamedModule::module);
  return named == modules.end() ? type_name(module) : label(*named);
}

void refuse_tensor_heads(const std::vector<Distribution>& heads, const std::vector<NamedModule>& modules) {
  for (const Distribution& head : heads) {
    if (!stands_for_tensor(head)) continue;
    const auto maker = std::ranges::find(modules, head.annotation().maker, &NamedModule::module);
    refuse(
        "loss: the model ends in {}, which gives a tensor; it must end in a layer that gives a distribution, such as "
        "GaussianLikelihood",
        label(maker != modules.end() ? *maker : modules.front()));
  }
}

/// The bound holds only if each weight is taken at the very draw that the rest of the model saw.
void check_importance_weights(const Pass& pass, const std::vector<NamedModule>& modules) {
  for (const Pass::RowTerm& term : pass.row_terms) {
    if (term.is_log_ratio) continue;
    refuse(
        "loss: importance_samples is {}, but {} reports its KL divergence as a number; it must call "
        "add_row_kl(layer, q, prior)",
        pass.repeats, label_in(modules, *term.layer));
  }
  require(!pass.has_unused_draw(),
          "loss: importance_samples is {}, but a distribution with a KL term was not sampled through the pass. Let the "
          "next layer take a draw, or call Pass::current().sample(q) in place of q.sample()",
          pass.repeats);
}

}  // namespace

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

Tensor importance_bound(const Tensor& log_weights, const LossOptions& options) {
  const int64_t repeats = options.importance_samples();
  return math::log_sum_exp(log_weights.reshape({options.samples(), repeats, -1}), 1) -
         std::log(static_cast<double>(repeats));
}

RowLoss row_loss(const Model& model, const Batch& batch, const LossOptions& options) {
  Pass pass(Pass::Purpose::kLoss, options.generator());
  pass.copies = options.samples();
  pass.repeats = options.importance_samples();
  require(pass.copies > 0, "loss: samples is {}; it must be positive", pass.copies);
  require(pass.repeats > 0, "loss: importance_samples is {}; it must be positive", pass.repeats);
  check_shapes("loss", batch);
  const auto repeat = [&](const Tensor& each) { return math::repeat_rows(each, pass.copies * pass.repeats); };
  const TensorGroup x = input_for_model(model, batch.x).map(repeat);
  const TensorGroup y = batch.y.map([&](const Tensor& each) { return repeat(each.to(x.front().device())); });
  if (batch.rows.defined()) pass.rows = repeat(batch.rows.to(x.front().device()));
  pass.observed = y.empty() ? x : y;

  const std::vector<Distribution> heads = model(x);
  RowLoss result;
  const std::vector<NamedModule>& modules = result.modules = distinct_modules(*model);
  refuse_tensor_heads(heads, modules);
  if (pass.repeats > 1) check_importance_weights(pass, modules);
  const TensorGroup targets = targets_for(heads, x, y);
  check_targets(modules, heads, targets);

  for (size_t i = 0; i < heads.size(); ++i) {
    const auto& expected = heads[i].annotation().expected_log_prob;
    Tensor each = expected ? expected(targets[i]) : heads[i].log_prob(targets[i]);
    each = math::sum_last(each, each.dim() - 1);
    result.log_prob = i == 0 ? each : result.log_prob + each;
  }
  for (const Pass::RowTerm& term : pass.row_terms) {
    // A user's module may fold other dimensions into the rows.
    const Tensor& kl = term.value;
    const Tensor each = kl.dim() == 0            ? kl.expand({x.rows()})
                        : kl.size(0) == x.rows() ? kl
                                                 : kl.reshape({x.rows(), -1}).sum(1);
    add_term(result.kl, label_in(modules, *term.layer), each);
  }
  return result;
}

}  // namespace credence
