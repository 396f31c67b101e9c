#include "ep/gaussian.h"

#include <credence/distributions/independent.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/sample.h>
#include <credence/ep/result.h>

#include <ostream>

#include "diagnostics/warnings.h"

namespace credence {
namespace propagation {
namespace {

std::optional<Tensor> lower_factor(const Tensor& matrix) {
  const auto [factor, error] = at::linalg_cholesky_ex(matrix);
  if (error.item<int64_t>() != 0 || !std::isfinite(factor.sum().item<double>())) return std::nullopt;
  return factor;
}

Tensor triangular_inverse(const Tensor& lower) {
  return at::linalg_solve_triangular(lower, at::eye(lower.size(0), lower.options()), /*upper=*/false);
}

bool is_product_of_normals(const Distribution& d) {
  if (d.is<dist::Independent>()) return is_product_of_normals(d.as<dist::Independent>().base());
  if (d.is<dist::Sample>()) return is_product_of_normals(d.as<dist::Sample>().base());
  return d.is<dist::Normal>();
}

}  // namespace

double Moments::log_density(const Tensor& point) const {
  return dist::MultivariateNormalTriL(mean, scale_tril, Validate::kNo).log_prob(point).item<double>();
}

Natural Moments::natural() const {
  const Tensor inverse = triangular_inverse(scale_tril);
  const Tensor precision = inverse.t().mm(inverse);
  return {precision, precision.mv(mean)};
}

Distribution Moments::distribution(const at::TensorOptions& options) const {
  return dist::MultivariateNormalTriL(mean.to(options), scale_tril.to(options), Validate::kNo);
}

std::optional<Moments> moments_of(const Natural& natural) {
  // With the order of the coordinates reversed, the precision's factor inverts to the covariance's lower one.
  const auto factor = lower_factor(natural.precision.flip({0, 1}));
  if (!factor) return std::nullopt;
  const Tensor lower = triangular_inverse(*factor).t().flip({0, 1});
  return Moments{lower.mv(lower.t().mv(natural.shift)), lower, lower.mm(lower.t())};
}

std::optional<Moments> moments_of(const Tensor& mean, const Tensor& covariance) {
  const auto factor = lower_factor(covariance);
  if (!factor) return std::nullopt;
  return Moments{mean, *factor, covariance};
}

Moments normal_prior(std::string_view owner, const Distribution& prior, int64_t size) {
  const bool is_product = is_product_of_normals(prior);
  require(is_product || prior.is<dist::MultivariateNormal>(), "{}: prior is {}; it must be normal", owner,
          prior.name());
  const Shape shape = concatenate(prior.batch_shape(), prior.event_shape());
  require(shape.empty() || shape == Shape{size}, "{}: the prior's draws have shape {}; it must be [] or [{}]", owner,
          shape, size);
  const Distribution wide = prior.to(at::dtype(at::kDouble).device(at::kCPU));
  const auto moments = moments_of(wide.mean().detach().expand({size}),
                                  (is_product ? wide.variance().expand({size}).diag() : wide.covariance()).detach());
  require(moments.has_value(), "{}: the prior's covariance must be finite and positive definite", owner);
  return *moments;
}

Tensor movement(const Moments& before, const Moments& after) {
  const Tensor spread = after.covariance.diagonal().sqrt();
  return (at::stack({after.mean - before.mean, spread - before.covariance.diagonal().sqrt()}) / spread).view(-1);
}

void check_sweeps(std::string_view owner, double damping, int64_t max_sweeps) {
  require(damping >= 0 && damping < 1, "{}: damping is {}; it must lie in [0, 1)", owner, damping);
  require(max_sweeps > 0, "{}: max_sweeps is {}; it must be positive", owner, max_sweeps);
}

}  // namespace propagation

std::ostream& operator<<(std::ostream& stream, const EpResult& result) {
  constexpr int64_t kMostRows = 20;
  const Tensor mean = result.posterior.mean();
  const Tensor spread = result.posterior.stddev();
  stream << fmt::format("{:>5} {:>11} {:>11}\n", "", "mean", "sd");
  for (int64_t i = 0; i < std::min(mean.size(0), kMostRows); ++i)
    stream << fmt::format("{:>5} {:>11.4g} {:>11.4g}\n", i, mean[i].item<double>(), spread[i].item<double>());
  if (mean.size(0) > kMostRows) stream << fmt::format("and {} more\n", mean.size(0) - kMostRows);
  stream << fmt::format("The log evidence is {:.3f}, after {} sweeps.\n", result.log_evidence, result.sweeps);
  diagnostics::print_verdict(stream, "moments", result.warnings);
  return stream;
}

}  // namespace credence
