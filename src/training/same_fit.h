#pragma once

#include "training/feed.h"
#include "training/team.h"

namespace credence {

/// What a checkpoint, or another rank, must have in common with a fit.
struct SameFit {
  const FitOptions& options;
  const EpochEnd& state;
  const Feed& feed;
  std::span<const Callback> callbacks;
  at::Device device;

  /// Saves it, or refuses an archive of another fit.
  void expect(const FitArchive& whole) const;
  /// Refuses, on every rank, if one differs from the first.
  void expect_of_ranks(Team& team) const;
};

}  // namespace credence
