#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>
#include <string>

#include "replay/record/tensor_map.h"

namespace credence::replay {

/// What one run of a step did.
struct Recording {
  Graph graph;
  std::vector<Tensor> results;  // a replay writes the step's results here
  std::vector<Watch> watches;
  Checkpoint start;  // what the step changed, as it was before
  bool computes_in_single = false;
};

/// Turns the operations that an Interception shows it into a graph.
class Recorder {
 public:
  using Values = std::span<const c10::IValue>;

  /// It gives up on a tensor that lies neither on the CPU nor on `home`.
  explicit Recorder(at::Device home = at::kCPU) : home_(home) {}

  void before(const c10::OperatorHandle& op, Values arguments);
  void after(const c10::OperatorHandle& op, Values arguments, Values returned);

  /// Called before `generator` is used to fill the fresh tensor `noise`.
  void noise(const Tensor& noise, const at::Generator& generator, bool uniform);
  /// The step branched on whether all of `condition` is true.
  void branch(const Tensor& condition, bool answer);
  /// The step relies on low < x < high.
  void assume_between(const Tensor& x, double low, double high);

  /// The step cannot be replayed. It goes on running, unrecorded. The first reason is kept.
  void give_up(std::string reason);
  [[nodiscard]] bool has_given_up() const { return !reason_.empty(); }
  [[nodiscard]] const std::string& reason() const { return reason_; }
  [[nodiscard]] at::Device home() const { return home_; }
  /// The device that made it give up, if one did.
  [[nodiscard]] std::optional<at::Device> device() const { return device_; }

  /// Called for every operation, even after the recorder has given up.
  void note_autograd_node();
  /// Whether a backward pass has run that frees its graph.
  [[nodiscard]] bool has_spent_history() const { return has_spent_history_; }

  /// Empty if the recorder has given up.
  std::optional<Recording> finish(const std::vector<Tensor>& results);

 private:
  /// Notes a tensor that is about to be read; gives up if it cannot be.
  void prepare_to_read(const Tensor& tensor);
  void note_device(at::Device device);
  void meet(const Tensor& tensor);
  void refuse_overlapping_writes();
  void record_library_call(const c10::OperatorHandle& op, Values arguments, const std::vector<Tensor>& results);

  at::Device home_;
  Recording recording_;
  TensorMap tensors_{recording_.graph};
  std::string reason_;
  std::optional<at::Device> device_;
  bool has_spent_history_ = false;
};

bool writes_to(const c10::FunctionSchema& schema, size_t index);
bool shape_depends_on_data(const c10::OperatorHandle& op, Recorder::Values arguments);
/// Whether the operation gave C++ a value from inside a tensor.
bool returns_contents(const c10::FunctionSchema& schema, Recorder::Values returned);
/// Whether this thread's operation is part of backward() adding to a grad().
bool is_setting_grad();

}  // namespace credence::replay
