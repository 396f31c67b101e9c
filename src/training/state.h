#pragma once

#include <credence/model/batches.h>
#include <credence/training/fit_archive.h>
#include <credence/training/history.h>
#include <torch/optim/optimizer.h>

// How each part of a fit goes into a snapshot and comes back.
namespace credence {

/// A line for each module and for each tensor's shape and dtype.
std::string model_layout(const torch::nn::Module& model);
/// The tensors, which parameters are frozen, and each module's mode.
void keep_model(const FitArchive& archive, torch::nn::Module& model);

/// Empty for a type whose state is unknown.
std::string optimizer_name(const torch::optim::Optimizer& optimizer);
/// The options and state of an optimizer that has a name.
void keep_optimizer(const FitArchive& archive, torch::optim::Optimizer& optimizer);

void keep_history(const FitArchive& archive, History& history);
void keep_evaluations(const FitArchive& archive, const std::string& name, std::span<Evaluation> all);

/// LibTorch's global generator for the CPU, and then that for the device, if it is another.
std::vector<at::Generator> global_generators(at::Device device);
void keep_global_generators(const FitArchive& archive, at::Device device);

/// A number that tells data apart. Unlike a hash, it moves by less than kDigestTolerance if they were only prepared
/// with other rounding, as on another processor.
double data_digest(const Tensor& data);
inline constexpr double kDigestTolerance = 1e-5;

/// A line for the shape and dtype of each of x, y and the weights, from dimension `from_dim` on.
std::string data_layout(const Batch& data, int64_t from_dim);
/// Refuses other values than were saved.
void expect_values(const FitArchive& archive, const Batch& data);

}  // namespace credence
