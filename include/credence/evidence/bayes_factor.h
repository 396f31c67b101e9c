#pragma once

#include <credence/evidence/bridge.h>

namespace credence {

struct BayesFactor {
  double log_factor = 0;  ///< positive if the data favour the first model
  double standard_error = 0;
  BridgeResult first;
  BridgeResult second;
  std::vector<std::string> warnings;  ///< those of both estimates too

  [[nodiscard]] bool is_reliable() const { return warnings.empty(); }
};

std::ostream& operator<<(std::ostream& stream, const BayesFactor& factor);

/// From two independent estimates.
BayesFactor bayes_factor(const BridgeResult& first, const BridgeResult& second);

/// From draws of two posteriors that are pinned to the same data.
BayesFactor bayes_factor(const Posterior& first, const Draws& first_draws, const Posterior& second,
                         const Draws& second_draws, const BridgeOptions& options = {});

/// The posterior probability of each model. By default they are equally probable beforehand.
std::vector<double> model_probabilities(const std::vector<BridgeResult>& models, const std::vector<double>& prior = {});

}  // namespace credence
