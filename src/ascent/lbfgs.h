#pragma once

#include <cstdint>

#include "ascent/line_search.h"

namespace credence::ascent {

struct Limits {
  int64_t iterations;
  double tolerance;  ///< for the rise that is still expected
  int64_t history;
};

enum class Ending : uint8_t { kConverged, kOutOfIterations, kStalled };

struct Climb {
  Point top;
  /// For each coordinate, about the inverse of the curvature along it at the top.
  Vector variances;
  int64_t iterations = 0;
  Ending ending = Ending::kOutOfIterations;
};

/// L-BFGS, from a point with a finite value.
Climb maximise(const Objective& objective, Vector start, const Limits& limits);

}  // namespace credence::ascent
