#include <ATen/ATen.h>
#include <credence/distributions/deterministic.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/normal.h>
#include <credence/layers/gaussian_likelihood.h>
#include <credence/math/clustering.h>
#include <credence/math/functions.h>

namespace credence::layers {
namespace {

bool has_normal_elements(const Distribution& f) {
  if (f.is<dist::Independent>()) return has_normal_elements(f.as<dist::Independent>().base());
  return f.is<dist::Normal>() || f.is<dist::Deterministic>();
}

double starting_noise(const Tensor& targets) {
  if (!targets.defined()) return 0.1;
  return 0.1 *
         math::column_spread(targets.reshape({targets.size(0), -1}).to(at::kDouble)).square().mean().item<double>();
}

}  // namespace

GaussianLikelihoodImpl::GaussianLikelihoodImpl(const GaussianLikelihoodOptions& options) : options(options) {
  require_positive("GaussianLikelihood", "variance", options.variance().value_or(1));
  GaussianLikelihoodImpl::reset();
}

void GaussianLikelihoodImpl::reset() {
  variance = declare("variance", bijectors::Exp()).trainable(options.trainable());
}

Distribution GaussianLikelihoodImpl::forward(const Distribution& f) {
  Pass& pass = Pass::current();
  if (!is_built()) {
    variance.initialize(at::scalar_tensor(options.variance().value_or(starting_noise(pass.targets)), f.options()));
  }
  const Distribution given = has_normal_elements(f) ? f : dist::Deterministic(pass.sample(f), Validate::kNo);
  const Tensor loc = given.mean();
  const Tensor spread = given.variance();
  const Tensor noise = variance.value();
  const int64_t rank = std::ssize(f.event_shape());
  const Distribution output = dist::Independent(dist::Normal(loc, (spread + noise).sqrt(), Validate::kNo), rank);
  const auto expected_log_prob = [loc, spread, noise, rank](const Tensor& targets) {
    const Tensor error = targets - loc;
    return math::sum_last((error * error + spread) * noise.reciprocal() + (noise.log() + math::kLogTwoPi), rank) * -0.5;
  };
  return output.annotated(
      {.expected_log_prob = expected_log_prob, .function = f, .explained_variance = [spread] { return spread; }});
}

}  // namespace credence::layers
