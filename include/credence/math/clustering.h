#pragma once

#include <credence/core/tensor.h>

namespace credence::math {

/// The standard deviation of each column of [n, d], or 1 where a column is constant.
Tensor column_spread(const Tensor& points);

/// The coordinates [n, count] of `points` on the leading principal axes of `sample`, whose columns are standardised
/// first. Each has unit variance, or is zero where the sample has no such axis.
Tensor principal_scores(const Tensor& points, const Tensor& sample, int64_t count);

/// For each row of `points`, the index of the closest row of `centres`.
Tensor nearest(const Tensor& points, const Tensor& centres);

/// Centres by k-means++ and a few rounds of Lloyd's algorithm on standardised columns, for initial values. If there are
/// fewer distinct points than `count`, the other centres are drawn from a normal fitted to each column.
Tensor k_means(const Tensor& points, int64_t count, uint64_t seed);

}  // namespace credence::math
