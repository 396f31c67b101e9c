#pragma once

#include <algorithm>

#include "replay/graph/graph.h"

namespace credence::replay {

/// Which way a node runs. Either dimension is -1 if there is none.
struct Direction {
  int inner = -1;       // the dimension that it vectorises along
  int contiguous = -1;  // the one along which its result has a stride of 1
};

/// `inner`, then the dimensions that continue it in every input, so that one loop covers them all.
/// continues(view, dim, length) says whether `dim` carries on a run of that length in one input.
template <class Continues>
Dims run_along(const Node& node, int inner, const Continues& continues) {
  Dims run = {inner};
  int64_t length = node.sizes()[inner];
  for (int dim = 0; dim < node.free_rank(); ++dim) {
    if (std::ranges::count(run, dim) > 0 || node.reduces(dim) != node.reduces(inner)) continue;
    if (!std::ranges::all_of(node.inputs(), [&](const View& view) { return continues(view, dim, length); })) continue;
    run.push_back(dim);
    length *= node.sizes()[dim];
    dim = -1;
  }
  return run;
}

/// A direction for each node, such that kernels run well and few operands need transposing. The nodes must be squeezed.
std::vector<Direction> choose_directions(const Graph& graph);

}  // namespace credence::replay
