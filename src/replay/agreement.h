#pragma once

#include <credence/core/tensor.h>

namespace credence::replay {

/// Whether a replay's results differ from the eager ones by no more than rounding could explain.
bool agree(const std::vector<Tensor>& replayed, const std::vector<Tensor>& eager, bool is_single = false);

}  // namespace credence::replay
