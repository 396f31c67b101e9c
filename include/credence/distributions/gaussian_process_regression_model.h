#pragma once

#include <credence/distributions/gaussian_process.h>

namespace credence::dist {

/// The exact posterior of a Gaussian process at `index_points` [..., n, f], given noisy `observations` [..., m] at
/// `observation_index_points` [..., m, f]. It includes noise of `predictive_noise_variance`, which by default is that
/// of the observations; with zero it describes the function itself.
class GaussianProcessRegressionModel final : public Parametric<GaussianProcessRegressionModel, MultivariateNormalTriL> {
 public:
  GaussianProcessRegressionModel(const CovarianceFunction& kernel, const Tensor& index_points,
                                 const Tensor& observation_index_points, const Tensor& observations,
                                 const Operand& observation_noise_variance = 0,
                                 const std::optional<Operand>& predictive_noise_variance = {},
                                 const MeanFunction& mean_fn = {}, Validate validate = Validate::kYes);
};

}  // namespace credence::dist
