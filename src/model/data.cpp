#include "model/data.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>

namespace credence {
namespace {

at::IntArrayRef without_trailing_ones(at::IntArrayRef shape) {
  while (shape.size() > 1 && shape.back() == 1) shape = shape.slice(0, shape.size() - 1);
  return shape;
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

void check_data(std::string_view caller, std::string_view name, const Tensor& data, const torch::nn::Module& model) {
  require(data.defined(), "{}: {} is an undefined tensor", caller, name);
  require(data.dim() > 0 && data.numel() > 0, "{}: {} has shape {}; it needs at least one row, and no size of zero",
          caller, name, data.sizes());
  require(!data.is_complex() && data.layout() == at::kStrided, "{}: {} is complex or sparse; it must be real and dense",
          caller, name);
  // A finite sum clears the data in one pass and without a copy.
  if (data.is_floating_point() && !std::isfinite(data.detach().sum().item<double>()))
    require_finite(caller, name, data);
  const auto options = model_options(model);
  constexpr double kMost = std::numeric_limits<float>::max();
  if (data.scalar_type() == at::kDouble && options && options->dtype() == at::kFloat &&
      std::max(data.max().item<double>(), -data.min().item<double>()) > kMost) {
    require_all(data.abs() <= kMost, caller, name, data, "it must fit in float32, the model's dtype");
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

Tensor input_for_model(const SequentialImpl& model, const Tensor& x) {
  const auto starts_with_ours = [&] {
    return !model.leaves().empty() && model.leaves().front()->module()->as<Layer>() != nullptr;
  };
  return for_model(model, x.dim() == 1 && (x.is_floating_point() || starts_with_ours()) ? x.unsqueeze(1) : x);
}

Tensor targets_for(const Distribution& output, int64_t rows, const Tensor& x, const Tensor& y) {
  const bool is_density = output.batch_shape().empty();
  if (!y.defined() && !is_density) {
    refuse("y is missing: the model gives {} for each row, so it needs targets. For an autoencoder, pass x twice",
           output.name());
  }
  if (!is_density && output.batch_shape().front() != rows) {
    refuse("the model gives {} for {} rows; its batch shape must start with the number of rows", output, rows);
  }
  const Tensor& targets = y.defined() ? y : x;
  const Shape shape = concatenate(is_density ? Shape{rows} : output.batch_shape(), output.event_shape());
  if (without_trailing_ones(targets.sizes()) != without_trailing_ones(shape)) {
    const Shape row(shape.begin() + 1, shape.end());
    refuse(
        "each row of {} has shape {}, but each row of the model's output has shape {} ({} against {}); they must match",
        y.defined() ? "y" : "x", targets.sizes().slice(1), row, targets.sizes(), shape);
  }
  return Operand(targets.dim() == std::ssize(shape) ? targets : targets.reshape(shape)).to(output.options());
}

}  // namespace credence
