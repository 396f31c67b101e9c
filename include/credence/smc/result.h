#pragma once

#include <credence/diagnostics/draws.h>

namespace credence {

/// One round of reweighting, resampling and moving the particles.
struct SmcStage {
  double level = 0;         ///< the inverse temperature, or the tolerance
  double survival = 0;      ///< the weights' effective sample size over the particles, in the run where it is least
  int64_t moves = 0;        ///< for each particle
  double acceptance = 0;    ///< of the independent proposals
  int64_t evaluations = 0;  ///< of the density, or of the simulator
};

struct SmcResult {
  /// The last particles, with equal weights. Each run is a chain, in which relatives lie side by side. So R-hat
  /// compares runs that were resampled apart, and the effective sample size counts copies of a particle as about one.
  Draws draws;
  double log_evidence = 0;
  /// Its standard error: that of tempering's last bridge, or else from the spread of the runs and the weights.
  double log_evidence_error = 0;
  std::vector<SmcStage> stages;

  /// Each reason not to trust the result. The draws carry them too.
  [[nodiscard]] std::vector<std::string> warnings() const { return draws.warnings(); }
  [[nodiscard]] bool is_reliable() const { return draws.is_reliable(); }
};

/// The evidence, the last stage and the draws.
std::ostream& operator<<(std::ostream& stream, const SmcResult& result);

}  // namespace credence
