#include <credence/distributions/gaussian_process_regression_model.h>
#include <credence/math/linear_algebra.h>
#include <credence/replay/primitives.h>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

/// A kernel and a mean function, whose arguments and results are checked in the name of their owner.
struct ProcessPrior {
  const char* owner;
  const CovarianceFunction& kernel;
  const MeanFunction& mean_fn;
  Validate validate;

  void check_points(std::string_view name, const Tensor& points) const {
    require(points.dim() >= 2 && points.sizes()[points.dim() - 2] > 0,
            "{}: {} has shape {}; it must be [..., points, features], with at least one point", owner, name,
            points.sizes());
    if (validate == Validate::kYes) require_finite(owner, name, points);
  }

  [[nodiscard]] Tensor mean(const Tensor& points) const {
    const Tensor given = (mean_fn ? Operand(mean_fn(points)) : Operand(0)).to(points.options());
    if (validate == Validate::kYes) require_finite(owner, "the result of mean_fn", given);
    return multivariate::with_event(owner, "the result of mean_fn", given, {points.sizes()[points.dim() - 2]},
                                    "its points", points);
  }

  [[nodiscard]] Tensor covariance(const Tensor& a, const Tensor& b) const {
    const Tensor matrix = Operand(kernel.matrix(a, b)).to(a.options());
    const Shape wanted = {a.sizes()[a.dim() - 2], b.sizes()[b.dim() - 2]};
    require(matrix.dim() >= 2 && matrix.sizes().slice(matrix.dim() - 2) == at::IntArrayRef(wanted),
            "{}: the kernel gave shape {} for points {} and {}; it must end in {}", owner, matrix.sizes(), a.sizes(),
            b.sizes(), wanted);
    if (validate == Validate::kYes) require_finite(owner, "the kernel's result", matrix);
    return matrix;
  }

  [[nodiscard]] Tensor noisy_covariance(const Tensor& points, std::string_view name, const Tensor& noise) const {
    if (validate == Validate::kYes) multivariate::require_not_negative(owner, name, noise);
    const Tensor matrix = covariance(points, points);
    return matrix + math::unsqueeze_back(noise, 2) * math::identity_like(matrix);
  }

  /// Exact where rounding allows. Otherwise it adds jitter on the scale of `prior`, which is that of the rounding.
  [[nodiscard]] Tensor cholesky(const Tensor& matrix, const Tensor& prior) const {
    const auto [factor, error] = at::linalg_cholesky_ex(matrix);
    if (replay::holds(error == 0)) return factor;
    const double share = matrix.scalar_type() == at::kDouble ? 1e-10 : 1e-6;
    try {
      return math::jittered_cholesky(matrix, share * multivariate::diagonal(prior.detach()).mean().clamp_min(1e-20));
    } catch (const NumericalError& failure) {
      throw NumericalError(fmt::format("{}: {}", owner, failure.what()));
    }
  }
};

std::vector<Tensor> process_marginal(const ProcessPrior& prior, const Tensor& index_points, const Operand& noise) {
  const std::vector<Tensor> given = unify(prior.owner, {index_points, noise});
  prior.check_points("index_points", given[0]);
  const Tensor covariance = prior.noisy_covariance(given[0], "observation_noise_variance", given[1]);
  return {prior.mean(given[0]), prior.cholesky(covariance, covariance)};
}

std::vector<Tensor> process_posterior(const ProcessPrior& prior, const Tensor& index_points,
                                      const Tensor& observed_points, const Tensor& observations,
                                      const Operand& observed_noise, const Operand& predictive_noise) {
  const std::vector<Tensor> given =
      unify(prior.owner, {index_points, observed_points, observations, observed_noise, predictive_noise});
  const Tensor& x = given[0];
  const Tensor& seen = given[1];
  prior.check_points("index_points", x);
  prior.check_points("observation_index_points", seen);
  require(x.sizes().back() == seen.sizes().back(),
          "{}: index_points has shape {} and observation_index_points {}; their last sizes must match", prior.owner,
          x.sizes(), seen.sizes());
  const Tensor y = multivariate::with_event(prior.owner, "observations", given[2], {seen.sizes()[seen.dim() - 2]},
                                            "observation_index_points", seen);
  if (prior.validate == Validate::kYes) require_finite(prior.owner, "observations", y);

  // The observed points go first, since a kernel takes its initial values from the first points that it sees.
  const Tensor of_seen = prior.noisy_covariance(seen, "observation_noise_variance", given[3]);
  const Tensor lower = prior.cholesky(of_seen, of_seen);
  const Tensor whitened =
      at::linalg_solve_triangular(lower, prior.covariance(seen, x), /*upper=*/false).mT();  // [..., n, m]
  const Tensor of_new = prior.noisy_covariance(x, "predictive_noise_variance", given[4]);
  return {prior.mean(x) + math::matvec(whitened, math::solve_lower(lower, y - prior.mean(seen))),
          prior.cholesky(of_new - multivariate::gram(whitened), of_new)};
}

constexpr const char* kProcessName = "GaussianProcess";
constexpr const char* kRegressionName = "GaussianProcessRegressionModel";

}  // namespace

GaussianProcess::GaussianProcess(const CovarianceFunction& kernel, const Tensor& index_points,
                                 const MeanFunction& mean_fn, const Operand& observation_noise_variance,
                                 Validate validate)
    : Parametric(kProcessName, process_marginal({kProcessName, kernel, mean_fn, validate}, index_points,
                                                observation_noise_variance)) {}

GaussianProcessRegressionModel::GaussianProcessRegressionModel(
    const CovarianceFunction& kernel, const Tensor& index_points, const Tensor& observation_index_points,
    const Tensor& observations, const Operand& observation_noise_variance,
    const std::optional<Operand>& predictive_noise_variance, const MeanFunction& mean_fn, Validate validate)
    : Parametric(kRegressionName, process_posterior({kRegressionName, kernel, mean_fn, validate}, index_points,
                                                    observation_index_points, observations, observation_noise_variance,
                                                    predictive_noise_variance.value_or(observation_noise_variance))) {}

}  // namespace credence::dist
