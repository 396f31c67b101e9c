#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <credence/core/tensor.h>

#include <functional>
#include <span>
#include <string>

namespace credence::replay {

/// Replaces each defined tensor in an argument or result, which may be a list, by `replace` of it.
c10::IValue map_tensors(const c10::IValue& value, const std::function<Tensor(const Tensor&)>& replace);

/// Every defined tensor among `values`, in order.
std::vector<Tensor> tensors_in(std::span<const c10::IValue> values);

/// A recorded call that ATen itself runs on each replay.
class LibraryCall {
 public:
  static constexpr int kKeep = -1;

  /// For each defined tensor among the arguments and among the results, the node's operand that stands for it.
  /// An argument marked kKeep is passed as recorded; a result marked kKeep is ignored.
  struct Slots {
    std::vector<int> arguments;
    std::vector<int> results;
  };

  LibraryCall(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments, Slots slots);

  [[nodiscard]] std::string name() const;
  [[nodiscard]] const c10::FunctionSchema& schema() const { return op_.schema(); }
  /// Whether equal inputs always give equal results, with no other effect.
  [[nodiscard]] bool is_deterministic() const;
  /// The call on these operands. It gives false if ATen throws or a result has another shape than it had.
  [[nodiscard]] std::function<bool()> bind(std::vector<Tensor> operands) const;

 private:
  c10::OperatorHandle op_;
  std::vector<c10::IValue> arguments_;
  Slots slots_;
};

}  // namespace credence::replay
