#pragma once

#include <credence/training/fit.h>

#include "training/team.h"

namespace credence {

/// Turns each rank's loss terms and gradients into those of the whole batch, in one message.
class TeamStep {
 public:
  /// `generator` is the same on every rank, and gives all normal and uniform noise of our layers.
  TeamStep(Team& team, const FitState& state, const FitOptions& options, at::Generator generator);

  [[nodiscard]] const Team& team() const { return team_; }
  [[nodiscard]] const at::Generator& generator() const { return generator_; }

  /// After the model or the trainable parameters may have changed on any rank.
  void restart() { message_.reset(); }
  /// For data that were not compared before training: the next message shows whether all ranks have this batch.
  void note_batch(const Batch& batch);
  /// `evaluate` gives this rank's terms, and then the gradients of `trainable`. This gives their means over the ranks,
  /// clipped. If it throws NumericalError on one rank, this does on all.
  std::span<const Tensor> combine(const std::vector<Tensor>& trainable,
                                  c10::function_ref<std::span<const Tensor>()> evaluate);
  /// Whether any rank had asked for that by the last message.
  [[nodiscard]] bool is_interrupted() const { return is_interrupted_; }

 private:
  /// What each rank tells all others with every message.
  enum Report : uint8_t { kFailed, kInterrupt, kKlWeight, kRates, kDigest, kTerms, kElements, kReportSize };

  std::span<const Tensor> with_own_draws(c10::function_ref<std::span<const Tensor>()> evaluate) const;
  /// Sums `message`, whose start has room for the reports, and throws if those call for it.
  void exchange(const Tensor& message, const std::optional<std::string>& failure);
  void lay_out(const std::vector<Tensor>& trainable);

  Team& team_;
  const FitState& state_;
  const FitOptions& options_;
  at::Generator generator_;
  double digest_ = 0;
  bool is_interrupted_ = false;

  int64_t term_count_ = 0;
  int64_t element_count_ = 0;
  std::vector<Tensor> statistics_;  // of batch normalisation
  Tensor message_;                  // the reports, a flag for each gradient that is defined, and then the slots
  std::vector<Tensor> slots_;       // the terms, the gradients and the statistics
  std::vector<Tensor> results_;
};

}  // namespace credence
