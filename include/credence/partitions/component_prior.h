#pragma once

#include <credence/core/operand.h>
#include <torch/arg.h>

#include <variant>

namespace credence {

/// Normal components, each with covariance ~ InverseWishart(df, scale) and mean ~ Normal(mean, covariance /
/// mean_weight). What is left unset follows the data, so the clusters do not depend on the columns' units.
struct NormalInverseWishart {
  /// A number or [D]. By default the data's mean.
  TORCH_ARG(std::optional<Operand>, mean);
  /// By default 0.05, or less if far groups make the components small beside the data.
  TORCH_ARG(std::optional<double>, mean_weight);
  /// Above D - 1. By default 2 D + 1, since in many dimensions a vaguer prior expects nearly singular covariances.
  TORCH_ARG(std::optional<double>, df);
  /// A number or [D] for a diagonal, or [D, D]. By default the expected covariance, scale / (df - D - 1), is the
  /// columns' variances over 5^(2 / D), so that a component fills a fifth of the data's volume. A gap in a column
  /// counts for no more than all its narrower gaps together, so that a far group does not merge the near ones.
  TORCH_ARG(std::optional<Operand>, scale);
};

/// Components of independent bits, each bit's probability ~ Beta(concentration1, concentration0).
struct BetaBernoulli {
  /// Each a number or [D]. By default they are 2 p and 2 (1 - p), where p is the column's smoothed share of ones.
  TORCH_ARG(std::optional<Operand>, concentration1);
  TORCH_ARG(std::optional<Operand>, concentration0);
};

using ComponentPrior = std::variant<NormalInverseWishart, BetaBernoulli>;

}  // namespace credence
