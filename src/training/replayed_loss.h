#pragma once

#include <credence/replay/step.h>

#include "model/purity.h"
#include "replay/checkpoint.h"
#include "replay/record/tensor_map.h"
#include "training/loss_nodes.h"

namespace credence {

/// A loss and its total's gradient in one replay, for one model as it is now, and batches of one shape. It does not
/// own the model's root, which can own it.
class ReplayedLoss {
 public:
  /// Any change to the model must show in `purity`.
  ReplayedLoss(const Model& model, Purity purity, const Batch& batch, const LossOptions& options);
  ReplayedLoss(const ReplayedLoss&) = delete;
  ReplayedLoss& operator=(const ReplayedLoss&) = delete;

  /// It stays eager until a backward pass has shown that the loop wants the total's gradient.
  Loss operator()(const Model& model, const Batch& batch, const LossOptions& options);

  /// Whether the model has changed in more than the values in its tensors, or replaying it does not pay.
  [[nodiscard]] bool is_finished() const;
  [[nodiscard]] const replay::Report& report() const { return step_.report(); }

 private:
  /// The model as it was recorded.
  struct Subject {
    Purity purity;
    std::vector<replay::Watch> weights{};  // the parameters, and then the buffers
    size_t parameter_count = 0;
    std::vector<Tensor> trainable{};

    [[nodiscard]] bool has_changed() const;
    [[nodiscard]] std::vector<int64_t> versions() const;
  };
  struct Recomputation;

  std::vector<Tensor> compute();
  /// Nothing if the eager loss must have the last word.
  std::optional<std::vector<Tensor>> run(const std::vector<Tensor>& inputs);

  Model model_;
  std::shared_ptr<const Subject> subject_;
  replay::Checkpoint changed_by_loss_;  // generators and running statistics
  Batch batch_;                         // what the step reads
  LossOptions options_;
  Loss pattern_;  // the terms' names, and which of them have a history
  replay::Step step_;
  std::shared_ptr<Credit> credit_ = std::make_shared<Credit>();
  bool has_begun_ = false;
};

}  // namespace credence
