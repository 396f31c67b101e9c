#pragma once

#include <credence/math/series.h>
#include <credence/replay/primitives.h>

// Small pieces that keep infinities and NaN in their places.
namespace credence::dist {

using math::epsilon_of;
using math::tiny_of;
using replay::surely;

/// The log density outside a support: -inf, or NaN where the value is NaN. It drops the last `rank` dimensions.
Tensor log_impossible(const Tensor& value, int64_t rank = 0);

/// weight * logarithm, which is zero where the weight is, even if the logarithm is infinite.
Tensor weighted_log(const Tensor& weight, const Tensor& logarithm);

}  // namespace credence::dist
