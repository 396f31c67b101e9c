#include <credence/distributions/all_combinators.h>

#include "catalogue/families.h"

namespace credence::test {

std::vector<FamilyRow> combined_families() {
  using namespace dist;
  using P [[maybe_unused]] = const std::vector<Tensor>&;
  return {

  };
}

}  // namespace credence::test
