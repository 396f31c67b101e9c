#pragma once

#include <c10/util/FunctionRef.h>
#include <credence/training/fit.h>

#include "training/team.h"

namespace credence {

/// What a fit settles before it splits its data or builds its model.
struct FitStart {
  Team* team = nullptr;
  SnapshotStore* store = nullptr;  // null on all ranks but the first
  Snapshot resumed{};              // empty for a fresh start
  std::optional<uint64_t> seed{};  // drawn when it is first needed, unless a snapshot or rank 0 has it
};

/// Runs `read`, which restores from the store's snapshot, and says where that came from if it is refused.
void from_checkpoint(const FitStart& start, c10::function_ref<void()> read);

}  // namespace credence
