#pragma once

#include <optional>

#include "mcmc/ellipsoid.h"
#include "mcmc/windows.h"

namespace credence::mcmc {

/// A monotone map for each coordinate, from a straight one whose tails are more alike. The logarithm of a scale that
/// may be near zero has a long tail and a steep one, and no one scale suits both.
class Bends {
 public:
  /// Bends the coordinates whose gradient that makes clearly more linear. Nothing if there are none.
  static std::optional<Bends> fit(const Cloud& cloud);

  [[nodiscard]] simd::Bending bending() const {
    return {.size = std::ssize(skews_), .centres = centres_.data(), .widths = widths_.data(), .skews = skews_.data()};
  }
  /// The same draws in straight coordinates.
  [[nodiscard]] Cloud straightened(const Cloud& cloud) const;

 private:
  /// With none bent.
  explicit Bends(int64_t dimension);

  Padded centres_, widths_, skews_;
};

}  // namespace credence::mcmc
