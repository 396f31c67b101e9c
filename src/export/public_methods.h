#pragma once

#include <credence/core/tensor_group.h>

#include <string>

namespace credence {

/// The source of forward(), log_prob() and sample() for inputs and targets like these. Traced methods take only tensors
/// and cannot branch, so these scripted ones stand in front of _moments(), _log_prob() and _draw(). They read dtypes
/// from the buffers x_like_0, y_like_0 and so on. Only numbers and our own names are formatted into the text.
std::string public_methods(const TensorGroup& x, const TensorGroup& y, bool shares_draws);

}  // namespace credence
