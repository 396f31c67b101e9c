#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// A bijector of single numbers with any number of parameters, given by its formulas.
class ScalarTransform : public PureTransform {
 public:
  using Parameters = std::vector<Tensor>;
  struct Formulas {
    const char* name;
    Tensor (*forward)(const Tensor& x, const Parameters&);
    Tensor (*inverse)(const Tensor& y, const Parameters&);
    /// log |dy/dx|, from whichever of x and y keeps its digits. It serves both directions.
    Tensor (*log_slope)(const Tensor& x, const Tensor& y, const Parameters&);
  };

  [[nodiscard]] Tensor forward(const Tensor& x) const final { return formulas_.forward(x, parameters()); }
  [[nodiscard]] Tensor inverse(const Tensor& y) const final { return formulas_.inverse(y, parameters()); }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const final;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const final;

 protected:
  /// The parameters must broadcast with each other.
  explicit ScalarTransform(Formulas formulas, std::initializer_list<Operand> parameters = {});

 private:
  Formulas formulas_;
};

}  // namespace credence::bijectors
