#pragma once

#include <credence/core/tensor.h>

// Summaries of drawn partitions. Labels are any integers [..., N], with one draw for each leading index.
namespace credence {

enum class PartitionLoss : uint8_t {
  kVariationOfInformation,
  kBinder,  ///< the number of pairs that are together in only one of two partitions; keeps more small clusters
};

inline constexpr int64_t kMaxCoClusteringRows = 8192;

/// The share of the draws in which two points are in one cluster: float64 [N, N]. Refuses more than
/// kMaxCoClusteringRows points.
Tensor co_clustering(const Tensor& labels);

/// A partition that minimises the mean loss to the draws, by local search from four of them: int64 [N], with clusters
/// numbered by falling size. It takes time and memory linear in N.
Tensor point_estimate(const Tensor& labels, PartitionLoss loss = PartitionLoss::kVariationOfInformation);

/// The agreement of two partitions [N]: 1 if they are the same, and 0 on average if they are independent.
double adjusted_rand_index(const Tensor& a, const Tensor& b);

}  // namespace credence
