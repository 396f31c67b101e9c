#pragma once

#include <credence/joint/values.h>
#include <torch/arg.h>

#include <iosfwd>

namespace credence::sts {

struct MaximumOptions {
  /// Of L-BFGS, for each series.
  TORCH_ARG(int64_t, max_iterations) = 1000;
  /// That share the series of a batch; by default at::get_num_threads().
  TORCH_ARG(int64_t, threads) = 0;
};

/// Where the likelihood is greatest. The tensors have the shape of the series' batch.
struct Maximum {
  Values values;  ///< as Sum::values() gives them
  Tensor log_likelihood;
  Tensor converged;
  int64_t evaluations = 0;  ///< of the likelihood and its gradient, over all series
  /// Each reason not to trust it.
  std::vector<std::string> warnings;

  const Tensor& operator[](std::string_view name) const { return values[name]; }
  [[nodiscard]] bool is_reliable() const { return warnings.empty(); }
};

std::ostream& operator<<(std::ostream& stream, const Maximum& maximum);

}  // namespace credence::sts
