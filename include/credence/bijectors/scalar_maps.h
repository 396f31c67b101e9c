#pragma once

#include <credence/bijectors/scalar_transform.h>

namespace credence::bijectors {

/// y = shift + scale x
struct Affine final : ScalarTransform {
  Affine(const Operand& shift, const Operand& scale, Validate validate = Validate::kYes);
};

/// y = log(x)
struct Log final : ScalarTransform {
  Log();
};

/// y = exp(x) - 1
struct Expm1 final : ScalarTransform {
  Expm1();
};

/// y = log(1 + x)
struct Log1p final : ScalarTransform {
  Log1p();
};

/// y = x^2, for x >= 0
struct Square final : ScalarTransform {
  Square();
};

/// y = x^power, for x >= 0
struct Power final : ScalarTransform {
  explicit Power(const Operand& power, Validate validate = Validate::kYes);
};

/// y = 1 / x
struct Reciprocal final : ScalarTransform {
  Reciprocal();
};

/// y = x / (1 + |x|)
struct Softsign final : ScalarTransform {
  Softsign();
};

/// y = sinh(x)
struct Sinh final : ScalarTransform {
  Sinh();
};

/// y = c sinh(tailweight (asinh(x) + skewness)), where c = 2 / sinh(tailweight asinh(2))
struct SinhArcsinh final : ScalarTransform {
  SinhArcsinh(const Operand& skewness, const Operand& tailweight, Validate validate = Validate::kYes);
};

/// Close to y = x well inside (low, high), and bounded by them. With s(t) = c softplus(t / c) for c = hinge_softness,
/// and w = high - low, y = high - s(w - s(x - low)) w / s(w).
struct SoftClip final : ScalarTransform {
  SoftClip(const Operand& low, const Operand& high, const Operand& hinge_softness = 1,
           Validate validate = Validate::kYes);
};

/// y = x for x >= 0, and negative_slope x below
struct LeakyReLU final : ScalarTransform {
  explicit LeakyReLU(const Operand& negative_slope = 0.01, Validate validate = Validate::kYes);
};

}  // namespace credence::bijectors
