#pragma once

#include <string>

#include "replay/execute/schedule.h"

namespace credence::replay {

/// The stages as text, a line for each node.
std::string listing(const Graph& graph, const std::vector<Stage>& stages);

}  // namespace credence::replay
