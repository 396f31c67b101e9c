#include "training/objective.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/parameters/modules.h>

#include <algorithm>

#include "replay/graph/graph.h"
#include "training/gradients.h"

namespace credence {

double number_in(const Tensor& scalar) {
  if (!scalar.is_cpu() || !replay::is_real(scalar.scalar_type())) return scalar.item<double>();
  const void* data = scalar.const_data_ptr();
  return scalar.scalar_type() == at::kFloat ? *static_cast<const float*>(data) : *static_cast<const double*>(data);
}

Objective::Objective(const Inputs& inputs, int64_t batch_size)
    : inputs_(inputs),
      rows_(batch_size < inputs.x.size(0) ? at::zeros({batch_size}, at::kLong) : Tensor()),
      step_([this] { return compute(); }) {}

void Objective::choose_rows(std::span<const int64_t> rows) {
  if (rows_.defined()) std::ranges::copy(rows, static_cast<int64_t*>(rows_.data_ptr()));
}

Batch Objective::batch() const {
  if (!rows_.defined())
    return {inputs_.x, inputs_.y, at::arange(inputs_.x.size(0), inputs_.x.options().dtype(at::kLong))};
  const Tensor rows = rows_.to(inputs_.x.device());
  return {inputs_.x.index_select(0, rows),
          inputs_.y.defined() ? inputs_.y.index_select(0, rows.to(inputs_.y.device())) : Tensor(), rows};
}

std::vector<Tensor> Objective::compute() {
  const auto options = LossOptions().samples(inputs_.samples).kl_weight(inputs_.kl_weight).generator(inputs_.generator);
  const Loss value = loss(inputs_.model, batch(), options);
  std::vector<Tensor> results = {value.total, value.nll};
  for (const auto& [terms, names] : {std::pair(&value.kl, &kl_names_), std::pair(&value.priors, &prior_names_)}) {
    names->clear();
    for (const LossTerm& term : *terms) {
      names->push_back(term.name);
      results.push_back(term.value);
    }
  }
  std::ranges::copy(gradients_of(value.total, inputs_.trainable), std::back_inserter(results));
  return results;
}

void Objective::evaluate() {
  if (!run_finite(step_, results_)) throw NumericalError(describe_failure());
}

std::string Objective::describe_failure() const {
  std::vector<std::string> names = {"the loss", "the negative log-likelihood"};
  for (const std::string& name : kl_names_) names.push_back("the KL term of " + name);
  for (const std::string& name : prior_names_) names.push_back("the prior term of " + name);
  for (size_t i = 1; i <= names.size(); ++i) {  // the total comes last, since any other term spoils it
    const size_t term = i % names.size();
    if (!is_finite(terms()[term])) return fmt::format("{} is {}", names[term], number_in(terms()[term]));
  }
  const auto bad = std::ranges::find_if_not(gradients(), is_finite) - gradients().begin();
  for (const auto& entry : distinct_parameters(*inputs_.model)) {
    if (entry.value().is_same(inputs_.trainable[bad]))
      return fmt::format("the gradient of {} is not finite", entry.key());
  }
  return fmt::format("the gradient of the optimizer's trainable parameter {} is not finite", bad);
}

}  // namespace credence
