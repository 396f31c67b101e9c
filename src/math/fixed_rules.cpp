#include <ATen/ATen.h>
#include <credence/math/fixed_rules.h>

#include <numbers>

namespace credence::math {

FixedRule even_rule(double from, double to, int64_t count, const at::TensorOptions& options) {
  return {at::linspace(from, to, count, options),
          at::full({count}, (to - from) / static_cast<double>(count - 1), options)};
}

FixedRule tanh_sinh_rule(const at::TensorOptions& options) {
  const auto [t, step] = even_rule(-3.2, 3.2, 129, options);
  const Tensor logit = std::numbers::pi * t.sinh();
  const Tensor nodes = logit.sigmoid();
  return {nodes, step * std::numbers::pi * t.cosh() * nodes * at::sigmoid(-logit)};
}

}  // namespace credence::math
