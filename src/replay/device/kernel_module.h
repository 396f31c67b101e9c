#pragma once

#include <c10/core/Device.h>

#include <memory>
#include <span>
#include <string>

namespace credence::replay {

/// Kernels that were compiled from CUDA C++ while the program ran.
class KernelModule {
 public:
  static constexpr int kThreads = 256;  // in every block
  /// Triangular solves and Cholesky factorisations up to this size fit in a block's registers and shared memory.
  static constexpr int kLargestTriangle = 160;

  struct Source {
    std::string argument_type;  // of its one parameter, which is named `given`
    std::string body;
  };

  virtual ~KernelModule() = default;

  /// On the current stream. The argument is copied before this returns.
  virtual void launch(size_t kernel, int64_t blocks, std::span<const std::byte> argument) const = 0;

  struct Compiler {
    /// Throws if it fails. It contracts no product and sum, so a value that two kernels compute is the same in both.
    std::unique_ptr<KernelModule> (*compile)(std::string_view prelude, std::span<const Source> kernels,
                                             c10::Device device) = nullptr;
    /// Compiling takes about a second, so a step is first replayed this many times with LibTorch's kernels.
    int64_t patience = 128;
  };
  /// Its function is null if this build has none for the type.
  static Compiler& compiler(c10::DeviceType type);

  /// A translation unit in which kernel i of the module is named k<i>. These are the kernels from `first` on.
  static std::string unit_of(std::string_view prelude, std::span<const Source> kernels, size_t first = 0);
};

}  // namespace credence::replay
