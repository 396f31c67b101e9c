#include <credence/distributions/all_multivariate.h>

#include "catalogue/families.h"

namespace credence::test {
namespace {

// The tests move parameters freely, so constrained arguments are made from free ones.
Tensor symmetrised(const Tensor& matrix) { return 0.5 * (matrix + matrix.mT()); }
Tensor normalised(const Tensor& vector) { return vector / vector.square().sum(-1, true).sqrt(); }

/// The squared exponential, for a batch of lengthscales.
dist::CovarianceFunction smooth_kernel(const Tensor& lengthscale) {
  return [lengthscale](const Tensor& a, const Tensor& b) {
    const Tensor squared = (a.unsqueeze(-2) - b.unsqueeze(-3)).square().sum(-1);
    return (-0.5 * squared / math::unsqueeze_back(lengthscale, 2).square()).exp();
  };
}

Tensor first_feature(const Tensor& points) { return points.select(-1, 0); }

/// A size that a case gives as a parameter, or zero for NaN. item() would stop a recording.
int64_t size_in(const Tensor& parameter) {
  const double size =
      parameter.scalar_type() == at::kDouble ? *parameter.const_data_ptr<double>() : *parameter.const_data_ptr<float>();
  return std::isnan(size) ? 0 : static_cast<int64_t>(size);
}

}  // namespace

std::vector<FamilyRow> multivariate_families() {
  using namespace dist;
  using P = const std::vector<Tensor>&;
  constexpr unsigned kRejection = FamilyRow::kRejection;
  return {
      {"MultivariateNormalTriL", [](P p) -> Distribution { return MultivariateNormalTriL(p[0], p[1]); }},
      {"MultivariateNormalDiag", [](P p) -> Distribution { return MultivariateNormalDiag(p[0], p[1]); }},
      {"MultivariateNormalFullCovariance",
       [](P p) -> Distribution { return MultivariateNormalFullCovariance(p[0], symmetrised(p[1])); }},
      {"MultivariateNormalFromPrecision",
       [](P p) -> Distribution { return MultivariateNormalFullCovariance::from_precision(p[0], symmetrised(p[1])); }},
      {"MultivariateNormalDiagPlusLowRankCovariance",
       [](P p) -> Distribution { return MultivariateNormalDiagPlusLowRankCovariance(p[0], p[1], p[2]); }},
      {"MatrixNormal", [](P p) -> Distribution { return MatrixNormal(p[0], p[1], p[2]); }},
      {"MultivariateStudentT", [](P p) -> Distribution { return MultivariateStudentT(p[0], p[1], p[2]); }, kRejection},
      {"Dirichlet", [](P p) -> Distribution { return Dirichlet(p[0]); }, kRejection},
      {"WishartTriL", [](P p) -> Distribution { return WishartTriL(p[0], p[1]); }, kRejection},
      {"InverseWishartTriL", [](P p) -> Distribution { return InverseWishartTriL(p[0], p[1]); }, kRejection},
      {"LKJ", [](P p) -> Distribution { return LKJ(4, p[0]); }, kRejection},
      {"CholeskyLKJ", [](P p) -> Distribution { return CholeskyLKJ(4, p[0]); }, kRejection},
      {"VonMisesFisher", [](P p) -> Distribution { return VonMisesFisher(normalised(p[0]), p[1]); }, kRejection},
      {"PowerSpherical", [](P p) -> Distribution { return PowerSpherical(normalised(p[0]), p[1]); }, kRejection},
      {"SphericalUniform",
       [](P p) -> Distribution { return SphericalUniform(size_in(p[0]), p[0].sizes().vec(), p[0].options()); },
       0,
       {0}},
      {"GaussianProcess",
       [](P p) -> Distribution { return GaussianProcess(smooth_kernel(p[0]), p[1], first_feature, p[2]); }},
      {"GaussianProcessRegressionModel",
       [](P p) -> Distribution {
         return GaussianProcessRegressionModel(smooth_kernel(p[0]), p[1], p[2], p[3], p[4], {}, first_feature);
       }},
  };
}

}  // namespace credence::test
