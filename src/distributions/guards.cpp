#include <credence/distributions/guards.h>
#include <credence/distributions/parametric.h>
#include <credence/replay/primitives.h>

namespace credence::dist {

Tensor log_impossible(const Tensor& value, int64_t rank) {
  return math::sum_last(at::where(value.isnan(), value.detach(), -kInfinity), rank);
}

Tensor weighted_log(const Tensor& weight, const Tensor& logarithm) {
  if (replay::surely_between(logarithm, -kInfinity, kInfinity)) return weight * logarithm;
  return weight * at::where((weight == 0).logical_and(logarithm.abs() == kInfinity), 0, logarithm);
}

}  // namespace credence::dist
