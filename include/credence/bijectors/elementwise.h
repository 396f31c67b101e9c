#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::bijectors {

/// A bijector of single numbers, given by its formulas.
class Elementwise : public Transform {
 public:
  /// Each formula takes a point and the bijector's parameter, which is undefined if it has none.
  using Formula = Tensor (*)(const Tensor&, const Tensor&);
  struct Formulas {
    const char* name;
    Formula forward;
    Formula inverse;
    Formula log_slope;  ///< log |dy/dx| at x
  };

  [[nodiscard]] std::string name() const final { return formulas_.name; }
  [[nodiscard]] Tensor forward(const Tensor& x) const final { return formulas_.forward(x, parameter_); }
  [[nodiscard]] Tensor inverse(const Tensor& y) const final { return formulas_.inverse(y, parameter_); }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const final;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const final;
  [[nodiscard]] std::vector<Tensor> parameters() const final;
  [[nodiscard]] bool is_pure() const final { return true; }

 protected:
  explicit Elementwise(Formulas formulas, Tensor parameter = {})
      : formulas_(formulas), parameter_(std::move(parameter)) {}

 private:
  Formulas formulas_;
  Tensor parameter_;
};

/// y = x
struct Identity final : Elementwise {
  Identity();
};

/// y = exp(x)
struct Exp final : Elementwise {
  Exp();
};

/// y = log(1 + exp(x))
struct Softplus final : Elementwise {
  Softplus();
};

/// y = 1 / (1 + exp(-x))
struct Sigmoid final : Elementwise {
  Sigmoid();
};

/// y = tanh(x)
struct Tanh final : Elementwise {
  Tanh();
};

/// y = x + shift
struct Shift final : Elementwise {
  explicit Shift(const Operand& shift);
};

/// y = scale x
struct Scale final : Elementwise {
  explicit Scale(const Operand& scale);
};

}  // namespace credence::bijectors
