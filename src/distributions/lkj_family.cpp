#include <credence/distributions/lkj_family.h>
#include <credence/math/series.h>

#include "distributions/multivariate.h"

namespace credence::dist {

LKJFamily::LKJFamily(const char* name, int64_t dimension, const Operand& concentration, Validate validate)
    : ParametricFamily(name, unify(name, {concentration}), {0}, {dimension, dimension}) {
  require(dimension > 0, "{}: dimension is {}; it must be positive", name, dimension);
  if (validate == Validate::kYes) require_positive(name, "concentration", this->concentration());
}

Tensor LKJFamily::mode() const {
  return at::where(math::unsqueeze_back(concentration(), 2) > (dimension() == 1 ? 0 : 1), identity(), kNaN);
}

Tensor LKJFamily::row_shapes() const {
  const Tensor wide = concentration().to(at::kDouble).unsqueeze(-1);
  return wide + 0.5 * (dimension() - 1 - at::arange(dimension(), wide.options()));
}

Tensor LKJFamily::mean_log_squares() const {
  const Tensor each = row_shapes().digamma();
  return each - each.slice(-1, 0, 1);
}

Tensor LKJFamily::element_variance() const {
  return (2 * math::unsqueeze_back(concentration(), 2) + (dimension() - 1)).reciprocal();
}

// The sum of lgamma(s[i]) - lgamma(s[0]) over the row shapes. They fall by halves, so a term is made of the logs of
// every second shape and, for odd i, one half step.
Tensor LKJFamily::log_normalizer() const {
  const int64_t size = dimension();
  const Tensor shapes = row_shapes();
  const Tensor uses = (0.5 * (size + 1 - at::arange(size, shapes.options()))).floor().slice(0, 2);
  const Tensor logs = (uses * shapes.slice(-1, 2).log()).sum(-1);
  const Tensor half_step = math::lgamma_half_step(shapes.slice(-1, 1, 2)).sum(-1);
  const double constant = 0.25 * static_cast<double>(size * (size - 1)) * multivariate::kLogPi;
  return (constant - logs.add(half_step, size / 2)).type_as(concentration());
}

// The correlations of a standard Wishart draw with 2 concentration + d - 1 degrees of freedom have this distribution.
Tensor LKJFamily::draw_factor(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor shapes = row_shapes().type_as(concentration());
  const Tensor rows = multivariate::bartlett_noise(shapes, math::expand_front(shapes, shape), generator);
  return rows / multivariate::sum_of_squares(rows, 1).sqrt().unsqueeze(-1);
}

}  // namespace credence::dist
