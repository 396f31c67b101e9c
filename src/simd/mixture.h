#pragma once

#include "simd/kernels.h"

namespace credence::simd {

/// Component k scores a row x with offset[k] - |whitening[k] (x - loc[k])|^2 / 2.
struct MixtureScores {
  int64_t components;
  int64_t columns;
  bool is_full;
  const double* offset;
  const double* loc;
  const double* whitening;  ///< lower triangular matrices, or only their diagonals
};

struct MixtureRows {
  Type type;
  const void* values;
  Strides strides;
  const double* weights;  ///< null for ones
};

/// With r the softmax of a row's scores and w its weight. Sums are added to what is there, and null skips a result.
struct MixtureResults {
  double* totals;            ///< the sums of w logsumexp(scores), and of w times the entropy of r
  double* counts;            ///< of w r[k]; if this is null, so are the next two
  double* first;             ///< of w r[k] (x - loc[k])
  double* second;            ///< of w r[k] (x - loc[k]) (x - loc[k])', shaped like the whitening
  double* log_density;       ///< each row's logsumexp(scores)
  double* responsibilities;  ///< each row's r
};

/// One pass over the rows [begin, end), in float64 and a cache-sized tile at a time.
void sweep_mixture(const MixtureScores& scores, const MixtureRows& rows, int64_t begin, int64_t end,
                   const MixtureResults& results);

}  // namespace credence::simd
