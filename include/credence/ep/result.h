#pragma once

#include <credence/distributions/distribution.h>

#include <iosfwd>

namespace credence {

/// The normal approximation that expectation propagation found.
struct EpResult {
  explicit EpResult(Distribution normal) : posterior(std::move(normal)) {}

  /// A MultivariateNormalTriL.
  Distribution posterior;
  double log_evidence = 0;
  bool converged = false;
  int64_t sweeps = 0;
  /// The most that a mean or standard deviation would have moved in the last sweep without damping, in standard
  /// deviations.
  double change = 0;
  /// Each reason not to trust the result.
  std::vector<std::string> warnings;

  [[nodiscard]] bool is_reliable() const { return warnings.empty(); }
};

/// The means and standard deviations, the evidence and the warnings.
std::ostream& operator<<(std::ostream& stream, const EpResult& result);

}  // namespace credence
