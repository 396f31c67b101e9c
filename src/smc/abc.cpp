#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/joint/posterior.h>
#include <credence/math/functions.h>
#include <credence/replay/primitives.h>

#include "smc/abc_path.h"

namespace credence {

// A distribution needs no Posterior, which would take its points one at a time.
AbcResult abc_smc(const Distribution& prior, const Simulator& simulator, const Tensor& observed,
                  const AbcOptions& options) {
  constexpr double kEdge = 700;  // for a draw that rounded onto a bound of the support
  require(simulator != nullptr, "abc_smc: simulator is an empty function");
  const Distribution wide = prior.to(at::dtype(at::kDouble).device(at::kCPU));
  const std::optional<Bijector> found = wide.support().bijector;
  require(found.has_value(), "abc_smc: prior is {}; it must be continuous", prior.name());
  const Bijector& bijector = *found;
  Shape shape;  // of unconstrained points, as the bijector takes them
  const auto sample_prior = [&](int64_t count) {
    const Tensor points = bijector.inverse(wide.sample({count}, options.generator()));
    shape = concatenate({-1}, points.sizes().slice(1));
    return points.nan_to_num(0, kEdge, -kEdge).reshape({count, -1});
  };
  const auto log_prior = [&](const Tensor& points) {
    const auto [values, log_det] = bijector.forward_and_log_det(points.reshape(shape));
    const auto by_row = [](const Tensor& terms) { return math::sum_last(terms, terms.dim() - 1); };
    // An infinite density at a rounded bound would hold a particle for ever.
    return (by_row(wide.log_prob(values)) + by_row(log_det)).nan_to_num(-HUGE_VAL, -HUGE_VAL, -HUGE_VAL);
  };
  const auto constrain = [&](const Tensor& points) {
    return Values{{"theta", bijector.forward(points.reshape(shape)).to(prior.options(), false, /*copy=*/true)}};
  };
  const auto simulate = [&](const Values& values, const Generator& generator) {
    return simulator(values["theta"], generator);
  };
  return particles::run_abc({sample_prior, log_prior, constrain, simulate}, observed, options);
}

AbcResult abc_smc(const Joint& prior, const JointSimulator& simulator, const Tensor& observed,
                  const AbcOptions& options) {
  require(simulator != nullptr, "abc_smc: simulator is an empty function");
  const Posterior free = prior.pin({});
  require(free.has_proper_prior(), "abc_smc: a variable of prior is flat; it must have a distribution to draw from");
  const auto log_prior = [&](const Tensor& points) {
    const LogTerms terms = free.log_terms_at(points);
    require(replay::holds((terms.likelihood == 0) | terms.likelihood.isinf()),
            "abc_smc: prior has a factor, which draws from it would ignore; it must only sample its variables");
    return (terms.prior + terms.likelihood).contiguous();
  };
  return particles::run_abc({[&](int64_t count) { return free.sample_prior(count, options.generator()); }, log_prior,
                             [&](const Tensor& points) { return free.constrain(points); }, simulator},
                            observed, options);
}

}  // namespace credence
