#pragma once

#include "replay/execute/schedule.h"

// What tiles and threads cost, and when they pay.
namespace credence::replay {

bool can_tile(const Node& node);
/// Whether the node is large enough to start a stage.
bool is_worth_tiling(const Graph& graph, const Node& node);
bool tiles_well(const Graph& graph, const Node& node, int dim);

/// In cycles, roughly.
int64_t work_in(const Graph& graph, const Stage& stage);

/// Sets the stage's tile, and how many of the threads share it.
void choose_tile(const Graph& graph, Stage& stage, int64_t threads);

}  // namespace credence::replay
