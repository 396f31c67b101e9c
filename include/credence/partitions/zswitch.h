#pragma once

#include <credence/joint/values.h>
#include <torch/arg.h>

namespace credence {

struct ZswitchOptions {
  /// A component may take the name of a reference component that holds more than this share of its points.
  TORCH_ARG(double, threshold) = 0.3;
};

struct Relabelling {
  Tensor labels;
  Values parameters;
  /// int64 [..., K]: the old label of the component that is now k.
  Tensor permutations;
  /// Bool [...]: whether the labels alone left the matching open, so that the parameters decided it.
  Tensor is_ambiguous;
};

/// Undoes label switching in draws from a mixture of K components, as van Havre, White, Rousseau and Mengersen do.
///
/// `log_density` is [...], one for each draw, and its greatest marks the reference. `labels` are [..., N], from 0 to
/// K - 1, and each of `parameters` is [..., K, any]. Components are matched to the reference's by the points that they
/// share and, where that leaves a choice, by their parameters. That is an assignment problem, solved in O(K^3).
Relabelling zswitch(const Tensor& labels, const Values& parameters, const Tensor& log_density,
                    const ZswitchOptions& options = {});

}  // namespace credence
