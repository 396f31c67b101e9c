#include "model/data.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/replay/primitives.h>

#include "model/series.h"

namespace credence {
namespace {

at::IntArrayRef without_trailing_ones(at::IntArrayRef shape) {
  while (shape.size() > 1 && shape.back() == 1) shape = shape.slice(0, shape.size() - 1);
  return shape;
}

void check_values(std::string_view caller, std::string_view name, const Tensor& data, const torch::nn::Module& model) {
  require(!data.is_complex() && data.layout() == at::kStrided, "{}: {} is complex or sparse; it must be real and dense",
          caller, name);
  constexpr double kMost = std::numeric_limits<float>::max();
  if (data.is_floating_point() && data.is_contiguous() && replay::surely_between(data, -kMost, kMost)) return;
  // A finite sum clears the data in one pass and without a copy.
  if (data.is_floating_point() && !std::isfinite(data.detach().sum().item<double>()))
    require_finite(caller, name, data);
  const auto options = model_options(model);
  if (data.scalar_type() == at::kDouble && options && options->dtype() == at::kFloat &&
      std::max(data.max().item<double>(), -data.min().item<double>()) > kMost) {
    require_all(data.abs() <= kMost, caller, name, data, "it must fit in float32, the model's dtype");
  }
}

Tensor shaped_like(const Distribution& output, const Tensor& targets, std::string_view name) {
  const int64_t rows = targets.size(0);
  const bool is_density = output.batch_shape().empty();
  if (!is_density && output.batch_shape().front() != rows) {
    refuse("the model gives {} for {} rows; its batch shape must start with the number of rows", output, rows);
  }
  const Shape shape = concatenate(is_density ? Shape{rows} : output.batch_shape(), output.event_shape());
  if (without_trailing_ones(targets.sizes()) != without_trailing_ones(shape)) {
    const Shape row(shape.begin() + 1, shape.end());
    refuse(
        "each row of {} has shape {}, but each row of the model's output has shape {} ({} against {}); they must match",
        name, targets.sizes().slice(1), row, targets.sizes(), shape);
  }
  return Operand(targets.dim() == std::ssize(shape) ? targets : targets.reshape(shape)).to(output.options());
}

}  // namespace

std::optional<at::TensorOptions> model_options(const torch::nn::Module& model) {
  for (const Tensor& tensor : model.parameters(/*recurse=*/false)) {
    if (tensor.is_floating_point()) return tensor.options();
  }
  for (const auto& child : model.children()) {
    if (auto options = model_options(*child)) return options;
  }
  return std::nullopt;
}

std::string member_name(std::string_view name, const TensorGroup& group, size_t index) {
  return group.size() > 1 ? fmt::format("{}[{}]", name, index) : std::string(name);
}

void check_shapes(std::string_view caller, const Batch& batch) {
  require(!batch.x.empty(), "{}: x is an undefined tensor", caller);
  for (const auto& [name, group] : {std::pair("x", &batch.x), std::pair("y", &batch.y)}) {
    for (size_t i = 0; i < group->size(); ++i) {
      const Tensor& data = (*group)[i];
      if (!data.defined()) refuse("{}: {} is an undefined tensor", caller, member_name(name, *group, i));
      if (data.dim() == 0 || data.numel() == 0) {
        refuse("{}: {} has shape {}; it needs at least one row, and no size of zero", caller,
               member_name(name, *group, i), data.sizes());
      }
      if (data.size(0) != batch.x.rows()) {
        refuse("{}: {} has shape {} and {} has shape {}; they must have the same number of rows", caller,
               member_name("x", batch.x, 0), batch.x.front().sizes(), member_name(name, *group, i), data.sizes());
      }
    }
  }
  const int64_t rows = batch.x.rows();
  for (const auto& [name, tensor] : {std::pair("rows", &batch.rows), std::pair("weights", &batch.weights)}) {
    require(!tensor->defined() || tensor->sizes() == at::IntArrayRef(rows),
            "{}: {} has shape {}; it must be [{}], one for each row of x", caller, name, tensor->sizes(), rows);
  }
  if (batch.rows.defined() && batch.rows.scalar_type() != at::kLong) {
    refuse("{}: rows has dtype {}; it must be int64", caller, c10::toString(batch.rows.scalar_type()));
  }
  if (batch.weights.defined()) {
    require_all((batch.weights >= 0).logical_and(batch.weights < std::numeric_limits<double>::infinity()), caller,
                "weights", batch.weights, "it must be finite and not negative");
  }
}

void check_data(std::string_view caller, const Batch& batch, const torch::nn::Module& model) {
  check_shapes(caller, batch);
  for (const auto& [name, group] : {std::pair("x", &batch.x), std::pair("y", &batch.y)}) {
    const bool may_be_missing = group == &batch.y && batch.y.size() == 1 && series_layer(model) != nullptr;
    for (size_t i = 0; i < group->size(); ++i) {
      const Tensor& data = (*group)[i];
      check_values(caller, member_name(name, *group, i), may_be_missing ? data.masked_fill(data.isnan(), 0) : data,
                   model);
    }
  }
}

Batch map_tensors(const Batch& batch, const std::function<Tensor(const Tensor&)>& function) {
  const auto if_given = [&](const Tensor& tensor) { return tensor.defined() ? function(tensor) : tensor; };
  return {batch.x.map(function), batch.y.map(function), if_given(batch.rows), if_given(batch.weights)};
}

Batch on_device_of(const torch::nn::Module& model, const Batch& batch) {
  const auto options = model_options(model);
  if (!options || options->device().is_cpu()) return batch;
  return map_tensors(batch, [&](const Tensor& tensor) { return tensor.to(options->device()); });
}

std::vector<Tensor> tensors_of(const Batch& batch) {
  std::vector<Tensor> all;
  map_tensors(batch, [&](const Tensor& tensor) { return all.emplace_back(tensor); });
  return all;
}

Batch counted_rows(const Batch& batch) {
  if (!batch.weights.defined() || batch.weights.all().item<bool>()) return {batch.x, batch.y};
  const Tensor rows = batch.weights.nonzero().squeeze(1);
  return {batch.x.select(rows), batch.y.select(rows)};
}

void require_built(std::string_view caller, const Model& model) {
  if (const auto* root = model->as<Part>(); root != nullptr && root->row_count() > 0) return;
  for (const NamedModule& named : distinct_modules(*model)) {
    const auto* part = named.module->as<Part>();
    if (part == nullptr || part->is_built() || part->row_count() > 0) continue;
    refuse("{}: {} has no values yet; call fit, or build(x, y), on the model first", caller, label(named));
  }
}

std::vector<std::shared_ptr<torch::nn::Module>> normalising_modules(const torch::nn::Module& model) {
  auto modules = model.modules(/*include_self=*/false);
  std::erase_if(modules, [](const auto& module) {
    return !module->is_training() || !module->named_buffers(false).contains("running_mean");
  });
  return modules;
}

Tensor for_model(const torch::nn::Module& model, const Tensor& data) {
  const auto options = model_options(model);
  if (!options || !data.defined()) return data;
  return Operand(data).to(data.is_floating_point() ? *options : options->dtype(data.dtype()));
}

bool starts_with_our_layer(const Model& model) {
  const auto leaves = model.sequential() != nullptr ? model.sequential()->leaves() : std::vector<const Stage*>();
  return !leaves.empty() && leaves.front()->module()->as<Layer>() != nullptr;
}

TensorGroup input_for_model(const Model& model, const TensorGroup& x) {
  return x.map([&](const Tensor& each) {
    const bool is_column = each.dim() == 1 && (each.is_floating_point() || starts_with_our_layer(model));
    return for_model(*model, is_column ? each.unsqueeze(1) : each);
  });
}

TensorGroup targets_for(const std::vector<Distribution>& heads, const TensorGroup& x, const TensorGroup& y) {
  const TensorGroup& given = y.empty() ? x : y;
  for (const Distribution& head : heads) {
    if (!y.empty() || head.batch_shape().empty()) continue;
    refuse("y is missing: the model gives {} for each row, so it needs targets. For an autoencoder, pass x twice",
           head.name());
  }
  require(given.size() == heads.size(), "{} has {} tensors, but the model gives {} distributions; each needs its own",
          y.empty() ? "x" : "y", given.size(), heads.size());
  TensorGroup targets;
  for (size_t i = 0; i < heads.size(); ++i)
    targets.push_back(shaped_like(heads[i], given[i], member_name(y.empty() ? "x" : "y", given, i)));
  return targets;
}

void check_targets(const std::vector<NamedModule>& modules, const std::vector<Distribution>& heads,
                   const TensorGroup& targets) {
  // A layer that was made for one trip is gone by now, so the makers are looked up in the model.
  for (const NamedModule& named : modules) {
    for (size_t i = 0; i < std::min(heads.size(), targets.size()); ++i) {
      const auto* layer = named.module == heads[i].annotation().maker ? named.module->as<Layer>() : nullptr;
      if (layer != nullptr) layer->check_targets(targets[i]);
    }
  }
}

}  // namespace credence
