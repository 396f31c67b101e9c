#include <credence/distributions/guards.h>
#include <credence/distributions/parametric.h>
#include <credence/replay/primitives.h>
#include <torch/csrc/jit/frontend/tracer.h>

namespace credence::dist {

bool surely(const Tensor& condition) {
  return condition.is_cpu() && !torch::jit::tracer::isTracing() && replay::holds(condition);
}

Tensor log_impossible(const Tensor& value, int64_t rank) {
  return math::sum_last(at::where(value == value, -kInfinity, value.detach()), rank);
}

Tensor weighted_log(const Tensor& weight, const Tensor& logarithm) {
  if (surely(logarithm.detach().sum().abs() < kInfinity)) return weight * logarithm;
  return weight * at::where((weight == 0).logical_and(logarithm.abs() == kInfinity), 0, logarithm);
}

double epsilon_of(const Tensor& x) {
  return x.scalar_type() == at::kDouble ? std::numeric_limits<double>::epsilon()
                                        : std::numeric_limits<float>::epsilon();
}

double tiny_of(const Tensor& x) {
  return x.scalar_type() == at::kDouble ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
}

}  // namespace credence::dist
