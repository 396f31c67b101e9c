#pragma once

#include "state_space/scan/start.h"

namespace credence::state_space::scan {

/// The combinations of the diffuse directions' coefficients that the whole series determines.
struct Reach {
  int64_t rank = 0;
  Matrix span;  ///< [rank, diffuse directions]
};

/// Found from the loadings of all observations at once, so it depends neither on the noises nor on how well the first
/// steps tell the directions apart.
Reach reach_of(const Task& task, const Start& start);

}  // namespace credence::state_space::scan
