#pragma once

#include <credence/evidence/bridge.h>

#include "mixtures/sweep.h"

namespace credence::bridging {

/// Finite draws as float64 [chain, draw, D] on the CPU.
Tensor as_chains(std::string_view caller, const Tensor& draws);

/// What fit_warp_mixture gives, for checked points [n, D].
em::Normals fit_normals(std::string_view caller, const Tensor& points, const WarpMixtureOptions& options);

/// The warp of a density q by a mixture m with weights w. A point z of the standard normal's space has the images
/// x[k] = loc[k] + root[k] z, and the warped density over the standard normal is sum(w[k] q(x[k]) / m(x[k])).
/// The location-scale warps have one component, and Warp III averages over z and -z.
class Warping {
 public:
  /// Only a single component may be mirrored.
  Warping(const em::Normals& normals, bool is_mirrored);

  struct Warped {
    Tensor points;  ///< [n, D]
    Tensor chosen;  ///< [n]: which image each came from
    Tensor draws;   ///< [n, D]: that image
  };
  /// Draws of the warped density, from draws [n, D] of q.
  [[nodiscard]] Warped warp(const Tensor& draws, const Generator& generator) const;

  struct Evaluated {
    Tensor log_ratio;    ///< [n]
    Tensor log_density;  ///< at the draws alone
  };
  /// At the warped draws, and then at the proposals.
  [[nodiscard]] Evaluated evaluate(const BatchLogDensity& log_density, const Warped& warped,
                                   const Tensor& proposals) const;
  /// Of each point.
  [[nodiscard]] int64_t images() const { return is_mirrored_ ? 2 : normals_.components(); }

 private:
  em::Normals normals_;
  em::Sweep sweep_;
  bool is_mirrored_;
};

}  // namespace credence::bridging
