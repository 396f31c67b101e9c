#pragma once

#include <credence/bijectors/bijector.h>

namespace credence {

/// Where a distribution's draws lie.
struct Support {
  std::string name;
  /// From unconstrained reals onto the support, if there is such a map.
  std::optional<Bijector> bijector{};
  /// Bounds on each element; undefined where there is none.
  Tensor low{};
  Tensor high{};
  /// Whether every element is a whole number.
  bool is_integer = false;

  static Support real();
  static Support positive();
  static Support above(const Tensor& low);
  static Support below(const Tensor& high);
  static Support between(const Operand& low, const Operand& high);
  /// Either bound may be an undefined tensor.
  static Support integers(const Operand& low, const Operand& high = Tensor());
};

}  // namespace credence
