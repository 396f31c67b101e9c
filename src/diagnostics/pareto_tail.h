#pragma once

#include <span>

namespace credence::diagnostics {

/// Smooths and normalises log weights in place, and gives k. None may be NaN or +inf, and one must be finite.
double smooth_log_weights(std::span<double> log_weights, double relative_ess);

/// log sum exp(x).
double log_sum_exp(std::span<const double> x);

}  // namespace credence::diagnostics
