#pragma once

#include <credence/core/tensor.h>

// Small pieces that keep infinities and NaN in their places.
namespace credence::dist {

/// Whether a quick path that needs all of `condition` may be taken. Never in a trace or on a GPU.
bool surely(const Tensor& condition);

/// The log density outside a support: -inf, or NaN where the value is NaN. It drops the last `rank` dimensions.
Tensor log_impossible(const Tensor& value, int64_t rank = 0);

/// weight * logarithm, which is zero where the weight is, even if the logarithm is infinite.
Tensor weighted_log(const Tensor& weight, const Tensor& logarithm);

/// The rounding unit and the least normal number of a tensor's dtype.
double epsilon_of(const Tensor& x);
double tiny_of(const Tensor& x);

}  // namespace credence::dist
