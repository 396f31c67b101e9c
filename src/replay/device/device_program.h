#pragma once

#include <credence/replay/step.h>

#include "replay/device/device_graph.h"
#include "replay/device/rehearsal.h"

namespace credence::replay {

/// A step that a device replays as one graph.
class DeviceProgram {
 public:
  struct Attempt;
  /// Runs the body eagerly, and then again under capture, which has no effect. Only the first run may throw.
  static Attempt capture(const Step::Body& body, at::Device device);

  /// Waits for the device once. Nothing if a guard tripped, and then the run must be undone.
  std::optional<Digest> run();

  [[nodiscard]] const std::vector<Tensor>& results() const { return results_; }
  Script& script() { return script_; }

 private:
  DeviceProgram(const Step::Body& body, at::Device device, Script script);

  at::Device device_;
  Script script_;
  std::unique_ptr<DeviceGraph> graph_;
  std::vector<Tensor> results_;
  Tensor digest_;
};

struct DeviceProgram::Attempt {
  std::vector<Tensor> eager_results;
  std::unique_ptr<DeviceProgram> program;
  std::string reason;  // why there is no program
};

}  // namespace credence::replay
