#pragma once

#include <credence/diagnostics/draws.h>
#include <credence/evidence/warp_mixture.h>
#include <credence/joint/posterior.h>

namespace credence {

/// How a density is brought close to the standard normal. None changes its integral.
enum class Warp : uint8_t {
  kNone,
  kI,    ///< centred
  kII,   ///< and whitened: the plain bridge to a fitted normal
  kIII,  ///< and made symmetric, for 2 evaluations a point
  kU,    ///< each component of a fitted mixture is laid on the standard normal, for one evaluation each
};

struct BridgeOptions {
  /// By default kU if `components` or `mixture` is given, and otherwise kIII.
  TORCH_ARG(std::optional<Warp>, warp);
  /// This share of each chain, from its start, fits the warp. Only the rest enters the estimate.
  TORCH_ARG(double, fit_fraction) = 0.5;
  /// Draws from the standard normal; by default as many as enter from the density.
  TORCH_ARG(std::optional<int64_t>, proposals);
  /// As in WarpMixtureOptions.
  TORCH_ARG(std::optional<int64_t>, components);
  TORCH_ARG(std::optional<layers::Covariance>, covariance);
  /// A dist::MixtureSameFamily for Warp-U that was not fitted to these draws, all of which then enter the estimate.
  TORCH_ARG(std::optional<Distribution>, mixture);
  TORCH_ARG(Generator, generator);
};

struct BridgeResult {
  double log_evidence = 0;
  double standard_error = 0;  ///< of log_evidence, allowing for autocorrelation
  double overlap = 0;         ///< near 1 if the bridged densities are alike, and near 0 if they share no mass
  double ess = 0;             ///< the effective number of the density's draws that entered
  int64_t evaluations = 0;    ///< of the density
  int64_t components = 0;     ///< of the warp
  std::vector<std::string> warnings;

  [[nodiscard]] bool is_reliable() const { return warnings.empty(); }
};

std::ostream& operator<<(std::ostream& stream, const BridgeResult& result);

/// The log marginal likelihood of a model with proper priors, or the log integral of a bare density, from its draws.
BridgeResult bridge_sampling(const Posterior& posterior, const Draws& draws, const BridgeOptions& options = {});

/// From points [n, D] to their log densities [n], which are -inf outside the support.
using BatchLogDensity = std::function<Tensor(const Tensor&)>;

/// The log integral of a density, from its draws [chain, draw, D] or [draw, D]. It gets points of their dtype and
/// device.
BridgeResult bridge_sampling(const BatchLogDensity& log_density, const Tensor& draws,
                             const BridgeOptions& options = {});

/// Meng and Wong's estimate of log(Z1 / Z2) for any two densities q1 and q2 over one space, from log(q1 / q2) at draws
/// of each, [chain, draw] or [draw].
BridgeResult bridge_ratio(const Tensor& at_first, const Tensor& at_second);

}  // namespace credence
