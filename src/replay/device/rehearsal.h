#pragma once

#include <map>

#include "replay/record/interception.h"
#include "replay/record/recorder.h"

namespace credence::replay {

/// A tensor of the host's, and a copy of it.
struct HostCopy {
  Tensor source;  // undefined if the step made it, so that it never changes
  Tensor copy;
};

/// What an eager run on a device showed, and a capture cannot find out for itself.
struct Script {
  std::vector<bool> answers;      // to holds() and is_done(), in order
  std::vector<HostCopy> uploads;  // in order, with the copies on the device
  std::vector<HostCopy> frozen;   // the caller's tensors that the host reads: a graph is right only for these values
  std::vector<Watch> watches;
  Checkpoint start;
  int64_t bytes = 0;  // of all that the step made
};

/// The tensor of the host's that this operation copies to a device, if that is what it does.
Tensor uploaded_by(const c10::OperatorHandle& op, Recorder::Values arguments);

/// Watches an eager run, to write its script or to find why a graph could not repeat it.
class Rehearsal final : public Interposer {
 public:
  explicit Rehearsal(at::Device device) : device_(device) {}

  void call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack, Kernel kernel) override;
  bool branch(const Tensor& condition, bool guard_if_false) override;
  void read_on_host(const Tensor& tensor) override;
  void give_up(std::string reason) override;

  /// Nothing if it has given up.
  std::optional<Script> finish(const std::vector<Tensor>& results);
  [[nodiscard]] const std::string& reason() const { return reason_; }

 private:
  enum class Origin : uint8_t { kStep, kCaller, kCallerAndKept };
  struct Memory {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;  // keeps the address from being reused
    Origin origin;
  };
  using WeakTensor = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;

  /// Notes a tensor. Storage that is new here has the given origin.
  Origin& meet(const Tensor& tensor, Origin if_new = Origin::kCaller);
  void before(const c10::OperatorHandle& op, Recorder::Values arguments);
  void after(const c10::OperatorHandle& op, Recorder::Values arguments, Recorder::Values returned);
  void note_write(const Tensor& tensor);

  at::Device device_;
  Script script_;
  std::map<const c10::StorageImpl*, Memory> memories_;
  std::map<const c10::TensorImpl*, WeakTensor> seen_;
  std::string reason_;
};

}  // namespace credence::replay
