#pragma once

#include <credence/ep/result.h>
#include <torch/arg.h>

namespace credence {

/// How a target y depends on f = x' w.
class EpLikelihood {
 public:
  enum class Kind : uint8_t { kProbit, kLogistic, kGaussian };

  /// y is 1 with probability Phi(f), and otherwise 0.
  static EpLikelihood probit() { return {Kind::kProbit, {}}; }
  /// The same with sigmoid(f).
  static EpLikelihood logistic() { return {Kind::kLogistic, {}}; }
  /// y ~ Normal(f, scale), with one scale or one for each row. The result is then exact.
  static EpLikelihood gaussian(const Operand& scale);

  [[nodiscard]] Kind kind() const { return kind_; }
  /// Undefined unless it is Gaussian.
  [[nodiscard]] const Tensor& scale() const { return scale_; }

 private:
  EpLikelihood(Kind kind, Tensor scale) : kind_(kind), scale_(std::move(scale)) {}

  Kind kind_;
  Tensor scale_;
};

struct EpOptions {
  /// The share of a site's old value that an update keeps, in [0, 1). It is raised if the sweeps oscillate.
  TORCH_ARG(double, damping) = 0;
  TORCH_ARG(int64_t, max_sweeps) = 100;
  /// For EpResult::change.
  TORCH_ARG(double, tolerance) = 1e-6;
};

struct EpRegression : EpResult {
  EpRegression(Distribution normal, EpLikelihood given) : EpResult(std::move(normal)), likelihood(std::move(given)) {}

  EpLikelihood likelihood;
  /// [N]: the log predictive density of each row given all the others, from its cavity.
  Tensor loo_log_density;

  /// The Normal of f for each row of x [..., D].
  [[nodiscard]] Distribution latent(const Tensor& x) const;
  /// The Bernoulli or Normal of y, with w integrated out.
  [[nodiscard]] Distribution predict(const Tensor& x) const;
};

/// Expectation propagation for the weights w [D] of a regression of y [N] on x [N, D]. `prior` is a normal distribution
/// of w, or one Normal for every weight. For an intercept, give x a column of ones.
EpRegression ep(const Distribution& prior, const Tensor& x, const Tensor& y, const EpLikelihood& likelihood,
                const EpOptions& options = {});

}  // namespace credence
