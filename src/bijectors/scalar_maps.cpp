#include <ATen/ATen.h>
#include <credence/bijectors/scalar_maps.h>
#include <credence/math/functions.h>

#include <cmath>

#include "bijectors/formulas.h"

namespace credence::bijectors {
namespace {

struct SinhArcsinhTerms {
  explicit SinhArcsinhTerms(With p) : skewness(p[0]), tailweight(p[1]), factor(2 / (p[1] * std::asinh(2.0)).sinh()) {}

  [[nodiscard]] Tensor forward(In x) const { return ((x.asinh() + skewness) * tailweight).sinh() * factor; }
  [[nodiscard]] Tensor inverse(In y) const { return ((y / factor).asinh() / tailweight - skewness).sinh(); }
  [[nodiscard]] Tensor log_slope(In x) const {
    const Tensor angle = x.asinh();
    return log_cosh((angle + skewness) * tailweight) - log_cosh(angle) + (factor * tailweight).log();
  }

  Tensor skewness, tailweight, factor;
};

// The definition cancels near the lower bound, and can cross it. These forms measure from the nearer bound.
struct SoftClipTerms {
  explicit SoftClipTerms(With p)
      : low(p[0]),
        high(p[1]),
        softness(p[2]),
        width((high - low) / softness),
        unit((high - low) / math::softplus(width)) {}

  [[nodiscard]] Tensor forward(In x) const {
    const Tensor z = (x - low) / softness;
    const Tensor above_low = math::softplus(-at::logaddexp(math::softplus(-width) - z, -width));
    const Tensor below_high = math::softplus(width - math::softplus(z));
    return at::where(above_low < below_high, low + unit * above_low, high - unit * below_high);
  }
  [[nodiscard]] Tensor inverse(In y) const {
    return low + softness * (math::inverse_softplus((y - low) / unit) - at::log(-at::expm1((y - high) / unit)));
  }
  [[nodiscard]] Tensor log_slope(In x) const {
    const Tensor z = (x - low) / softness;
    return (unit / softness).log() - math::softplus(-z) - math::softplus(math::softplus(z) - width);
  }

  Tensor low, high, softness, width, unit;
};

/// The formulas of a bijector whose three share terms.
template <class Terms>
ScalarTransform::Formulas formulas_of(const char* name) {
  return {name, [](In x, With p) { return Terms(p).forward(x); }, [](In y, With p) { return Terms(p).inverse(y); },
          [](In x, In, With p) { return Terms(p).log_slope(x); }};
}

}  // namespace

Affine::Affine(const Operand& shift, const Operand& scale, Validate validate)
    : ScalarTransform({"Affine", [](In x, With p) { return x * p[1] + p[0]; },
                       [](In y, With p) { return (y - p[0]) / p[1]; }, [](In, In, With p) { return p[1].abs().log(); }},
                      {shift, scale}) {
  if (validate == Validate::kNo) return;
  require_finite(name(), "shift", parameter(0));
  require_nonzero(name(), "scale", parameter(1));
}

Log::Log()
    : ScalarTransform({"Log", [](In x, With) { return x.log(); }, [](In y, With) { return y.exp(); },
                       [](In, In y, With) { return -y; }}) {}

Expm1::Expm1()
    : ScalarTransform({"Expm1", [](In x, With) { return x.expm1(); }, [](In y, With) { return y.log1p(); },
                       [](In x, In, With) { return x; }}) {}

Log1p::Log1p()
    : ScalarTransform({"Log1p", [](In x, With) { return x.log1p(); }, [](In y, With) { return y.expm1(); },
                       [](In, In y, With) { return -y; }}) {}

Square::Square()
    : ScalarTransform({"Square", [](In x, With) { return not_negative(x).square(); },
                       [](In y, With) { return y.sqrt(); }, [](In x, In, With) { return (2 * x).log(); }}) {}

Power::Power(const Operand& power, Validate validate)
    : ScalarTransform({"Power", [](In x, With p) { return not_negative(x).pow(p[0]); },
                       [](In y, With p) { return not_negative(y).pow(p[0].reciprocal()); },
                       [](In x, In, With p) { return at::xlogy(p[0] - 1, x) + p[0].abs().log(); }},
                      {power}) {
  if (validate == Validate::kYes) require_nonzero(name(), "power", parameter(0));
}

Reciprocal::Reciprocal()
    : ScalarTransform({"Reciprocal", [](In x, With) { return x.reciprocal(); },
                       [](In y, With) { return y.reciprocal(); }, [](In x, In, With) { return -2 * x.abs().log(); }}) {}

Softsign::Softsign()
    : ScalarTransform({"Softsign", [](In x, With) { return x / (1 + x.abs()); },
                       [](In y, With) { return y / not_negative(1 - y.abs()); },
                       [](In x, In, With) { return -2 * x.abs().log1p(); }}) {}

Sinh::Sinh()
    : ScalarTransform({"Sinh", [](In x, With) { return x.sinh(); }, [](In y, With) { return y.asinh(); },
                       [](In x, In, With) { return log_cosh(x); }}) {}

SinhArcsinh::SinhArcsinh(const Operand& skewness, const Operand& tailweight, Validate validate)
    : ScalarTransform(formulas_of<SinhArcsinhTerms>("SinhArcsinh"), {skewness, tailweight}) {
  if (validate == Validate::kNo) return;
  require_finite(name(), "skewness", parameter(0));
  require_positive(name(), "tailweight", parameter(1));
}

SoftClip::SoftClip(const Operand& low, const Operand& high, const Operand& hinge_softness, Validate validate)
    : ScalarTransform(formulas_of<SoftClipTerms>("SoftClip"), {low, high, hinge_softness}) {
  if (validate == Validate::kNo) return;
  require_finite(name(), "low", parameter(0));
  require_finite(name(), "high", parameter(1));
  require_all(parameter(1) > parameter(0), name(), "high", parameter(1), "it must be greater than low");
  require_positive(name(), "hinge_softness", parameter(2));
}

LeakyReLU::LeakyReLU(const Operand& negative_slope, Validate validate)
    : ScalarTransform({"LeakyReLU", [](In x, With p) { return at::where(x < 0, x * p[0], x); },
                       [](In y, With p) { return at::where(y < 0, y / p[0], y); },
                       [](In x, In, With p) { return at::where(x < 0, p[0].log(), 0); }},
                      {negative_slope}) {
  if (validate == Validate::kYes) require_positive(name(), "negative_slope", parameter(0));
}

}  // namespace credence::bijectors
