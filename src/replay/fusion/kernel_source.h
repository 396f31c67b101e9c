#pragma once

#include "replay/device/kernel_module.h"
#include "replay/fusion/kernel_plan.h"

namespace credence::replay {

struct GeneratedKernel {
  KernelModule::Source source;
  int64_t blocks = 0;
  std::vector<int> buffers;  // its argument is their addresses
};

/// The functions that generated kernels call.
std::string_view kernel_prelude();

/// One kernel, in which each task has a range of the blocks.
GeneratedKernel generate_kernel(const Graph& graph, const KernelPlan& plan, std::span<const Task> tasks);

}  // namespace credence::replay
