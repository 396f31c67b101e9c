#include <credence/distributions/all_discrete.h>

#include "catalogue/families.h"

namespace credence::test {

std::vector<FamilyRow> discrete_families() {
  using namespace dist;
  using P [[maybe_unused]] = const std::vector<Tensor>&;
  return {

  };
}

}  // namespace credence::test
