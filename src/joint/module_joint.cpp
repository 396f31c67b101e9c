#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/joint/module_joint.h>
#include <credence/parameters/part.h>
#include <torch/autograd.h>

#include <mutex>

#include "model/data.h"
#include "model/evaluation_mode.h"
#include "model/series.h"

namespace credence {
namespace {

struct Unknown {
  std::string name;
  Tensor raw;
  Bijector transform;
  Distribution prior;
  Tensor present;
};

std::vector<Unknown> unknowns_of(const Model& model, const std::optional<Distribution>& default_prior) {
  std::vector<Parameter> constrained;
  for (const NamedModule& named : distinct_modules(*model)) {
    const auto* layer = named.module->as<Layer>();
    require(layer == nullptr || !layer->global_kl().defined(),
            "joint_of: {} holds a variational posterior of its own; use its plain counterpart", label(named));
    if (const auto* part = named.module->as<Part>())
      constrained.insert(constrained.end(), part->constrained_parameters().begin(),
                         part->constrained_parameters().end());
  }
  std::vector<Unknown> unknowns;
  for (const auto& item : distinct_parameters(*model)) {
    if (!item->requires_grad()) continue;
    const auto own = std::ranges::find_if(constrained, [&](const Parameter& p) { return p.raw().is_same(*item); });
    const bool is_ours = own != constrained.end();
    const auto& prior = is_ours && own->prior() ? own->prior() : default_prior;
    if (!prior) refuse("joint_of: {} has no prior; give it one, freeze it, or pass default_prior", item.key());
    const Tensor present = (is_ours ? own->value() : *item).detach().clone();
    const int64_t batch_rank = present.dim() - std::ssize(prior->event_shape());
    require(broadcast_shapes(concatenate(prior->batch_shape(), prior->event_shape()), present.sizes()) ==
                present.sizes().vec(),
            "joint_of: the prior of {} is {}, whose draws must broadcast to its shape {}", item.key(), *prior,
            present.sizes());
    unknowns.push_back({item.key(), *item, is_ours ? own->transform() : Bijector(bijectors::Identity()),
                        prior->to(present.options()).expand(present.sizes().slice(0, batch_rank).vec()), present});
  }
  require(!unknowns.empty(), "joint_of: the model has no trainable parameter");
  return unknowns;
}

Tensor sample_raw(Trace& trace, const Unknown& unknown) {
  const bool is_free = unknown.transform.name() == bijectors::Identity().name();
  if (is_free || unknown.prior.support().name != Support::real().name)
    return unknown.transform.inverse(trace.sample(unknown.name, unknown.prior));
  // The prior is cut down to the parameter's range, and so loses its normaliser.
  const Tensor value = trace.flat(unknown.name, unknown.present.sizes().vec(), {"constrained", unknown.transform})
                           .to(unknown.present.options());
  trace.factor(unknown.name + " prior", unknown.prior.log_prob(value));
  return unknown.transform.inverse(value);
}

/// While one lives, the module's parameters hold these values.
class Loan {
 public:
  Loan(const Model& model, const std::vector<Tensor>& raws, const std::vector<Tensor>& values)
      : lock_(mutex()), mode_(model.module()), raws_(raws) {
    for (const Tensor& raw : raws) own_.push_back(raw.variable_data());
    for (size_t i = 0; i < raws.size(); ++i) raws[i].set_data(values[i].detach());
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    for (size_t i = 0; i < raws_.size(); ++i) raws_[i].set_data(own_[i]);
  }

 private:
  static std::recursive_mutex& mutex() {
    static std::recursive_mutex shared;
    return shared;
  }

  std::scoped_lock<std::recursive_mutex> lock_;
  EvaluationMode mode_;
  std::vector<Tensor> raws_;
  std::vector<Tensor> own_;
};

/// A head of the module at other parameter values. LibTorch cannot put a differentiable tensor in a parameter's place,
/// so the gradient of the summed log density is found during the loan, and attached as a linear term.
class LentHead final : public Family {
 public:
  LentHead(Model model, TensorGroup x, size_t index, const Shape& row_shape, std::vector<Tensor> raws,
           std::vector<Tensor> values)
      : Family({x.rows()}, row_shape, std::move(values)),
        model_(std::move(model)),
        x_(std::move(x)),
        index_(index),
        raws_(std::move(raws)) {}

  [[nodiscard]] std::string name() const override { return "the model's output"; }
  [[nodiscard]] Distribution map_batch(const BatchMap& /*map*/) const override { lacks("map_batch"); }

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    const Loan loan(model_, raws_, parameters());
    return model_(x_)[index_].sample(shape, generator).detach();
  }

  [[nodiscard]] Tensor log_density(const Tensor& value) const override {
    const Loan loan(model_, raws_, parameters());
    const Tensor each = model_(x_)[index_].log_prob(value);
    const Tensor by_row = each.reshape({x_.rows(), -1}).sum(1);
    if (!by_row.requires_grad() || !requires_grad()) return by_row.detach();
    const auto gradients = torch::autograd::grad({by_row.sum()}, raws_, {}, {}, false, /*allow_unused=*/true);
    Tensor linear = at::zeros({}, by_row.options());
    for (size_t i = 0; i < raws_.size(); ++i) {
      if (gradients[i].defined()) linear = linear + (gradients[i] * (parameters()[i] - parameters()[i].detach())).sum();
    }
    return by_row.detach() + (linear / x_.rows());
  }

  Model model_;
  TensorGroup x_;
  size_t index_;
  std::vector<Tensor> raws_;
};

std::string target_name(size_t index, size_t count) { return count == 1 ? "y" : fmt::format("y{}", index); }

std::vector<Distribution> present_heads(const Model& model, const TensorGroup& inputs) {
  const at::NoGradGuard no_grad;
  const EvaluationMode mode(model.module());
  return model(inputs);
}

}  // namespace

Joint joint_of(const Model& model, const TensorGroup& x, const std::optional<Distribution>& default_prior) {
  require(series_layer(*model) == nullptr,
          "joint_of: the rows of a time series are not independent; use its layer's posterior()");
  require_built("joint_of", model);
  check_data("joint_of", Batch{x}, *model);
  const TensorGroup inputs = input_for_model(model, x);
  std::vector<Shape> row_shapes;
  for (const Distribution& head : present_heads(model, inputs.narrow(0, 1))) {
    require(!stands_for_tensor(head), "joint_of: the model gives a tensor; it must end in a distribution");
    const at::IntArrayRef batch = head.batch_shape();
    row_shapes.push_back(concatenate(batch.slice(batch.empty() ? 0 : 1), head.event_shape()));
  }
  return Joint([model, inputs, row_shapes, unknowns = unknowns_of(model, default_prior)](Trace& trace) {
    std::vector<Tensor> raws;
    std::vector<Tensor> values;
    for (const Unknown& unknown : unknowns) {
      raws.push_back(unknown.raw);
      values.push_back(sample_raw(trace, unknown));
    }
    const Rows rows = trace.rows(inputs.rows());
    for (size_t i = 0; i < row_shapes.size(); ++i) {
      trace.sample(target_name(i, row_shapes.size()), LentHead(model, inputs.map(rows), i, row_shapes[i], raws, values),
                   rows);
    }
  });
}

Posterior posterior_of(const Model& model, const TensorGroup& x, const TensorGroup& y,
                       const std::optional<Distribution>& default_prior) {
  build(model, x, y);
  const TensorGroup inputs = input_for_model(model, x);
  const TensorGroup targets = targets_for(present_heads(model, inputs), inputs, on_device_of(*model, {x, y}).y);
  Values observed;
  for (size_t i = 0; i < targets.size(); ++i) observed.set(target_name(i, targets.size()), targets[i]);
  Values start;
  for (const Unknown& unknown : unknowns_of(model, default_prior)) {
    if (unknown.prior.log_prob(unknown.present).isfinite().all().item<bool>()) start.set(unknown.name, unknown.present);
  }
  return joint_of(model, x, default_prior).pin(observed, start);
}

}  // namespace credence
