#include "support/models.h"

namespace credence::test {

std::vector<ModelRow> gp_models() { return {}; }

}  // namespace credence::test
