#include <credence/distributions/all_continuous.h>

#include "catalogue/families.h"

namespace credence::test {

std::vector<FamilyRow> continuous_families() {
  using namespace dist;
  using enum FamilyRow::Trait;
  using P = const std::vector<Tensor>&;
  return {
      {"Normal", [](P p) -> Distribution { return Normal(p[0], p[1]); }},
      {"Uniform", [](P p) -> Distribution { return Uniform(p[0], p[1]); }, kMovingSupport},
      {"Triangular", [](P p) -> Distribution { return Triangular(p[0], p[1], p[2]); }, kMovingSupport},
      {"Exponential", [](P p) -> Distribution { return Exponential(p[0]); }},
      {"Gamma", [](P p) -> Distribution { return Gamma(p[0], p[1]); }, kRejection},
      {"InverseGamma", [](P p) -> Distribution { return InverseGamma(p[0], p[1]); }, kRejection | kHeavyTails},
      {"ExpGamma", [](P p) -> Distribution { return ExpGamma(p[0], p[1]); }, kRejection},
      {"ExpInverseGamma", [](P p) -> Distribution { return ExpInverseGamma(p[0], p[1]); }, kRejection},
      {"Chi", [](P p) -> Distribution { return Chi(p[0]); }, kRejection},
      {"Chi2", [](P p) -> Distribution { return Chi2(p[0]); }, kRejection},
      {"Beta", [](P p) -> Distribution { return Beta(p[0], p[1]); }, kRejection},
      {"Kumaraswamy", [](P p) -> Distribution { return Kumaraswamy(p[0], p[1]); }},
      {"PERT", [](P p) -> Distribution { return PERT(p[0], p[1], p[2], p[3]); }, kMovingSupport | kRejection},
      {"SigmoidBeta", [](P p) -> Distribution { return SigmoidBeta(p[0], p[1]); }, kRejection},
      {"ContinuousBernoulli", [](P p) -> Distribution { return ContinuousBernoulli(p[0]); }},
      {"Laplace", [](P p) -> Distribution { return Laplace(p[0], p[1]); }},
      {"Logistic", [](P p) -> Distribution { return Logistic(p[0], p[1]); }},
      {"Cauchy", [](P p) -> Distribution { return Cauchy(p[0], p[1]); }, kHeavyTails},
      {"StudentT", [](P p) -> Distribution { return StudentT(p[0], p[1], p[2]); }, kRejection | kHeavyTails},
      {"GeneralizedNormal", [](P p) -> Distribution { return GeneralizedNormal(p[0], p[1], p[2]); }, kRejection},
      {"HalfNormal", [](P p) -> Distribution { return HalfNormal(p[0]); }},
      {"HalfCauchy", [](P p) -> Distribution { return HalfCauchy(p[0], p[1]); }, kMovingSupport | kHeavyTails},
      {"HalfStudentT", [](P p) -> Distribution { return HalfStudentT(p[0], p[1], p[2]); },
       kMovingSupport | kRejection | kHeavyTails},
      {"LogNormal", [](P p) -> Distribution { return LogNormal(p[0], p[1]); }},
      {"LogitNormal", [](P p) -> Distribution { return LogitNormal(p[0], p[1]); }},
      {"LogLogistic", [](P p) -> Distribution { return LogLogistic(p[0], p[1]); }, kHeavyTails},
      {"Weibull", [](P p) -> Distribution { return Weibull(p[0], p[1]); }},
      {"Gumbel", [](P p) -> Distribution { return Gumbel(p[0], p[1]); }},
      {"GeneralizedExtremeValue", [](P p) -> Distribution { return GeneralizedExtremeValue(p[0], p[1], p[2]); },
       kHeavyTails},
      {"Moyal", [](P p) -> Distribution { return Moyal(p[0], p[1]); }},
      {"Pareto", [](P p) -> Distribution { return Pareto(p[0], p[1]); }, kMovingSupport | kHeavyTails},
      {"GeneralizedPareto", [](P p) -> Distribution { return GeneralizedPareto(p[0], p[1], p[2]); },
       kMovingSupport | kHeavyTails},
      {"InverseGaussian", [](P p) -> Distribution { return InverseGaussian(p[0], p[1]); }, kRejection},
      {"FisherSnedecor", [](P p) -> Distribution { return FisherSnedecor(p[0], p[1]); }, kRejection | kHeavyTails},
      {"TruncatedNormal", [](P p) -> Distribution { return TruncatedNormal(p[0], p[1], p[2], p[3]); }, kMovingSupport},
      {"ExponentiallyModifiedGaussian",
       [](P p) -> Distribution { return ExponentiallyModifiedGaussian(p[0], p[1], p[2]); }},
      {"JohnsonSU", [](P p) -> Distribution { return JohnsonSU(p[0], p[1], p[2], p[3]); }},
      {"SinhArcsinh", [](P p) -> Distribution { return SinhArcsinh(p[0], p[1], p[2], p[3]); }},
      {"VonMises", [](P p) -> Distribution { return VonMises(p[0], p[1]); }, kRejection},
  };
}

}  // namespace credence::test
