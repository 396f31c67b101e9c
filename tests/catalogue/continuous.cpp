#include <credence/distributions/all_continuous.h>

#include "catalogue/families.h"

namespace credence::test {

std::vector<FamilyRow> continuous_families() {
  using namespace dist;
  using P [[maybe_unused]] = const std::vector<Tensor>&;
  return {
      {"Normal", [](P p) -> Distribution { return Normal(p[0], p[1]); }},
  };
}

}  // namespace credence::test
