#include <credence/mixtures/dynamic_mixture.h>
#include <credence/replay/primitives.h>

#include "mixtures/dynamic_integrals.h"

namespace credence::dist {
namespace {

/// A float64 result in the dtype that ATen would give to a formula of x and the parameters.
Tensor narrowed(const Tensor& result, const Tensor& x, const Tensor& parameter) {
  return result.to(at::result_type(x, parameter));
}

/// The integrals with another concentration of the tail, which stands in where a moment is infinite.
dynamic::Integrals with_tail_concentration(std::vector<Tensor> parameters, const Tensor& concentration) {
  parameters.back() = concentration;
  return dynamic::Integrals(parameters);
}

}  // namespace

DynamicMixture::DynamicMixture(const Operand& body_concentration, const Operand& body_scale, const Operand& weight_loc,
                               const Operand& weight_scale, const Operand& tail_scale,
                               const Operand& tail_concentration, Validate validate)
    : Parametric("DynamicMixture",
                 {body_concentration, body_scale, weight_loc, weight_scale, tail_scale, tail_concentration},
                 {positive("body_concentration"), positive("body_scale"), finite("weight_loc"),
                  positive("weight_scale"), positive("tail_scale"), finite("tail_concentration")},
                 validate) {}

DynamicMixture::DynamicMixture(const Weibull& body, const Cauchy& weight, const GeneralizedPareto& tail)
    : DynamicMixture(body.concentration(), body.scale(), weight.loc(), weight.scale(),
                     at::broadcast_tensors({tail.scale(), tail.loc()}).front(), tail.concentration()) {
  require_all(tail.loc() == 0, name(), "tail.loc", tail.loc(), "it must be 0");
}

Tensor DynamicMixture::log_normalizer() const {
  return dynamic::Integrals(parameters()).log_normalizer().type_as(parameter(0));
}

Tensor DynamicMixture::mean() const {
  return moment(parameter(5) < 1, parameter(5), 0, [&](const Tensor& concentration) {
    return with_tail_concentration(parameters(), concentration).moment(1).type_as(concentration);
  });
}

Tensor DynamicMixture::variance() const {
  return moment(parameter(5) < 0.5, parameter(5), 0, [&](const Tensor& concentration) {
    const dynamic::Integrals integrals = with_tail_concentration(parameters(), concentration);
    return (integrals.moment(2) - integrals.moment(1).square()).type_as(concentration);
  });
}

Tensor DynamicMixture::inner_log_density(const Tensor& x) const {
  return dynamic::Terms(parameters()).log_kernel(x) - log_normalizer();
}

Operand DynamicMixture::log_density_at_low() const {
  const dynamic::Terms terms(parameters());
  const dynamic::Weights weights = terms.weights(at::zeros_like(terms.weight_loc));
  const Tensor& concentration = terms.body.concentration;
  const Tensor kernel =
      weights.of(true) / terms.tail.scale + at::where(concentration == 1, weights.of(false) / terms.body.scale, 0);
  return at::where(concentration < 1, kInfinity, kernel.log() - log_normalizer());
}

Tensor DynamicMixture::log_tail(const Tensor& x, bool upper) const {
  const dynamic::Integrals integrals(parameters());
  Tensor tail = integrals.log_tail(x, upper);
  if (!replay::surely(tail < -1e-3)) tail = math::finer_tail(tail, integrals.log_tail(x, !upper));
  return narrowed(tail, x, parameter(0));
}

// Unlike its logarithm, the cdf needs no second integral to keep its digits near 1.
Tensor DynamicMixture::probability_below(const Tensor& x) const {
  const auto formula = [&](const Tensor& inner) {
    return narrowed(dynamic::Integrals(parameters()).log_tail(inner, false).exp(), inner, parameter(0));
  };
  return where_inside((x > 0) & (x < kInfinity), x, 1, formula, x.detach().clamp(0, 1));
}

Tensor DynamicMixture::inner_quantile(const Tensor& p) const {
  return narrowed(dynamic::Integrals(parameters()).quantile(p), p, parameter(0));
}

Tensor DynamicMixture::draw(at::IntArrayRef shape, const Generator& generator) const {
  Tensor x = above_zero(dynamic::draw_by_rejection(parameters(), like(shape), generator));
  if (!at::GradMode::is_enabled() || !requires_grad()) return x;
  return dynamic::Integrals(parameters()).with_implicit_gradient(x).type_as(x);
}

}  // namespace credence::dist
