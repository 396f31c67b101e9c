#pragma once

#include "partitions/loops/partition.h"

namespace credence::partitions {

/// Fills `shares` [rows, rows] with the share of the columns in which two rows of `labels` [rows, draws] agree.
void write_co_clustering(std::span<const int32_t> labels, int64_t rows, double* shares);

/// A partition at which no move of one row, and no merger, lowers the mean loss to `draws`. With clusters of sizes a
/// and b that share n rows, the loss between two partitions is sum f(a) + sum f(b) - 2 sum f(n), for `f` [rows + 2].
Partition least_expected_loss(std::span<const Partition> draws, std::span<const double> f);

/// The column for each row of `costs` [size, size] in the one-to-one assignment of least total, in O(size^3).
std::vector<int64_t> least_cost_assignment(const double* costs, int64_t size);

}  // namespace credence::partitions
