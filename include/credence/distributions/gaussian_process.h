#pragma once

#include <credence/distributions/multivariate_normal_tril.h>

namespace credence::dist {

/// From points [..., n, f] and [..., m, f] to their covariances [..., n, m].
class CovarianceFunction {
 public:
  /// From a kernel's holder, such as kernels::Matern32(), whose parameters it shares.
  template <class Holder>
    requires requires(Holder holder, const Tensor& x) { holder->matrix(x, x); }
  CovarianceFunction(Holder kernel)
      : function_(
            [kernel = std::move(kernel)](const Tensor& a, const Tensor& b) mutable { return kernel->matrix(a, b); }) {}
  template <class Function>
    requires std::is_invocable_r_v<Tensor, Function&, const Tensor&, const Tensor&>
  CovarianceFunction(Function function) : function_(std::move(function)) {}

  [[nodiscard]] Tensor matrix(const Tensor& a, const Tensor& b) const { return function_(a, b); }

 private:
  std::function<Tensor(const Tensor&, const Tensor&)> function_;
};

/// From points [..., n, f] to their means [..., n], or to a single number. An empty one gives zero.
using MeanFunction = std::function<Tensor(const Tensor&)>;

/// The values [n] of a Gaussian process at `index_points` [..., n, f], with independent noise added. The constructor
/// calls the functions, so later changes to their parameters need a new distribution.
class GaussianProcess final : public Parametric<GaussianProcess, MultivariateNormalTriL> {
 public:
  GaussianProcess(const CovarianceFunction& kernel, const Tensor& index_points, const MeanFunction& mean_fn = {},
                  const Operand& observation_noise_variance = 0, Validate validate = Validate::kYes);
};

}  // namespace credence::dist
