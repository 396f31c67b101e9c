#include <credence/bijectors/chain.h>
#include <credence/bijectors/elementwise.h>
#include <credence/distributions/extreme_value.h>

namespace credence::dist {
namespace {

/// y = (exp(c x) - 1) / c
struct ExtremeValueBend final : bijectors::Elementwise {
  explicit ExtremeValueBend(const Tensor& concentration)
      : Elementwise({"ExtremeValueBend", [](const Tensor& x, const Tensor& c) { return math::expm1_over(c, x); },
                     [](const Tensor& y, const Tensor& c) { return math::log1p_over(c, y); },
                     [](const Tensor& x, const Tensor& c) { return c * x; }},
                    concentration) {}
};

}  // namespace

Tensor ExtremeValueFamily::end(bool upper) const {
  const Tensor bounded = upper ? concentration() < 0 : concentration() > 0;
  return at::where(bounded, loc() - scale() / at::where(bounded, concentration(), 1), upper ? kInfinity : -kInfinity);
}

Support ExtremeValueFamily::support_from(const Bijector& to_w) const {
  const Interval range = interval();
  return {
      "interval",
      bijectors::Chain({bijectors::Shift(loc()), bijectors::Scale(scale()), ExtremeValueBend(concentration()), to_w}),
      range.low.tensor(), range.high.tensor()};
}

}  // namespace credence::dist
