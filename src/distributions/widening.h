#pragma once

#include <credence/distributions/distribution.h>

// For closed forms that subtract terms as large as their parameters, and have no better arrangement.
namespace credence::dist {

/// Whether `n` is float32, and may be too large for such a form.
bool needs_float64(const Tensor& n);

Distribution in_float64(const Family& family);

/// The registered KL divergence, computed in float64, if the size of a parameter calls for that.
std::optional<Tensor> kl_if_widened(const Family& q, const Family& p);

}  // namespace credence::dist
