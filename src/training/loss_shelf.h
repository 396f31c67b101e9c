#pragma once

#include <credence/training/loss.h>

// Decides which calls of loss() are replayed, and keeps their recordings with the model.
namespace credence {

/// Whether nothing in the arguments or in this thread's modes rules out a replay.
bool may_replay_loss(const Model& model, const Batch& batch, const LossOptions& options);

/// For such a call: the loss, replayed if calls like it have been frequent enough.
Loss shelved_loss(const Model& model, const Batch& batch, const LossOptions& options);

/// While one lives, this thread's losses are eager, as they must be where a replay is checked against them.
class EagerLosses {
 public:
  EagerLosses();
  EagerLosses(const EagerLosses&) = delete;
  EagerLosses& operator=(const EagerLosses&) = delete;
  ~EagerLosses();

 private:
  bool previous_;
};

}  // namespace credence
