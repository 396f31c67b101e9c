#include <credence/bijectors/chain.h>
#include <credence/bijectors/elementwise.h>
#include <credence/distributions/all_combinators.h>
#include <credence/distributions/negative_binomial.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/poisson.h>
#include <credence/mixtures/dynamic_mixture.h>

#include "catalogue/families.h"

namespace credence::test {

std::vector<FamilyRow> combined_families() {
  using namespace dist;
  using P = const std::vector<Tensor>&;
  return {
      {"Censored",
       [](P p) -> Distribution { return Censored(Normal(p[0], p[1]), p[2], p[3]); },
       FamilyRow::kAtoms,
       {2, 3}},
      {"CensoredPoisson", [](P p) -> Distribution { return Censored(Poisson(p[0]), 1, 6); }},
      // One case has a normaliser of 2e-6, which magnifies rounding. tests/dynamic_mixture holds each case to its own
      // tolerance.
      {"DynamicMixture",
       [](P p) -> Distribution { return DynamicMixture(p[0], p[1], p[2], p[3], p[4], p[5]); },
       FamilyRow::kRejection | FamilyRow::kHeavyTails | FamilyRow::kQuadrature,
       {},
       5e-9},
      {"HiddenMarkovModel",
       [](P p) -> Distribution {
         return HiddenMarkovModel(Categorical(p[0]), Categorical(p[1]), Normal(p[2], p[3]), 3);
       }},
      {"Independent", [](P p) -> Distribution { return Independent(Normal(p[0], p[1]), 1); }},
      {"Mixture",
       [](P p) -> Distribution { return Mixture(Categorical(p[0]), {Poisson(p[1]), NegativeBinomial(p[2], p[3])}); }},
      {"MixtureOfDensities",
       [](P p) -> Distribution {
         return Mixture(Categorical(p[0]), {Normal(p[1], p[2]), Transformed(Normal(p[3], 0.5), bijectors::Exp())});
       }},
      {"MixtureSameFamily",
       [](P p) -> Distribution { return MixtureSameFamily(Categorical(p[0]), Normal(p[1], p[2])); }},
      {"Sample", [](P p) -> Distribution { return Sample(Normal(p[0], p[1]), {3}); }},
      {"Transformed", [](P p) -> Distribution { return Transformed(Normal(p[0], p[1]), bijectors::Exp()); }},
      {"TransformedDecreasing",
       [](P p) -> Distribution {
         return Transformed(Normal(p[0], p[1]), bijectors::Chain({bijectors::Scale(-1), bijectors::Exp()}));
       }},
      {"Truncated", [](P p) -> Distribution { return Truncated(Normal(p[0], p[1]), p[2], p[3]); },
       FamilyRow::kMovingSupport},
      {"TruncatedPoisson", [](P p) -> Distribution { return Truncated(Poisson(p[0]), 1, kInfinity); }},
      {"ZeroInflated", [](P p) -> Distribution { return ZeroInflated(Poisson(p[0]), p[1]); }},
      {"ZeroInflatedNormal", [](P p) -> Distribution { return ZeroInflated(Normal(p[0], p[1]), p[2]); },
       FamilyRow::kAtoms},
  };
}

}  // namespace credence::test
