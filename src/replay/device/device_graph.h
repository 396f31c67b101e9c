#pragma once

#include <c10/core/Device.h>

#include <memory>

namespace credence::replay {

/// A device's own way to keep kernels and launch them again, such as a CUDA graph. All of it uses the current stream.
class DeviceGraph {
 public:
  virtual ~DeviceGraph() = default;

  /// Until end(), kernels are kept with their addresses and numbers, and not run. Waiting for the device throws.
  virtual void begin() = 0;
  /// Leaves the stream usable, even if it throws.
  virtual void end() = 0;
  /// Draws from each generator, and advances it, as the kernels would have done one by one.
  virtual void replay() = 0;

  using Factory = std::unique_ptr<DeviceGraph> (*)();
  /// Null if this build has no graphs for the type. Set it before any step runs.
  static Factory& factory(c10::DeviceType type);
};

}  // namespace credence::replay
