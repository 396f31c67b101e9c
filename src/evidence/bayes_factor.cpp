#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/evidence/bayes_factor.h>

#include <ostream>

#include "diagnostics/warnings.h"

namespace credence {
namespace {

/// The models may name, order and group their data differently, so only the set of numbers is compared.
Tensor sorted_data(const Posterior& posterior) {
  std::vector<Tensor> parts{at::empty({0}, at::kDouble)};
  for (const auto& [name, value] : posterior.observed()) parts.push_back(value.to(at::kCPU, at::kDouble).flatten());
  return std::get<0>(at::cat(parts).sort());
}

bool pin_different_data(const Posterior& first, const Posterior& second) {
  if (first.observed().empty() || second.observed().empty()) return false;
  const Tensor a = sorted_data(first);
  const Tensor b = sorted_data(second);
  return a.numel() != b.numel() || !a.allclose(b, 1e-6, 0, /*equal_nan=*/true);
}

}  // namespace

BayesFactor bayes_factor(const BridgeResult& first, const BridgeResult& second) {
  BayesFactor factor{first.log_evidence - second.log_evidence,
                     std::hypot(first.standard_error, second.standard_error),
                     first,
                     second,
                     {}};
  for (const std::string& warning : first.warnings) factor.warnings.push_back("first model: " + warning);
  for (const std::string& warning : second.warnings) factor.warnings.push_back("second model: " + warning);
  return factor;
}

BayesFactor bayes_factor(const Posterior& first, const Draws& first_draws, const Posterior& second,
                         const Draws& second_draws, const BridgeOptions& options) {
  // Named, since the order of a call's arguments, and so of their random numbers, depends on the compiler.
  const BridgeResult numerator = bridge_sampling(first, first_draws, options);
  BayesFactor factor = bayes_factor(numerator, bridge_sampling(second, second_draws, options));
  if (pin_different_data(first, second)) {
    factor.warnings.emplace_back("the two models pin different values, so their evidences may be of different data");
  }
  return factor;
}

std::vector<double> model_probabilities(const std::vector<BridgeResult>& models, const std::vector<double>& prior) {
  require(!models.empty(), "model_probabilities: there are no models");
  require(prior.empty() || prior.size() == models.size(),
          "model_probabilities: prior has {} numbers; it needs one for each of the {} models", prior.size(),
          models.size());
  std::vector<double> log_weights;
  log_weights.reserve(models.size());
  for (size_t i = 0; i < models.size(); ++i) {
    const double weight = prior.empty() ? 1 : prior[i];
    require_positive("model_probabilities", fmt::format("prior[{}]", i), weight);
    log_weights.push_back(models[i].log_evidence + std::log(weight));
  }
  const Tensor probabilities = at::tensor(log_weights, at::kDouble).softmax(0);
  return {probabilities.const_data_ptr<double>(), probabilities.const_data_ptr<double>() + models.size()};
}

std::ostream& operator<<(std::ostream& stream, const BayesFactor& factor) {
  stream << fmt::format("log Bayes factor {:.4f} (standard error {:.2g}), in favour of the {} model\n",
                        factor.log_factor, factor.standard_error, factor.log_factor >= 0 ? "first" : "second");
  diagnostics::print_verdict(stream, "estimates", factor.warnings);
  return stream;
}

}  // namespace credence
