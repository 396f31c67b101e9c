#include <credence/distributions/all_discrete.h>

#include "catalogue/families.h"

namespace credence::test {

std::vector<FamilyRow> discrete_families() {
  using namespace dist;
  using P = const std::vector<Tensor>&;
  constexpr unsigned kPoints = FamilyRow::kAtoms | FamilyRow::kMovingSupport;
  return {
      {"Bernoulli", [](P p) -> Distribution { return Bernoulli(p[0]); }},
      {"BetaBinomial", [](P p) -> Distribution { return BetaBinomial(p[0], p[1], p[2]); }, 0, {0}},
      {"Binomial", [](P p) -> Distribution { return Binomial(p[0], p[1]); }, 0, {0}},
      {"Categorical", [](P p) -> Distribution { return Categorical(p[0]); }},
      {"Deterministic", [](P p) -> Distribution { return Deterministic(p[0]); }, kPoints},
      {"DirichletMultinomial", [](P p) -> Distribution { return DirichletMultinomial(p[0], p[1]); }, 0, {0}},
      {"Empirical", [](P p) -> Distribution { return Empirical(p[0]); }, kPoints},
      {"EmpiricalOfVectors", [](P p) -> Distribution { return Empirical(p[0], 1); }, kPoints},
      {"ExpRelaxedOneHotCategorical", [](P p) -> Distribution { return ExpRelaxedOneHotCategorical(p[0], p[1]); }},
      {"FiniteDiscrete", [](P p) -> Distribution { return FiniteDiscrete(p[0], p[1]); }, FamilyRow::kAtoms, {0}},
      {"Geometric", [](P p) -> Distribution { return Geometric(p[0]); }},
      {"Multinomial", [](P p) -> Distribution { return Multinomial(p[0], p[1]); }, 0, {0}},
      {"NegativeBinomial", [](P p) -> Distribution { return NegativeBinomial(p[0], p[1]); }},
      {"OneHotCategorical", [](P p) -> Distribution { return OneHotCategorical(p[0]); }},
      // Its draws' gradient is biased by design. These traits leave that to a test of its own.
      {"OneHotCategoricalStraightThrough", [](P p) -> Distribution { return OneHotCategoricalStraightThrough(p[0]); },
       FamilyRow::kRejection | FamilyRow::kMovingSupport},
      {"Poisson", [](P p) -> Distribution { return Poisson(p[0]); }},
      {"RelaxedBernoulli", [](P p) -> Distribution { return RelaxedBernoulli(p[0], p[1]); }},
      {"RelaxedOneHotCategorical", [](P p) -> Distribution { return RelaxedOneHotCategorical(p[0], p[1]); }},
      {"Zipf", [](P p) -> Distribution { return Zipf(p[0]); }},
  };
}

}  // namespace credence::test
