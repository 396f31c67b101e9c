#include "support/models.h"

namespace credence::test {

std::vector<ModelRow> head_models() { return {}; }

}  // namespace credence::test
