#pragma once

#include <credence/training/callbacks.h>

namespace credence::callbacks {

struct CheckpointOptions {
  /// From one write to the next. By default 60, unless `steps` is given.
  TORCH_ARG(std::optional<double>, seconds);
  TORCH_ARG(std::optional<int64_t>, steps);
};

/// Keeps the whole state of the fit in one safetensors file, which `load` opens as a model. If the file is there when
/// the fit starts, the fit goes on from it. One from other data, options or another model is refused and left alone.
Callback checkpoint(std::filesystem::path path, const CheckpointOptions& options = {});

}  // namespace credence::callbacks
