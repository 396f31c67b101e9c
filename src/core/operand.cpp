#include <ATen/ATen.h>
#include <ATen/ExpandUtils.h>
#include <credence/core/error.h>
#include <credence/core/operand.h>
#include <credence/replay/primitives.h>

#include <limits>

#include "core/element_names.h"

namespace credence {

Tensor Operand::tensor() const { return is_number_ ? at::scalar_tensor(number_, at::dtype(at::kDouble)) : tensor_; }

Tensor Operand::to(const at::TensorOptions& options) const {
  if (is_number_) return at::scalar_tensor(number_, options);
  // Skipping the call keeps the dtype and device out of a TorchScript trace.
  return tensor_.dtype() == options.dtype() && tensor_.device() == options.device() ? tensor_ : tensor_.to(options);
}

std::vector<Tensor> unify(std::string_view owner, std::initializer_list<Operand> operands) {
  // As in ATen, a tensor with dimensions outranks one without.
  std::pair<int, int64_t> best{-1, 0};
  at::TensorOptions options = at::dtype(at::kDouble);
  for (const Operand& operand : operands) {
    if (operand.is_number()) continue;
    const Tensor tensor = operand.tensor();
    require(tensor.defined(), "{}: a tensor argument is undefined", owner);
    require(!tensor.is_complex(), "{}: a tensor argument is complex; it must be real", owner);
    if (!tensor.is_cpu()) options = options.device(tensor.device());
    const std::pair<int, int64_t> rank{tensor.dim() > 0, tensor.element_size()};
    if (!tensor.is_floating_point() || rank <= best) continue;
    best = rank;
    options = options.dtype(tensor.dtype());
  }
  std::vector<Tensor> tensors;
  for (const Operand& operand : operands) tensors.push_back(operand.to(options));
  return tensors;
}

void require_all(const Tensor& ok, std::string_view owner, std::string_view name, const Tensor& value,
                 std::string_view rule) {
  if (replay::holds(ok)) return;
  const int64_t position = ok.flatten().to(at::kByte).argmin().item<int64_t>();
  const auto found = value.detach().expand_as(ok).flatten()[position].item<double>();
  refuse("{}: {} is {:g}; {}", owner, element_name(name, position, ok.sizes()), found, rule);
}

void require_finite(std::string_view owner, std::string_view name, const Tensor& value) {
  if (replay::surely_between(value, -HUGE_VAL, HUGE_VAL)) return;
  require_all(value.detach().abs() < std::numeric_limits<double>::infinity(), owner, name, value, "it must be finite");
}

void require_positive(std::string_view owner, std::string_view name, const Tensor& value) {
  if (replay::surely_between(value, 0, HUGE_VAL)) return;
  require_all((value > 0).logical_and(value < std::numeric_limits<double>::infinity()), owner, name, value,
              "it must be positive and finite");
}

void require_positive(std::string_view owner, std::string_view name, double value) {
  require(value > 0 && std::isfinite(value), "{}: {} is {}; it must be positive and finite", owner, name, value);
}

std::optional<Shape> broadcast_shapes(at::IntArrayRef a, at::IntArrayRef b) {
  if (!at::are_expandable(a, b)) return std::nullopt;
  return at::infer_size(a, b);
}

Shape concatenate(at::IntArrayRef a, at::IntArrayRef b) {
  Shape shape = a.vec();
  shape.insert(shape.end(), b.begin(), b.end());
  return shape;
}

}  // namespace credence
