#include <ATen/ATen.h>
#include <credence/bijectors/elementwise.h>
#include <credence/math/functions.h>

namespace credence::bijectors {
namespace {

using T = const Tensor&;

Tensor unchanged(T x, T /*parameter*/) { return x; }
Tensor zeros(T x, T /*parameter*/) { return at::zeros_like(x); }

}  // namespace

Mapped Elementwise::forward_and_log_det(const Tensor& x) const {
  const Tensor y = forward(x);
  return {y, formulas_.log_slope(x, parameter_).type_as(y).expand_as(y)};
}

Mapped Elementwise::inverse_and_log_det(const Tensor& y) const {
  const Tensor x = inverse(y);
  return {x, (-formulas_.log_slope(x, parameter_)).type_as(x).expand_as(x)};
}

std::vector<Tensor> Elementwise::parameters() const {
  return parameter_.defined() ? std::vector{parameter_} : std::vector<Tensor>();
}

Identity::Identity() : Elementwise({"Identity", unchanged, unchanged, zeros}) {}

Exp::Exp() : Elementwise({"Exp", [](T x, T) { return x.exp(); }, [](T y, T) { return y.log(); }, unchanged}) {}

Softplus::Softplus()
    : Elementwise({"Softplus", [](T x, T) { return math::softplus(x); },
                   [](T y, T) { return math::inverse_softplus(y); }, [](T x, T) { return -math::softplus(-x); }}) {}

Sigmoid::Sigmoid()
    : Elementwise({"Sigmoid", [](T x, T) { return x.sigmoid(); }, [](T y, T) { return y.log() - at::log1p(-y); },
                   [](T x, T) { return -math::softplus(x) - math::softplus(-x); }}) {}

Tanh::Tanh()
    : Elementwise({"Tanh", [](T x, T) { return x.tanh(); }, [](T y, T) { return y.atanh(); },
                   [](T x, T) { return 2 * (std::numbers::ln2 - x - math::softplus(-2 * x)); }}) {}

Shift::Shift(const Operand& shift)
    : Elementwise({"Shift", [](T x, T by) { return x + by; }, [](T y, T by) { return y - by; }, zeros},
                  unify("Shift", {shift}).front()) {
  require_finite("Shift", "shift", parameters().front());
}

Scale::Scale(const Operand& scale)
    : Elementwise({"Scale", [](T x, T by) { return x * by; }, [](T y, T by) { return y / by; },
                   [](T, T by) { return by.abs().log(); }},
                  unify("Scale", {scale}).front()) {
  const Tensor value = parameters().front();
  require_all(value.isfinite().logical_and(value != 0), "Scale", "scale", value, "it must be finite and not zero");
}

}  // namespace credence::bijectors
