#include "training/objective.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/parameters/modules.h>

#include <algorithm>

#include "model/purity.h"
#include "replay/graph/graph.h"
#include "training/element_shares.h"
#include "training/gradients.h"
#include "training/team_share.h"
#include "training/team_step.h"

namespace credence {

std::string eager_reason(const FitOptions& options, const Purity& purity, bool callbacks_may_change_model,
                         int64_t batches) {
  constexpr int64_t kStepsWorthRecording = 16;
  if (!options.replay()) return "FitOptions().replay(false) was given";
  if (!purity.objection().empty() || purity.unwatched().empty() || !callbacks_may_change_model ||
      batches >= kStepsWorthRecording) {
    return purity.objection();
  }
  return fmt::format(
      "on_epoch_end could change {} unseen, and epochs are too short to record each afresh. Make that "
      "module a layer of the Sequential itself, or drop the callback",
      purity.unwatched());
}

[[gnu::flatten]] double number_in(const Tensor& scalar) {
  if (!scalar.is_cpu() || !replay::is_real(scalar.scalar_type())) return scalar.item<double>();
  const void* data = first_element(scalar);
  return scalar.scalar_type() == at::kFloat ? *static_cast<const float*>(data) : *static_cast<const double*>(data);
}

Objective::Objective(const Inputs& inputs, std::function<Batch()> read)
    : inputs_(inputs), read_(std::move(read)), step_([this] { return compute(); }) {
  restart();
}

void Objective::restart() { inputs_.eager_reason.empty() ? step_.forget() : step_.disable(inputs_.eager_reason); }

Loss Objective::own_loss() const {
  const TeamStep* step = inputs_.team;
  if (step == nullptr) return loss(inputs_.model, read_(), inputs_.loss);
  BatchShare share(read_(), step->team().rank(), step->team().size(), step->generator());
  return loss(inputs_.model, share.batch(), inputs_.loss);
}

std::vector<Tensor> Objective::compute() {
  const Loss value = own_loss();
  std::vector<Tensor> results = {value.total, value.nll};
  for (const auto& [terms, names] : {std::pair(&value.kl, &kl_names_), std::pair(&value.priors, &prior_names_)}) {
    names->clear();
    for (const LossTerm& term : *terms) {
      names->push_back(term.name);
      results.push_back(term.value);
    }
  }
  std::vector<Tensor> gradients = gradients_of(value.total, inputs_.trainable);
  if (inputs_.team == nullptr) clip(gradients, inputs_.clip_value, inputs_.clip_norm);
  std::ranges::copy(gradients, std::back_inserter(results));
  return results;
}

std::span<const Tensor> Objective::evaluate_own() {
  if (!run_finite(step_, results_)) throw NumericalError(describe_failure());
  return results_;
}

void Objective::evaluate() {
  if (inputs_.team != nullptr) {
    results_ = inputs_.team->combine(inputs_.trainable, [this] { return evaluate_own(); });
    return;
  }
  evaluate_own();
  digest_ = step_.digest();
}

double Objective::term(size_t index) const {
  return digest_ != nullptr ? digest_->numbers[index] : number_in(results_[index]);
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
