#pragma once

#include <credence/replay/step.h>

#include "replay/device/device_program.h"
#include "replay/execute/program.h"
#include "replay/record/recorder.h"

namespace credence::replay {

/// One recording of a step, ready to replay. Step decides when to make one, and when to check it.
class CompiledStep {
 public:
  /// If `varying` is given, the caller's other tensors are constants.
  CompiledStep(Recording recording, const std::optional<std::vector<Tensor>>& varying);
  explicit CompiledStep(std::unique_ptr<DeviceProgram> program);

  /// The same program with the varying tensors `to` in place of `from`, and results of its own. Null if it has no
  /// constants to share, or draws or writes.
  [[nodiscard]] std::unique_ptr<CompiledStep> copy(std::span<const Tensor> from, std::span<const Tensor> to) const;

  /// False if a guard tripped.
  bool run() { return program_ ? program_->run() : (digest_ = device_program_->run()).has_value(); }
  /// Whether run_in_place() would save a copy of anything large.
  [[nodiscard]] bool gains_in_place(std::span<const Tensor> inputs) const;
  /// Reads `values` in place of `inputs`, and gives results to keep. If a guard trips, it undoes the run.
  std::optional<std::vector<Tensor>> run_in_place(std::span<const Tensor> inputs, std::span<const Tensor> values);

  /// Whether the run just made from start() agrees with these eager results.
  [[nodiscard]] bool gave(const std::vector<Tensor>& eager) const;
  /// Whether the grad mode and the caller's tensors are as they were recorded.
  [[nodiscard]] bool is_current() const;

  [[nodiscard]] const std::vector<Tensor>& results() const { return results_; }
  /// What a run changes.
  [[nodiscard]] Checkpoint& start() { return start_; }
  /// Of the last run, on a device.
  [[nodiscard]] const Digest* digest() const { return digest_ ? &*digest_ : nullptr; }
  [[nodiscard]] int64_t bytes() const { return program_ ? program_->bytes() : device_program_->bytes; }
  [[nodiscard]] const std::vector<std::string>& library_calls() const { return library_calls_; }
  [[nodiscard]] const std::string& listing() const { return listing_; }

 private:
  CompiledStep() = default;

  [[nodiscard]] bool is_movable(const Tensor& own) const;

  std::optional<Program> program_;  // on the CPU
  std::unique_ptr<DeviceProgram> device_program_;
  std::vector<Tensor> results_;
  std::vector<Watch> watches_;
  Checkpoint start_;
  bool grad_mode_ = at::GradMode::is_enabled();
  bool is_single_ = false;  // whether float64 results may have come through float32
  std::optional<Digest> digest_;
  std::optional<Graph> graph_;  // if it can be copied
  std::vector<std::string> library_calls_;
  std::string listing_;
};

}  // namespace credence::replay
