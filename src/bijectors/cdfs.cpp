#include <ATen/ATen.h>
#include <credence/bijectors/cdfs.h>
#include <credence/math/functions.h>

#include <numbers>

#include "bijectors/formulas.h"

namespace credence::bijectors {

NormalCDF::NormalCDF()
    : ScalarTransform({"NormalCDF", [](In x, With) { return 0.5 * at::erfc(x * (-std::numbers::sqrt2 / 2)); },
                       [](In y, With) { return at::special_ndtri(y); },
                       [](In x, In, With) { return -0.5 * (x * x + math::kLogTwoPi); }}) {}

GumbelCDF::GumbelCDF(const Operand& loc, const Operand& scale, Validate validate)
    : ScalarTransform({"GumbelCDF", [](In x, With p) { return at::exp(-at::exp((p[0] - x) / p[1])); },
                       [](In y, With p) { return p[0] - p[1] * at::log(-y.log()); },
                       [](In x, In, With p) {
                         const Tensor z = (p[0] - x) / p[1];
                         return z - z.exp() - p[1].log();
                       }},
                      {loc, scale}) {
  if (validate == Validate::kNo) return;
  require_finite(name(), "loc", parameter(0));
  require_positive(name(), "scale", parameter(1));
}

WeibullCDF::WeibullCDF(const Operand& scale, const Operand& concentration, Validate validate)
    : ScalarTransform({"WeibullCDF", [](In x, With p) { return -at::expm1(-not_negative(x / p[0]).pow(p[1])); },
                       [](In y, With p) { return p[0] * not_negative(-at::log1p(-y)).pow(p[1].reciprocal()); },
                       [](In x, In, With p) {
                         const Tensor z = x / p[0];
                         return at::xlogy(p[1] - 1, z) - z.pow(p[1]) + (p[1] / p[0]).log();
                       }},
                      {scale, concentration}) {
  if (validate == Validate::kNo) return;
  require_positive(name(), "scale", parameter(0));
  require_positive(name(), "concentration", parameter(1));
}

FrechetCDF::FrechetCDF(const Operand& loc, const Operand& scale, const Operand& concentration, Validate validate)
    : ScalarTransform({"FrechetCDF", [](In x, With p) { return at::exp(-at::exp(-p[2] * at::log((x - p[0]) / p[1]))); },
                       [](In y, With p) { return p[0] + p[1] * at::exp(at::log(-y.log()) / -p[2]); },
                       [](In x, In, With p) {
                         const Tensor log_z = at::log((x - p[0]) / p[1]);
                         return (p[2] / p[1]).log() - (p[2] + 1) * log_z - at::exp(-p[2] * log_z);
                       }},
                      {loc, scale, concentration}) {
  if (validate == Validate::kNo) return;
  require_finite(name(), "loc", parameter(0));
  require_positive(name(), "scale", parameter(1));
  require_positive(name(), "concentration", parameter(2));
}

KumaraswamyCDF::KumaraswamyCDF(const Operand& concentration1, const Operand& concentration0, Validate validate)
    : ScalarTransform(
          {"KumaraswamyCDF", [](In x, With p) { return -at::expm1(p[1] * math::log1m_exp(p[0] * x.log())); },
           [](In y, With p) { return at::exp(math::log1m_exp(at::log1p(-y) / p[1]) / p[0]); },
           [](In x, In, With p) {
             return at::xlogy(p[0] - 1, x) + at::xlogy(p[1] - 1, -at::expm1(p[0] * x.log())) + (p[0] * p[1]).log();
           }},
          {concentration1, concentration0}) {
  if (validate == Validate::kNo) return;
  require_positive(name(), "concentration1", parameter(0));
  require_positive(name(), "concentration0", parameter(1));
}

}  // namespace credence::bijectors
