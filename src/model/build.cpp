#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/layers/sequential.h>
#include <credence/parameters/modules.h>

#include <algorithm>
#include <list>

#include "model/data.h"
#include "model/evaluation_mode.h"

namespace credence {
namespace {

/// Starting values come from at most this many rows, so that building takes no longer on more data.
constexpr int64_t kBuildRows = 2048;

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
void adopt_options(SequentialImpl& model, const Tensor& x, const Tensor& y) {
  const auto own = model_options(model);
  if (!own) return;
  const bool has_values =
      model.row_count() > 0 || std::ranges::any_of(distinct_modules(model), [](const NamedModule& named) {
        const auto* part = named.module->as<Part>();
        return part != nullptr && !part->constrained_parameters().empty() && part->is_built();
      });
  const Tensor& data = x.is_floating_point() || !y.defined() ? x : y;
  const at::ScalarType dtype =
      !has_values && data.scalar_type() == at::kDouble ? at::kDouble : own->dtype().toScalarType();
  require(dtype == at::kFloat || dtype == at::kDouble, "build: the model has dtype {}; it must be float32 or float64",
          c10::toString(dtype));
  model.to(own->device().is_cpu() && !has_values ? x.device() : own->device(), dtype);
}

Tensor choose_rows(int64_t rows, const at::Generator& generator) {
  if (rows <= kBuildRows) return at::arange(rows);
  // One from each of equal stretches, so that sorted data are covered and periodic data are not aliased.
  const Tensor position = at::arange(kBuildRows, at::kDouble) + at::rand({kBuildRows}, generator, at::kDouble);
  return (position * (static_cast<double>(rows) / kBuildRows)).to(at::kLong).clamp_max(rows - 1);
}

/// What each leaf should give, going back from the targets for as long as that can be told.
std::vector<std::optional<Tensor>> targets_of_leaves(const SequentialImpl& model, const Tensor& targets) {
  const std::vector<const Stage*> leaves = model.leaves();
  std::vector<std::optional<Tensor>> all(leaves.size());
  std::optional<Tensor> wanted = targets;
  for (size_t i = leaves.size(); i-- > 0 && wanted;) {
    all[i] = wanted;
    const auto* layer = leaves[i]->module()->as<Layer>();
    wanted = layer != nullptr && wanted->defined() ? layer->input_for_targets(*wanted) : std::nullopt;
  }
  return all;
}

}  // namespace

void SequentialImpl::build(const Tensor& x, const Tensor& y) {
  const c10::InferenceMode trainable_tensors(false);
  const at::NoGradGuard no_grad;
  Rollback rollback(parameters(), buffers());
  if (x.defined()) adopt_options(*this, x, y);
  check_data("build", "x", x, *this);
  const int64_t rows = x.size(0);
  if (y.defined()) {
    check_data("build", "y", y, *this);
    require(y.size(0) == rows, "build: x has shape {} and y has shape {}; they must have the same number of rows",
            x.sizes(), y.sizes());
  }

  const Tensor chosen = choose_rows(rows, make_generator(0));
  const Tensor some_x = input_for_model(*this, x.index_select(0, chosen.to(x.device())));
  const Tensor some_y = y.defined() ? for_model(*this, y.index_select(0, chosen.to(y.device()))) : y;
  {
    // The caller's generators do not move. Normalisation works as it will in training, on copies of its statistics.
    const auto normalising = normalising_modules(*this);
    const EvaluationMode evaluation(*this);
    std::list<Rollback> statistics;
    for (const auto& module : normalising) {
      statistics.emplace_back(module->buffers());
      for (const Tensor& buffer : module->buffers()) buffer.set_data(buffer.clone());
      module->train(rows > 1);
    }
    Pass pass(Pass::Purpose::kBuild, make_generator(0, some_x.device()));
    const auto targets = targets_of_leaves(*this, y.defined() ? some_y : some_x);
    const Distribution output = run(some_x, [&](size_t leaf, Activation&) {
      pass.is_at_output = targets[leaf].has_value();
      pass.targets = targets[leaf].value_or(Tensor());
      pass.all_targets = leaf + 1 < targets.size() ? Tensor() : y.defined() ? y : x;
    });
    targets_for(output, chosen.size(0), some_x, some_y);
  }
  check_targets(y.defined() ? y : x);
  for (const auto& module : modules(/*include_self=*/false)) {
    if (auto* part = module->as<Part>()) part->set_row_count(rows);
  }
  set_row_count(rows);
  rollback.dismiss();
}

}  // namespace credence
