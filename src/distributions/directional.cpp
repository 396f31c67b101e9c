#include <credence/distributions/directional.h>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

std::vector<Tensor> direction_and_concentration(const char* name, const Tensor& direction, const Operand& concentration,
                                                Validate validate) {
  const std::vector<Tensor> given = unify(name, {direction, concentration});
  math::vector_size(name, "mean_direction", given[0], 2);
  const Tensor length = multivariate::sum_of_squares(given[0], 1).sqrt();
  if (validate == Validate::kYes) {
    require_all((length.detach() - 1).abs() <= multivariate::slack(length), name, "the length of mean_direction",
                length, "it must be 1");
    multivariate::require_not_negative(name, "concentration", given[1]);
  }
  // What the check lets through must not take draws off the sphere.
  return {given[0] / length.unsqueeze(-1), given[1]};
}

}  // namespace

Directional::Directional(const char* name, const std::vector<Tensor>& parameters)
    : ParametricFamily(name, parameters, {1, 0}, {parameters[0].sizes().back()}) {}

Directional::Directional(const char* name, const Tensor& mean_direction, const Operand& concentration,
                         Validate validate)
    : Directional(name, direction_and_concentration(name, mean_direction, concentration, validate)) {}

Support Directional::support() const { return multivariate::sphere_support(); }

Tensor Directional::mean() const {
  return moments().mean_along.type_as(concentration()).unsqueeze(-1) * mean_direction();
}

Tensor Directional::mode() const { return at::where(concentration().unsqueeze(-1) > 0, mean_direction(), kNaN); }

Tensor Directional::variance() const {
  const Moments of = moments();
  const Tensor share = mean_direction().square();
  return (of.variance_along.unsqueeze(-1) * share + of.variance_across.unsqueeze(-1) * (1 - share)).type_as(share);
}

Tensor Directional::covariance() const {
  const Moments of = moments();
  const Tensor along = multivariate::outer(mean_direction(), mean_direction());
  const Tensor across = math::identity_like(along) - along;
  return (math::unsqueeze_back(of.variance_along, 2) * along + math::unsqueeze_back(of.variance_across, 2) * across)
      .type_as(along);
}

Tensor Directional::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Angle angle = draw_angle(shape, generator);
  const Tensor first = mean_direction().slice(-1, 0, 1);
  const Tensor rest = mean_direction().slice(-1, 1);
  const Tensor v = multivariate::direction_noise(math::expand_front(over_batch(rest, 1), shape), generator);
  // A reflection that takes the first axis to the mean direction takes (0, v) across it. Of the two that do, this is
  // the one that divides by at least 1.
  const Tensor sign = at::where(first < 0, -1, at::ones_like(first));
  const Tensor overlap = (v * rest).sum(-1, /*keepdim=*/true);
  const Tensor across = at::cat({-sign * overlap, v - rest * (overlap / (1 + sign * first))}, -1);
  return at::addcmul(angle.cosine.unsqueeze(-1) * mean_direction(), angle.sine.unsqueeze(-1), across);
}

}  // namespace credence::dist
