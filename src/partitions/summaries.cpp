#include <credence/partitions/summaries.h>

#include "partitions/loops/agreement.h"
#include "partitions/tensors.h"

namespace credence {
namespace {

std::vector<partitions::Partition> partitions_of(const Tensor& labels) {
  std::vector<partitions::Partition> all;
  for (const Tensor& draw : labels.reshape({-1, labels.size(-1)}).unbind())
    all.push_back(partitions::to_partition(draw));
  return all;
}

/// The number of pairs with equal labels.
double pairs_together(const Tensor& labels) {
  const Tensor sizes = std::get<2>(at::_unique2(labels, false, false, /*return_counts=*/true));
  return (sizes * (sizes - 1)).sum().item<double>() / 2;
}

}  // namespace

Tensor co_clustering(const Tensor& labels) {
  partitions::require_labels("co_clustering", "labels", labels);
  const int64_t rows = labels.size(-1);
  require(rows <= kMaxCoClusteringRows,
          "co_clustering: there are {} points, but the matrix is made for at most {}; ask for some of the rows, or use "
          "point_estimate",
          rows, kMaxCoClusteringRows);
  std::vector<Tensor> columns;
  for (const partitions::Partition& draw : partitions_of(labels)) columns.push_back(at::tensor(draw.labels));
  const Tensor shares = at::empty({rows, rows}, at::kDouble);
  partitions::write_co_clustering(partitions::to_vector<int32_t>(at::stack(columns, 1)), rows,
                                  shares.data_ptr<double>());
  return shares.to(labels.device());
}

Tensor point_estimate(const Tensor& labels, PartitionLoss loss) {
  partitions::require_labels("point_estimate", "labels", labels);
  const Tensor n = at::arange(labels.size(-1) + 2, at::kDouble);
  const Tensor f = loss == PartitionLoss::kBinder ? n.square() : n.xlogy(n);
  const partitions::Partition best =
      partitions::least_expected_loss(partitions_of(labels), partitions::to_vector<double>(f));
  const Tensor estimate = at::tensor(best.labels).to(at::kLong);
  const Tensor ranks = estimate.bincount().argsort(/*stable=*/true, 0, /*descending=*/true).argsort();
  return ranks.index_select(0, estimate).to(labels.device());
}

double adjusted_rand_index(const Tensor& a, const Tensor& b) {
  partitions::require_labels("adjusted_rand_index", "a", a);
  partitions::require_labels("adjusted_rand_index", "b", b);
  require(a.dim() == 1 && a.sizes() == b.sizes(), "adjusted_rand_index: the shapes are {} and {}, but both must be [N]",
          a.sizes(), b.sizes());
  const auto compact = [](const Tensor& labels) {
    return at::tensor(partitions::to_partition(labels).labels).to(at::kLong);
  };
  const Tensor first = compact(a);
  const Tensor second = compact(b);
  const double in_first = pairs_together(first);
  const double in_second = pairs_together(second);
  const double in_both = pairs_together(first * a.size(0) + second);
  if (in_both == in_first && in_both == in_second) return 1;
  const auto n = static_cast<double>(a.size(0));
  const double by_chance = in_first * in_second / (n * (n - 1) / 2);
  return (in_both - by_chance) / ((in_first + in_second) / 2 - by_chance);
}

}  // namespace credence
