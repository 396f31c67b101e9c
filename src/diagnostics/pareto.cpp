#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/operand.h>
#include <credence/diagnostics/pareto.h>

#include <cmath>

#include "diagnostics/elements.h"
#include "diagnostics/pareto_tail.h"

namespace credence {

SmoothedWeights pareto_smooth(const Tensor& log_weights, double relative_ess) {
  require(log_weights.defined() && log_weights.numel() > 0, "pareto_smooth: log_weights is empty");
  require_positive("pareto_smooth", "relative_ess", relative_ess);
  const Tensor smoothed = diagnostics::plain_doubles(log_weights).clone();
  require_all(smoothed < INFINITY, "pareto_smooth", "log_weights", smoothed, "it must be finite or -inf");
  require(smoothed.max().item<double>() > -INFINITY, "pareto_smooth: every weight is zero; one must be positive");
  const std::span<double> all(smoothed.data_ptr<double>(), smoothed.numel());
  return {.log_weights = smoothed, .k = diagnostics::smooth_log_weights(all, relative_ess)};
}

double pareto_k_limit(int64_t draws) { return std::min(1 - 1 / std::log10(static_cast<double>(draws)), 0.7); }

}  // namespace credence
