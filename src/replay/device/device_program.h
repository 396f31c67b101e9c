#pragma once

#include <credence/replay/step.h>

#include "replay/record/tensor_map.h"

namespace credence::replay {

/// A step that a device replays as one graph.
struct DeviceProgram {
  DeviceProgram(at::Device where, std::vector<Tensor> own_results, std::vector<Watch> inputs, Checkpoint changes)
      : device(where), results(std::move(own_results)), watches(std::move(inputs)), start(std::move(changes)) {}
  virtual ~DeviceProgram() = default;

  /// Waits for the device once. Nothing if a guard tripped, and then the run must be undone.
  virtual std::optional<Digest> run() = 0;

  at::Device device;
  std::vector<Tensor> results;
  std::vector<Watch> watches;
  Checkpoint start;
  int64_t bytes = 0;  // at least as many as the graph holds
  std::vector<std::string> library_calls;
  std::string listing;
};

struct CaptureAttempt {
  std::vector<Tensor> eager_results;
  std::unique_ptr<DeviceProgram> program;
  std::string reason;     // why there is no program
  bool may_fuse = false;  // whether the fault may lie with LibTorch's kernels or autograd's streams alone
};

/// Runs the body eagerly, and then again under capture, which has no effect. Only the first run may throw.
CaptureAttempt capture_step(const Step::Body& body, at::Device device);

/// LibTorch's messages go on with advice and a backtrace.
inline std::string first_line(const std::exception& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(0, message.find('\n')));
}

}  // namespace credence::replay
