#include <credence/distributions/all_multivariate.h>

#include "catalogue/families.h"

namespace credence::test {

std::vector<FamilyRow> multivariate_families() {
  using namespace dist;
  using P [[maybe_unused]] = const std::vector<Tensor>&;
  return {

  };
}

}  // namespace credence::test
