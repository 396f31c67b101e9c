#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/math/functions.h>
#include <credence/math/linear_algebra.h>

namespace credence::dist {
namespace {

constexpr const char* kTriLName = "MultivariateNormalTriL";

std::vector<Tensor> loc_and_triangle(const Operand& loc, const Tensor& scale_tril) {
  const std::vector<Tensor> given = unify(kTriLName, {loc, scale_tril});
  const at::IntArrayRef shape = given[1].sizes();
  require(shape.size() >= 2 && shape.back() == shape[shape.size() - 2] && shape.back() > 0,
          "{}: scale_tril has shape {}; it must be [..., d, d]", kTriLName, shape);
  const Tensor mean = given[0].dim() == 0 ? given[0].expand({shape.back()}) : given[0];
  require(mean.sizes().back() == shape.back() && broadcast_shapes(mean.sizes(), shape.slice(0, shape.size() - 1)),
          "{}: loc has shape {} and scale_tril {}; they must be [..., d] and [..., d, d] with batches that broadcast",
          kTriLName, mean.sizes(), shape);
  return {mean, given[1].tril()};
}

Shape batch_of_vectors(const std::vector<Tensor>& parameters) {
  Shape shape = at::infer_size(parameters[0].sizes(), parameters[1].sizes().slice(0, parameters[1].dim() - 1));
  shape.pop_back();
  return shape;
}

}  // namespace

MultivariateNormalTriL::MultivariateNormalTriL(const std::vector<Tensor>& parameters)
    : Family(batch_of_vectors(parameters), {parameters[0].sizes().back()}, parameters) {}

MultivariateNormalTriL::MultivariateNormalTriL(const Operand& loc, const Tensor& scale_tril, Validate validate)
    : MultivariateNormalTriL(loc_and_triangle(loc, scale_tril)) {
  if (validate == Validate::kNo) return;
  require_finite(kTriLName, "loc", this->loc());
  require_finite(kTriLName, "scale_tril", this->scale_tril());
  const Tensor diagonal = this->scale_tril().diagonal(0, -2, -1);
  require_all(diagonal != 0, kTriLName, "the diagonal of scale_tril", diagonal, "it must not be zero");
}

Tensor MultivariateNormalTriL::mean() const { return at::broadcast_tensors({loc(), scale_tril().select(-1, 0)})[0]; }
Tensor MultivariateNormalTriL::mode() const { return mean(); }
Tensor MultivariateNormalTriL::variance() const { return scale_tril().square().sum(-1).expand_as(mean()); }

Tensor MultivariateNormalTriL::covariance() const {
  return at::broadcast_tensors({scale_tril().matmul(scale_tril().mT()), loc().unsqueeze(-1)})[0];
}

Tensor MultivariateNormalTriL::entropy() const {
  const double constant = 0.5 * (1 + math::kLogTwoPi) * static_cast<double>(event_shape().front());
  return (math::triangular_log_det(scale_tril()) + constant).expand_as(mean().select(-1, 0));
}

Distribution MultivariateNormalTriL::marginals() const { return Normal(mean(), stddev(), Validate::kNo); }

Distribution MultivariateNormalTriL::map_batch(const BatchMap& map) const {
  return MultivariateNormalTriL(
      std::vector{map(mean()), map(at::broadcast_tensors({scale_tril(), loc().unsqueeze(-1)})[0])});
}

Tensor MultivariateNormalTriL::draw(at::IntArrayRef shape, const Generator& generator) const {
  return loc() + math::matvec(scale_tril(), normal_noise(math::expand_front(mean(), shape), generator));
}

Tensor MultivariateNormalTriL::log_density(const Tensor& value) const {
  const Tensor z = math::solve_lower(scale_tril(), value - loc());
  const double constant = 0.5 * math::kLogTwoPi * static_cast<double>(event_shape().front());
  return (z * z).sum(-1) * -0.5 - (math::triangular_log_det(scale_tril()) + constant);
}

}  // namespace credence::dist
