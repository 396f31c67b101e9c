#include "support/models.h"

namespace credence::test {

std::vector<ModelRow> variational_models() { return {}; }

}  // namespace credence::test
