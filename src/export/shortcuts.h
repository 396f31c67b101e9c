#pragma once

#include "export/tracing.h"

// For a few rows, a file's time is that of dispatching its operations. These passes leave fewer.
namespace credence::script {

/// Skips the broadcasts and conversions that changed nothing in the trace, which must be of more than one row. They
/// would also hide common subexpressions.
void skip_idle_operations(const Graph& graph);

/// Drops the copies that guard against writes where nothing writes. If the model's `options` are float32, numbers in
/// arithmetic become tensors of that dtype, to which ATen would otherwise convert them on each call.
void spare_copies(const Graph& graph, const at::TensorOptions& options);

/// Makes each result contiguous and the caller's own. It copies those that may be views of an input, a buffer or each
/// other.
void own_results(const Graph& graph);

}  // namespace credence::script
