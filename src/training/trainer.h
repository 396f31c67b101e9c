#pragma once

#include "training/feed.h"
#include "training/team.h"

namespace credence {

/// What a fit settles before it splits its data or builds its model.
struct FitStart {
  Team* team = nullptr;
  SnapshotStore* store = nullptr;  // null on all ranks but the first
  Snapshot resumed{};              // empty for a fresh start
  std::optional<uint64_t> seed{};  // drawn when it is first needed, unless a snapshot or rank 0 has it
};

/// The epochs of `fit`, on a model that the feed has built. `shuffler` also seeds the layers' draws.
History train(const Model& model, torch::optim::Optimizer& optimizer, Feed& feed, const FitOptions& options,
              const at::Generator& shuffler, FitStart start);

/// Runs `read`, which restores from the store's snapshot, and says where that came from if it is refused.
void from_checkpoint(const FitStart& start, c10::function_ref<void()> read);

void check_kl_weight(double weight);

}  // namespace credence
