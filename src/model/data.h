#pragma once

#include <credence/layers/sequential.h>

// How data meet a model: shared by build, loss, predict and export.
namespace credence {

/// The dtype and device of the model's first floating tensor, if it has one.
std::optional<at::TensorOptions> model_options(const torch::nn::Module& model);

/// Refuses data that are undefined, have no rows, or hold NaN, an infinity or a number too large for the model.
void check_data(std::string_view caller, std::string_view name, const Tensor& data, const torch::nn::Module& model);

/// The modules that are in training mode and normalise by batch statistics.
std::vector<std::shared_ptr<torch::nn::Module>> normalising_modules(const torch::nn::Module& model);

/// `data` on the model's device and, unless they are integers, in its dtype.
Tensor for_model(const torch::nn::Module& model, const Tensor& data);
/// The same, and a vector becomes one column, unless it holds integers for a module that is not ours.
Tensor input_for_model(const SequentialImpl& model, const Tensor& x);

/// The targets in the shape and dtype of draws from `output`, one for each of `rows`. Only trailing dimensions of
/// size 1 are added or removed; nothing broadcasts. A density model's targets are its inputs.
Tensor targets_for(const Distribution& output, int64_t rows, const Tensor& x, const Tensor& y);

}  // namespace credence
