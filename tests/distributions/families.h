#pragma once

#include <credence/credence.h>

#include "support/gradients.h"

namespace credence::test {

/// A row of the table that every distribution test runs over. reference.json has the values under the same name.
struct FamilyRow {
  std::string name;
  Distribution (*make)(const Tensors& parameters);
  enum Kind : uint8_t { kContinuous, kDiscrete, kPoint } kind = kContinuous;
};

inline void PrintTo(const FamilyRow& row, std::ostream* stream) { *stream << row.name; }

inline std::vector<FamilyRow> family_table() {
  using namespace dist;
  using P = const Tensors&;
  return {
      {"Normal", [](P p) -> Distribution { return Normal(p[0], p[1]); }},
      {"Bernoulli", [](P p) -> Distribution { return Bernoulli(p[0]); }, FamilyRow::kDiscrete},
      {"Categorical", [](P p) -> Distribution { return Categorical(p[0]); }, FamilyRow::kDiscrete},
      {"Deterministic", [](P p) -> Distribution { return Deterministic(p[0]); }, FamilyRow::kPoint},
      {"Independent", [](P p) -> Distribution { return Independent(Normal(p[0], p[1]), 1); }},
      {"MultivariateNormalTriL", [](P p) -> Distribution { return MultivariateNormalTriL(p[0], p[1]); }},
      {"MixtureSameFamily",
       [](P p) -> Distribution { return MixtureSameFamily(Categorical(p[0]), Normal(p[1], p[2])); }},
      {"Transformed", [](P p) -> Distribution { return Transformed(Normal(p[0], p[1]), bijectors::Exp()); }},
  };
}

}  // namespace credence::test
