#include "support/models.h"

namespace credence::test {

std::vector<ModelRow> kernel_models() { return {}; }

}  // namespace credence::test
