#pragma once

#include <credence/training/loss.h>

namespace credence {

/// The part of the loss that each row has to itself. Every tensor is [samples, importance samples, rows], flattened.
struct RowLoss {
  Tensor log_prob;  ///< E log p(y), summed over the heads
  std::vector<LossTerm> kl;
  std::vector<NamedModule> modules;  ///< of the model, since finding them takes as long as several operations
};

RowLoss row_loss(const Model& model, const Batch& batch, const LossOptions& options);

/// A layer that is used twice reports under one name.
void add_term(std::vector<LossTerm>& terms, const std::string& name, const Tensor& value);
/// Of at least one term.
Tensor sum_of(const std::vector<LossTerm>& terms);
/// The log of the mean weight over each row's importance samples, as [samples, rows].
Tensor importance_bound(const Tensor& log_weights, const LossOptions& options);

}  // namespace credence
