#include "support/models.h"

namespace credence::test {

std::vector<ModelRow> likelihood_models() { return {}; }

}  // namespace credence::test
