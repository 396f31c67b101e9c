#pragma once

#include <credence/core/tensor_group.h>

#include <string>

namespace credence::script {

struct Signature {
  TensorGroup x;       ///< examples of the inputs
  TensorGroup y;       ///< and of the targets
  size_t classifiers;  ///< the number of heads that _probs() covers
  bool shares_draws;   ///< whether one draw, such as of weights, belongs to all rows
};

/// The source of _input_0(x, first), _target_0(y, first) and so on, which check and convert the arguments.
std::string argument_checks(const Signature& signature, at::ScalarType dtype);

/// The source of forward(), log_prob(), sample() and probs(). Traced methods take only tensors and cannot branch or
/// loop, so these scripted ones stand in front of _moments(), _log_prob(), _draw() and _probs(). They read the buffer
/// `like` and the attributes `batch_size` and `samples`. Only numbers and our own names are formatted into the text.
std::string public_methods(const Signature& signature, at::ScalarType dtype);

}  // namespace credence::script
