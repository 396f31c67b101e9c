#include <credence/core/error.h>
#include <credence/core/operand.h>
#include <credence/partitions/partition_prior.h>

#include <cmath>

namespace credence {

PartitionPrior PartitionPrior::dirichlet_process(double concentration) {
  require_positive("dirichlet_process", "concentration", concentration);
  return {concentration, 0, kUnlimited};
}

PartitionPrior PartitionPrior::pitman_yor(double concentration, double discount) {
  require(discount >= 0 && discount < 1, "pitman_yor: discount is {}, but must be in [0, 1)", discount);
  require(std::isfinite(concentration) && concentration > -discount,
          "pitman_yor: concentration is {}, but must be finite and above minus the discount of {}", concentration,
          discount);
  return {concentration, discount, kUnlimited};
}

PartitionPrior PartitionPrior::finite_dirichlet(int64_t components, double concentration) {
  require(components >= 1, "finite_dirichlet: components is {}, but must be at least 1", components);
  require_positive("finite_dirichlet", "concentration", concentration);
  return {static_cast<double>(components) * concentration, -concentration, components};
}

double PartitionPrior::log_prob(std::span<const int64_t> sizes) const {
  const double log_single = std::lgamma(join_weight(1));
  int64_t clusters = 0;
  double points = 0;
  double total = 0;
  for (const int64_t size : sizes) {
    require(size >= 0, "PartitionPrior::log_prob: a size is {}, but must not be negative", size);
    if (size == 0) continue;
    total += std::log(open_weight(clusters++)) + std::lgamma(join_weight(static_cast<double>(size))) - log_single;
    points += static_cast<double>(size);
  }
  return clusters == 0 ? 0 : total - std::lgamma(concentration_ + points) + std::lgamma(concentration_ + 1);
}

}  // namespace credence
