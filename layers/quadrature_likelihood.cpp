#include <credence/layers/quadrature_likelihood.h>

namespace credence::layers {

QuadratureLikelihoodImpl::QuadratureLikelihoodImpl(QuadratureLikelihoodOptions given) : options(std::move(given)) {
  require(static_cast<bool>(options.function()), "QuadratureLikelihood: the function is empty");
  require(options.points() >= 2 && options.points() <= 200,
          "QuadratureLikelihood: points is {}; it must be from 2 to 200", options.points());
}

Conditional QuadratureLikelihoodImpl::conditional() const {
  return {.given = [function = options.function()](const Tensor& f, const Parameters&) { return function(f); },
          .is_elementwise = options.elementwise().value_or(true),
          .points = options.points()};
}

Distribution QuadratureLikelihoodImpl::explain(const Distribution& f, const Conditional& conditional) const {
  Conditional chosen = conditional;
  if (const auto normal = normal_elements(f); normal && chosen.is_elementwise) {
    const Distribution y = options.function()(normal->mean());
    chosen.is_elementwise = y.event_shape().empty() && y.batch_shape() == normal->batch_shape();
    if (!chosen.is_elementwise && options.elementwise()) {
      refuse(
          "QuadratureLikelihood: the function gives {} for f of shape {}; with elementwise(true) that must be its "
          "batch shape, and its event a single number",
          y, normal->batch_shape());
    }
  }
  return Likelihood::explain(f, chosen);
}

}  // namespace credence::layers
