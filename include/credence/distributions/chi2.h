#pragma once

#include <credence/distributions/gamma.h>

namespace credence::dist {

/// The sum of `df` squared standard normals: Gamma(df / 2, 1 / 2).
class Chi2 final : public Parametric<Chi2, GammaFamily> {
 public:
  explicit Chi2(const Operand& df, Validate validate = Validate::kYes)
      : Parametric("Chi2", {df}, {positive("df")}, validate) {}

  const Tensor& df() const { return parameter(0); }
  Tensor concentration() const override { return df() / 2; }
  Tensor rate() const override { return Operand(0.5).to(options()); }
};

}  // namespace credence::dist
