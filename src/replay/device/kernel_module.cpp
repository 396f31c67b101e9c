#include "replay/device/kernel_module.h"

#include <fmt/format.h>

#include <array>

#include "replay/device/cuda.h"

namespace credence::replay {

KernelModule::Compiler& KernelModule::compiler(c10::DeviceType type) {
  static auto compilers = [] {
    std::array<Compiler, c10::COMPILE_TIME_MAX_DEVICE_TYPES> all{};
    all[static_cast<size_t>(c10::kCUDA)] = cuda_compiler();
    return all;
  }();
  return compilers.at(static_cast<size_t>(type));
}

std::string KernelModule::unit_of(std::string_view prelude, std::span<const Source> kernels, size_t first) {
  std::string unit(prelude);
  for (const Source& kernel : kernels) {
    unit += fmt::format("extern \"C\" __global__ void __launch_bounds__({}) k{}(const {} given) {{\n{}}}\n", kThreads,
                        first++, kernel.argument_type, kernel.body);
  }
  return unit;
}

}  // namespace credence::replay
