#include <ATen/ATen.h>
#include <credence/bijectors/scalar_transform.h>
#include <credence/core/error.h>

namespace credence::bijectors {

ScalarTransform::ScalarTransform(Formulas formulas, std::initializer_list<Operand> parameters)
    : PureTransform(formulas.name, 0, 0, unify(formulas.name, parameters)), formulas_(formulas) {
  Shape shape;
  for (const Tensor& parameter : this->parameters()) {
    const auto joint = broadcast_shapes(shape, parameter.sizes());
    require(joint.has_value(), "{}: the parameters have shapes {} and {}; they must broadcast", formulas.name, shape,
            parameter.sizes());
    shape = *joint;
  }
}

Mapped ScalarTransform::forward_and_log_det(const Tensor& x) const {
  const Tensor y = forward(x);
  return {y, formulas_.log_slope(x, y, parameters()).type_as(y).expand_as(y)};
}

Mapped ScalarTransform::inverse_and_log_det(const Tensor& y) const {
  const Tensor x = inverse(y);
  return {x, formulas_.log_slope(x, y, parameters()).neg().type_as(x).expand_as(x)};
}

}  // namespace credence::bijectors
