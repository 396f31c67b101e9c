#pragma once

#include "replay/device/device_graph.h"
#include "replay/device/kernel_module.h"

// Both are null in a build without CUDA.
namespace credence::replay {

DeviceGraph::Factory cuda_graphs();
KernelModule::Compiler cuda_compiler();

}  // namespace credence::replay
