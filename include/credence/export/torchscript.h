#pragma once

#include <credence/model/model.h>

#include <filesystem>

// In the target credence::export.
namespace credence {

struct ExportOptions {
  /// The number of fixed draws over which a stochastic model's forward() and log_prob() average.
  TORCH_ARG(int64_t, samples) = 100;
  /// For those draws. With the same seed and samples, predict() gives the same distribution.
  TORCH_ARG(uint64_t, seed) = 0;
};

struct ExportFunction {
  void operator()(const Model& model, const TensorGroup& x, const std::filesystem::path& path,
                  const ExportOptions& options = {}) const;
};

/// Writes a TorchScript module that needs only LibTorch or PyTorch, and takes any number of rows shaped like those of
/// `x`. It has forward(x) -> (mean, variance), log_prob(x, y), sample(x, n) and, for labels, probs(x). Several inputs
/// or heads follow one another in those. All that depends only on the weights is computed now. The module is checked
/// against the model at other batch sizes first, and an existing file is replaced only by a whole one.
inline constexpr ExportFunction export_torchscript{};  // NOLINT(readability-identifier-naming): called as a function

}  // namespace credence
