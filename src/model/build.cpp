#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/model/model.h>
#include <credence/parameters/modules.h>

#include <algorithm>
#include <list>

#include "model/data.h"
#include "model/evaluation_mode.h"
#include "model/series.h"

namespace credence {
namespace {

/// Gives tensors their former data back, unless dismissed. Building replaces data and never writes to it.
class Rollback {
 public:
  explicit Rollback(const std::vector<Tensor>& some, const std::vector<Tensor>& more = {}) {
    for (const auto& tensors : {some, more}) {
      for (const Tensor& tensor : tensors) saved_.emplace_back(tensor, tensor.variable_data());
    }
  }
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;
  ~Rollback() {
    for (const auto& [tensor, data] : saved_) tensor.set_data(data);
  }

  void dismiss() { saved_.clear(); }

 private:
  std::vector<std::pair<Tensor, Tensor>> saved_;
};

/// A model that has no values yet takes the wider of its dtype and the data's, and leaves the CPU if the data have.
void adopt_options(const Model& model, const TensorGroup& x, const TensorGroup& y) {
  const auto own = model_options(*model);
  if (!own) return;
  const bool has_values = std::ranges::any_of(distinct_modules(*model), [](const NamedModule& named) {
    const auto* part = named.module->as<Part>();
    if (part == nullptr) return false;
    return part->constrained_parameters().empty() ? named.path.empty() && part->row_count() > 0 : part->is_built();
  });
  const TensorGroup& data = y.empty() || std::ranges::any_of(x, &Tensor::is_floating_point) ? x : y;
  const bool is_wide = std::ranges::count(data, at::kDouble, &Tensor::scalar_type) > 0;
  const at::ScalarType dtype = !has_values && is_wide ? at::kDouble : own->dtype().toScalarType();
  require(dtype == at::kFloat || dtype == at::kDouble, "build: the model has dtype {}; it must be float32 or float64",
          c10::toString(dtype));
  move_tensors(*model, own->device().is_cpu() && !has_values ? x.front().device() : own->device(), dtype, false);
}

Tensor choose_rows(int64_t rows, const at::Generator& generator) {
  if (rows <= kBuildRows) return at::arange(rows);
  // One from each of equal stretches, so that sorted data are covered and periodic data are not aliased.
  const Tensor position = at::arange(kBuildRows, at::kDouble) + at::rand({kBuildRows}, generator, at::kDouble);
  return (position * (static_cast<double>(rows) / kBuildRows)).to(at::kLong).clamp_max(rows - 1);
}

using Modules = std::vector<const torch::nn::Module*>;

/// What each of these layers, the last first, should give, going back from the targets for as long as that can be told.
std::vector<Tensor> wanted_from(const Modules& layers, const Tensor& targets) {
  std::vector<Tensor> all;
  for (std::optional<Tensor> wanted = targets; wanted && all.size() < layers.size();) {
    const auto* layer = layers[all.size()]->as<Layer>();
    all.push_back(*wanted);
    wanted = layer != nullptr && wanted->defined() ? layer->input_for_targets(*wanted) : std::nullopt;
  }
  return all;
}

/// Runs some rows through the model, so that each new layer starts from the data as they reach it.
class Builder {
 public:
  Builder(const Model& model, const TensorGroup& x, const TensorGroup& y)
      : model_(model), all_x_(x), all_targets_(y.empty() ? x : y) {
    const bool is_series = series_layer(*model) != nullptr;
    const Tensor chosen = is_series ? at::arange(x.rows()) : choose_rows(x.rows(), make_generator(0));
    x_ = input_for_model(model, x.select(chosen));
    y_ = y.select(chosen).map([&](const Tensor& each) { return for_model(*model, each); });
  }

  void run() {
    if (model_.sequential() != nullptr) {
      head_of_[model_.sequential()->leaves().empty() ? nullptr : last_of(*model_.sequential())] = 0;
    } else {
      find_heads();
    }
    const std::vector<Distribution> heads = trip();
    check_targets(distinct_modules(*model_), heads, all_targets_);
    keep_series_inputs(*model_, heads, x_);
  }

 private:
  static const torch::nn::Module* last_of(const SequentialImpl& chain) { return chain.leaves().back()->module().get(); }

  /// Only a trip shows which layers of a user's module make its heads.
  void find_heads() {
    std::vector<Distribution> heads;
    {
      const Rollback rehearsal(model_->parameters(), model_->buffers());
      heads = trip();
    }
    for (size_t i = 0; i < heads.size(); ++i) {
      const Annotation& annotation = heads[i].annotation();
      Modules layers = annotation.sources;
      layers.insert(layers.begin(), annotation.maker);
      // A layer that was made for the one trip is gone.
      const std::vector<NamedModule> known = distinct_modules(*model_);
      const auto is_gone = [&](const auto* layer) {
        return std::ranges::count(known, layer, &NamedModule::module) == 0;
      };
      layers.erase(std::ranges::find_if(layers, is_gone), layers.end());
      if (!layers.empty()) head_of_[layers.front()] = i;
      const std::vector<Tensor> wanted = wanted_from(layers, (y_.empty() ? x_ : y_)[i]);
      for (size_t j = 0; j < wanted.size(); ++j)
        wanted_of_[layers[j]] = {wanted[j], j == 0 ? all_targets_[i] : Tensor()};
    }
  }

  /// The caller's generators do not move. Normalisation works as it will in training, on copies of its statistics.
  std::vector<Distribution> trip() {
    const auto normalising = normalising_modules(*model_);
    const EvaluationMode evaluation(model_.module());
    std::list<Rollback> statistics;
    for (const auto& module : normalising) {
      statistics.emplace_back(module->buffers());
      for (const Tensor& buffer : module->buffers()) buffer.set_data(buffer.clone());
      module->train(x_.rows() > 1);
    }
    Pass pass(Pass::Purpose::kBuild, make_generator(0, x_.front().device()));
    pass.observed = y_.empty() ? x_ : y_;
    pass.inputs = x_;
    pass.wanted_of = wanted_of_;
    pass.runner = [this](const SequentialImpl& chain, const Tensor& input) { return run_chain(chain, input); };
    std::vector<Distribution> heads = model_(x_);
    targets_for(heads, x_, y_);
    return heads;
  }

  /// All rows of the input whose chosen rows these are, if any.
  [[nodiscard]] Tensor all_rows_of(const Tensor& input) const {
    for (size_t i = 0; i < x_.size(); ++i) {
      if (input.options().type_equal(x_[i].options()) && input.equal(x_[i]))
        return all_x_[i].dim() < input.dim() ? all_x_[i].unsqueeze(1) : all_x_[i];
    }
    return {};
  }

  Distribution run_chain(const SequentialImpl& chain, const Tensor& input) {
    Pass& pass = Pass::current();
    const auto head = chain.leaves().empty() ? head_of_.end() : head_of_.find(last_of(chain));
    const bool is_head = head != head_of_.end() && head->second < pass.observed.size();
    Modules layers;
    for (const Stage* leaf : chain.leaves()) layers.insert(layers.begin(), leaf->module().get());
    const auto wanted = is_head ? wanted_from(layers, pass.observed[head->second]) : std::vector<Tensor>();
    const auto restore = c10::make_scope_exit(
        [&pass, before = std::tuple(pass.all_inputs, pass.is_at_output, pass.targets, pass.all_targets)] {
          std::tie(pass.all_inputs, pass.is_at_output, pass.targets, pass.all_targets) = before;
        });
    return chain.run(input, [&](size_t leaf, Activation&) {
      pass.all_inputs = leaf == 0 ? all_rows_of(input) : Tensor();
      if (!is_head) return;
      const size_t from_end = layers.size() - 1 - leaf;
      pass.is_at_output = from_end < wanted.size();
      pass.targets = pass.is_at_output ? wanted[from_end] : Tensor();
      pass.all_targets = from_end == 0 ? all_targets_[head->second] : Tensor();
    });
  }

  const Model& model_;
  const TensorGroup& all_x_;
  const TensorGroup& all_targets_;
  TensorGroup x_;
  TensorGroup y_;
  std::map<const torch::nn::Module*, size_t> head_of_;
  std::map<const torch::nn::Module*, Pass::Wanted> wanted_of_;
};

}  // namespace

void BuildFunction::operator()(const Model& model, const TensorGroup& x, const TensorGroup& y,
                               std::optional<int64_t> rows) const {
  require(rows.value_or(1) > 0, "build: rows is {}; it must be positive", rows.value_or(1));
  const c10::InferenceMode trainable_tensors(false);
  const at::NoGradGuard no_grad;
  Rollback rollback(model->parameters(), model->buffers());
  check_shapes("build", {x, y});
  adopt_options(model, x, y);
  check_data("build", {x, y}, *model);
  Builder(model, x, y).run();
  for (const auto& module : model->modules(/*include_self=*/false)) {
    if (auto* part = module->as<Part>()) part->set_row_count(rows.value_or(x.rows()));
  }
  if (auto* root = model->as<Part>()) root->set_row_count(rows.value_or(x.rows()));
  rollback.dismiss();
}

void SequentialImpl::build(const Tensor& x, const Tensor& y) {
  credence::build(std::shared_ptr<SequentialImpl>(std::shared_ptr<void>(), this), x, y);
}

}  // namespace credence
