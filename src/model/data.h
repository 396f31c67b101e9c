#pragma once

#include <credence/model/batches.h>
#include <credence/model/model.h>

// How data meet a model: shared by build, loss, predict and export.
namespace credence {

/// Starting values come from at most this many rows, so that building takes no longer on more data.
inline constexpr int64_t kBuildRows = 2048;

/// The dtype and device of the model's first floating tensor, if it has one.
std::optional<at::TensorOptions> model_options(const torch::nn::Module& model);

/// `name`, or name[index] if the group has several tensors.
std::string member_name(std::string_view name, const TensorGroup& group, size_t index);

/// Refuses a batch without inputs or rows, whose members differ in rows, or whose indices or weights are not valid.
void check_shapes(std::string_view caller, const Batch& batch);
/// That, and inputs or targets that hold NaN, an infinity or a number too large for the model. The targets of a
/// time series may be NaN.
void check_data(std::string_view caller, const Batch& batch, const torch::nn::Module& model);

/// The batch with `function` applied to each of its tensors, and those tensors in the same order.
Batch map_tensors(const Batch& batch, const std::function<Tensor(const Tensor&)>& function);
/// The batch on the model's device, with its dtypes as they are.
Batch on_device_of(const torch::nn::Module& model, const Batch& batch);
std::vector<Tensor> tensors_of(const Batch& batch);

/// The inputs and targets of the rows whose weight is not zero.
Batch counted_rows(const Batch& batch);

/// Refuses a model in which some layer has no values yet.
void require_built(std::string_view caller, const Model& model);

/// The modules that are in training mode and normalise by batch statistics.
std::vector<std::shared_ptr<torch::nn::Module>> normalising_modules(const torch::nn::Module& model);

/// Whether it is a Sequential whose first leaf is a Layer.
bool starts_with_our_layer(const Model& model);

/// `data` on the model's device and, unless they are integers, in its dtype.
Tensor for_model(const torch::nn::Module& model, const Tensor& data);
/// The same, and a vector becomes one column, unless it holds integers for a module that is not ours.
TensorGroup input_for_model(const Model& model, const TensorGroup& x);

/// The targets in the shape and dtype of draws from each head, one for each row of x. Only trailing dimensions of
/// size 1 are added or removed; nothing broadcasts. A density model's targets are its inputs.
TensorGroup targets_for(const std::vector<Distribution>& heads, const TensorGroup& x, const TensorGroup& y);
/// Lets the layer that made each head refuse its targets.
void check_targets(const std::vector<NamedModule>& modules, const std::vector<Distribution>& heads,
                   const TensorGroup& targets);

}  // namespace credence
