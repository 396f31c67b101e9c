#pragma once

#include "export/exporter.h"

namespace credence::script {

/// to_module() for a model that ends in a time series layer. The rows of an input are the steps that follow the series.
torch::jit::Module to_series_module(const Model& model, const TensorGroup& x, const ExportOptions& options);

}  // namespace credence::script
