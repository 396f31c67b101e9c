#include "training/replayed_loss.h"

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <credence/core/error.h>
#include <torch/csrc/autograd/autograd.h>

#include "model/data.h"
#include "replay/copies.h"
#include "training/gradients.h"

namespace credence {
namespace {

std::vector<Tensor> inputs_of(const Batch& batch, const LossOptions& options) {
  std::vector<Tensor> inputs = tensors_of(batch);
  inputs.push_back(options.kl_weight().tensor());
  return inputs;
}

/// The loop may fill its tensors again before the backward pass.
Batch own_copy(const Batch& batch) {
  const Tensor first = replay::fresh_copy(batch.x.front());
  return map_tensors(batch,
                     [&](const Tensor& t) { return t.is_same(batch.x.front()) ? first : replay::fresh_copy(t); });
}

Tensor room_for(const Tensor& tensor) { return at::empty(tensor.sizes(), tensor.options()); }

}  // namespace

bool ReplayedLoss::Subject::has_changed() const {
  return purity.has_changed() || !std::ranges::all_of(weights, &replay::Watch::is_unchanged);
}

std::vector<int64_t> ReplayedLoss::Subject::versions() const {
  std::vector<int64_t> all(parameter_count);
  for (size_t i = 0; i < all.size(); ++i) all[i] = weights[i].tensor()._version();
  return all;
}

/// One call again, eagerly and with the same noise, for a gradient that its replay did not take.
struct ReplayedLoss::Recomputation {
  Model model;
  std::shared_ptr<const Subject> subject;
  Batch batch;
  LossOptions options;
  replay::Checkpoint start;
  std::vector<int64_t> versions;
  Tensor total;

  std::vector<Tensor> operator()(const std::vector<Tensor>& upstream, bool create_graph) const {
    const at::AutoGradMode with_history(true);
    const std::vector<Tensor> terms = tensors_of(same_loss());
    std::vector<Tensor> outputs;
    std::vector<Tensor> factors;
    for (size_t i = 0; i < terms.size(); ++i) {
      if (!upstream[i].defined()) continue;
      outputs.push_back(terms[i]);
      factors.push_back(upstream[i]);
    }
    return torch::autograd::grad(outputs, subject->trainable, factors, create_graph, create_graph,
                                 /*allow_unused=*/true);
  }

  [[nodiscard]] Loss same_loss() const {
    constexpr const char* kAdvice =
        " since loss() was replayed, and this backward pass must compute it again. Run the pass first, or use "
        "LossOptions().replay(false)";
    TORCH_CHECK(subject->versions() == versions,
                "one of the variables needed for gradient computation has been modified by an inplace operation: a "
                "parameter has changed",
                kAdvice);
    TORCH_CHECK(!subject->has_changed(), "the model's mode, options, hooks or tensors have changed", kAdvice);
    const auto restore = c10::make_scope_exit([present = start.now()] { present.restore(); });
    start.restore();
    Loss again = loss(model, batch, options);
    // Writes through data() and other threads' draws leave no other trace.
    const double tolerance = total.scalar_type() == at::kDouble ? 1e-6 : 2e-2;
    TORCH_CHECK(at::allclose(again.total.detach().cpu(), total.cpu(), tolerance, tolerance),
                "a tensor or a generator that the model reads has changed", kAdvice);
    return again;
  }
};

ReplayedLoss::ReplayedLoss(const Model& model, Purity purity, const Batch& batch, const LossOptions& options)
    : model_(without_owning(model)),
      batch_(map_tensors(batch, room_for)),
      options_(LossOptions(options).replay(false).kl_weight(room_for(options.kl_weight().tensor()))),
      step_([this] { return compute(); }) {
  Subject subject{std::move(purity)};
  for (const Tensor& parameter : model.sequential()->parameters()) {
    subject.weights.emplace_back(parameter);
    if (parameter.requires_grad()) subject.trainable.push_back(parameter);
  }
  subject.parameter_count = subject.weights.size();
  for (const Tensor& buffer : model->buffers()) subject.weights.emplace_back(buffer);
  subject_ = std::make_shared<const Subject>(std::move(subject));

  // Stock layers draw from the global generator, whichever one is given.
  const at::Device device = model_options(*model).value_or(batch.x.front().options()).device();
  changed_by_loss_.track(at::globalContext().defaultGenerator(device));
  changed_by_loss_.track(replay::resolve(options.generator()));
  for (const auto& module : normalising_modules(*model)) {
    for (const Tensor& statistic : module->buffers()) changed_by_loss_.track(statistic);
  }
}

bool ReplayedLoss::is_finished() const {
  return credit_->is_spent() || !report().eager_reason.empty() || subject_->has_changed();
}

std::vector<Tensor> ReplayedLoss::compute() {
  const std::vector<Tensor>& trainable = subject_->trainable;
  const uint64_t first_node = at::sequence_number::peek();
  const Loss value = loss(model_, batch_, options_);
  std::vector<Tensor> results = tensors_of(value);
  require(value.total.dim() == 0 && stems_only_from(results, trainable, first_node),
          "the loss is no scalar, or has a gradient for something outside the model");
  pattern_ = map_terms(value, [](const Tensor& term) { return term.detach().set_requires_grad(term.requires_grad()); });
  for (const Tensor& gradient : torch::autograd::grad({value.total}, trainable, {}, /*retain_graph=*/false,
                                                      /*create_graph=*/false, /*allow_unused=*/true)) {
    require(!gradient.defined() || gradient.layout() == at::kStrided, "a gradient is sparse");
    results.push_back(gradient);
  }
  return results;
}

std::optional<std::vector<Tensor>> ReplayedLoss::run(const std::vector<Tensor>& inputs) {
  const int64_t recordings = report().recordings;
  try {
    std::vector<Tensor> results = step_.call(inputs_of(batch_, options_), inputs);
    if (recordings > 0 && report().recordings > recordings) credit_->add(Credit::kRecordedAgain);
    const replay::Digest* digest = step_.digest();
    if (digest != nullptr ? digest->is_finite : are_finite(results)) return results;
    credit_->add(Credit::kComputedTwice);
  } catch (const std::exception& error) {
    step_.disable(error.what());  // if the fault is the caller's, the eager loss throws it again
  }
  return std::nullopt;
}

Loss ReplayedLoss::operator()(const Model& model, const Batch& batch, const LossOptions& options) {
  LossOptions eager = LossOptions(options).replay(false);
  has_begun_ = has_begun_ || credit_->is_positive();
  if (!has_begun_) return with_credit(loss(model, batch, eager), credit_);

  Recomputation again{model, subject_, own_copy(batch), eager, changed_by_loss_.now(), {}, {}};
  again.options.kl_weight(replay::fresh_copy(options.kl_weight().tensor()));
  std::optional<std::vector<Tensor>> results = run(inputs_of(again.batch, again.options));
  if (!results) return again.start.restore(), loss(model, batch, eager);

  again.versions = subject_->versions();
  again.total = replay::fresh_copy(results->front());  // the loop may scale its own in place
  const auto first_gradient = results->end() - std::ssize(subject_->trainable);
  StoredGradients gradients{{std::move_iterator(first_gradient), std::move_iterator(results->end())}, std::move(again)};
  return with_gradients(pattern_, *results, subject_->trainable, std::move(gradients), credit_);
}

}  // namespace credence
