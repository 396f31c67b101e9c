#pragma once

#include <credence/joint/evaluator.h>

#include "core/numbers.h"

namespace credence {

/// evaluate_many() at contiguous float64 points [n, D], checked at two of them. After a mismatch it is done again
/// eagerly.
inline void evaluate_checked(Evaluator& evaluator, const Tensor& points, const Evaluator::Many& out) {
  const std::span<const double> all = numbers_in(points);
  const int64_t count = points.size(0);
  const auto matches = [&](int64_t row) { return evaluator.verify(all.subspan(row * points.size(1), points.size(1))); };
  // Blocks may be replayed even where single points are not.
  const int64_t replayed_before = evaluator.report().replayed;
  evaluator.evaluate_many(all, out);
  const bool has_replayed = evaluator.report().replayed != replayed_before;
  if (has_replayed && !(matches(count / 2) && matches(count - 1))) evaluator.evaluate_many(all, out);
}

}  // namespace credence
