#pragma once

#include <ATen/core/Generator.h>
#include <c10/core/StreamGuard.h>
#include <c10/util/FunctionRef.h>

#include <memory>
#include <mutex>
#include <span>

namespace credence::replay {

/// A device's own way to keep kernels and launch them again, such as a CUDA graph. All of it uses the current stream.
class DeviceGraph {
 public:
  virtual ~DeviceGraph() = default;

  /// Until end(), kernels are kept with their addresses and numbers, and not run. Waiting for the device throws.
  /// They may draw from these generators.
  virtual void begin(std::span<const at::Generator> generators) = 0;
  /// Leaves the stream usable, even if it throws.
  virtual void end() = 0;
  /// Draws from each generator, and advances it, as the kernels would have done one by one.
  virtual void replay() = 0;

  using Factory = std::unique_ptr<DeviceGraph> (*)();
  /// Null if this build has no graphs for the type. Set it before any step runs.
  static Factory& factory(c10::DeviceType type);
};

/// While this lives, the thread uses a stream that can be captured, which the default one cannot. The host waits for
/// the device at both ends.
class CaptureStream {
 public:
  explicit CaptureStream(c10::Device device);
  CaptureStream(const CaptureStream&) = delete;
  CaptureStream& operator=(const CaptureStream&) = delete;
  ~CaptureStream();

  /// A graph of what `kernels` launches. Throws if the device refuses any of it.
  [[nodiscard]] std::unique_ptr<DeviceGraph> capture(std::span<const at::Generator> generators,
                                                     c10::function_ref<void()> kernels) const;

 private:
  std::scoped_lock<std::mutex> lock_;
  c10::StreamGuard guard_;
};

}  // namespace credence::replay
