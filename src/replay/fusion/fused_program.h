#pragma once

#include "replay/device/device_program.h"
#include "replay/record/recorder.h"

namespace credence::replay {

/// Compiles a recording that was made on a device into kernels of its own, and captures them as one graph. Throws if
/// it cannot. The step must be one that capture_step() accepts.
std::unique_ptr<DeviceProgram> fuse_step(Recording recording, at::Device device);

}  // namespace credence::replay
