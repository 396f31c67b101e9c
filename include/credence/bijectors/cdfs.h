#pragma once

#include <credence/bijectors/scalar_transform.h>

namespace credence::bijectors {

/// y = P(Z <= x), for a standard normal Z
struct NormalCDF final : ScalarTransform {
  NormalCDF();
};

/// y = exp(-exp(-(x - loc) / scale))
struct GumbelCDF final : ScalarTransform {
  GumbelCDF(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes);
};

/// y = 1 - exp(-(x / scale)^concentration), for x >= 0
struct WeibullCDF final : ScalarTransform {
  WeibullCDF(const Operand& scale, const Operand& concentration, Validate validate = Validate::kYes);
};

/// y = exp(-((x - loc) / scale)^-concentration), for x >= loc
struct FrechetCDF final : ScalarTransform {
  FrechetCDF(const Operand& loc, const Operand& scale, const Operand& concentration,
             Validate validate = Validate::kYes);
};

/// y = 1 - (1 - x^concentration1)^concentration0, for x in [0, 1]
struct KumaraswamyCDF final : ScalarTransform {
  KumaraswamyCDF(const Operand& concentration1, const Operand& concentration0, Validate validate = Validate::kYes);
};

}  // namespace credence::bijectors
