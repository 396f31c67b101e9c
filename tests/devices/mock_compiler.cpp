// Compiles the mock device's kernels with the host's compiler. A block's threads are coroutines, which take turns from
// one barrier to the next.
#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "devices/mock_device.h"
#include "replay/device/kernel_module.h"

namespace credence::test::mock {
namespace {

using replay::KernelModule;

constexpr std::string_view kEmulation = R"(
#include <math.h>
#include <ucontext.h>
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define __noinline__
static struct { unsigned x; } blockIdx, threadIdx, blockDim{256};
static ucontext_t scheduler, threads[256];
static bool has_ended[256], takes_turns;
static char stacks[256][1 << 15];
static void (*body)();

static void __syncthreads() { takes_turns = true, swapcontext(&threads[threadIdx.x], &scheduler); }
template <class T> static T __shfl_sync(unsigned, T value, int lane) {
  static T values[256];
  values[threadIdx.x] = value;
  __syncthreads();
  value = values[threadIdx.x / 32 * 32 + lane];
  __syncthreads();
  return value;
}
template <class T> static T __shfl_xor_sync(unsigned, T value, int bits) { return __shfl_sync(0, value, threadIdx.x % 32 ^ bits); }
template <class T> static void atomicAdd(T* sum, T value) { *sum += value; }
template <class T> static T rsqrt(T x) { return 1 / sqrt(x); }
static double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
static double erfcx(long double x) { return x < 100 ? expl(x * x) * erfcl(x) : (1 - 0.5 / x / x) / x / sqrt(M_PI); }
static double normcdfinv(double p) {
  double x = 0;
  for (double step = 20; step > 1e-17; step /= 2) x += erfcl(-x / sqrtl(2)) < 2 * p ? step : -step;
  return p > 0 && p < 1 ? x : p == 0 || p == 1 ? x * INFINITY : NAN;
}

// Blocks and threads go from last to first, so that a kernel which relies on their order fails.
static void run_grid(unsigned blocks, void (*kernel)()) {
  body = kernel;
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
    takes_turns = false;
    for (bool is_first = true, is_done = false; !is_done; is_first = false) {
      is_done = true;
      for (threadIdx.x = 256; threadIdx.x-- > 0;) {
        ucontext_t& thread = threads[threadIdx.x];
        if (threadIdx.x < 255 && !takes_turns) { body(); continue; }
        if (is_first) {
          getcontext(&thread);
          thread.uc_stack = {stacks[threadIdx.x], 0, sizeof stacks[0]};
          thread.uc_link = &scheduler;
          makecontext(&thread, [] { body(), has_ended[threadIdx.x] = true; }, 0);
          has_ended[threadIdx.x] = false;
        }
        if (!has_ended[threadIdx.x]) swapcontext(&scheduler, &thread);
        is_done = is_done && has_ended[threadIdx.x];
      }
    }
  }
}
static const void* argument;
)";

class HostModule final : public KernelModule {
 public:
  HostModule(std::string_view prelude, std::span<const Source> kernels) {
    static int count = 0;
    const auto stem = std::filesystem::temp_directory_path() / fmt::format("credence_mock_{}_{}", getpid(), count++);
    std::string unit = std::string(kEmulation) + unit_of(prelude, kernels);
    for (size_t i = 0; i < kernels.size(); ++i) {
      unit += fmt::format(R"(extern "C" void run{0}(unsigned blocks, const void* given) {{
        argument = given;
        run_grid(blocks, [] {{ k{0}(*(const {1}*)argument); }});
      }})",
                          i, kernels[i].argument_type);
    }
    const std::string source = stem.string() + ".cpp";
    const std::string library = stem.string() + ".so";
    std::ofstream(source) << unit;
    // NOLINTNEXTLINE(bugprone-command-processor): the host's compiler stands in for NVRTC.
    const int status = std::system(
        fmt::format("'{}' -std=c++17 -w -shared -fPIC '{}' -o '{}'", CREDENCE_HOST_COMPILER, source, library).c_str());
    TORCH_CHECK(status == 0, "the kernels in ", source, " do not compile");
    library_ = dlopen(library.c_str(), RTLD_NOW);
    std::filesystem::remove(source);
    std::filesystem::remove(library);
    TORCH_CHECK(library_ != nullptr, dlerror());
  }

  void launch(size_t kernel, int64_t blocks, std::span<const std::byte> argument) const override {
    auto* run =
        reinterpret_cast<void (*)(unsigned, const void*)>(dlsym(library_, fmt::format("run{}", kernel).c_str()));
    enqueue([run, blocks, copy = std::vector(argument.begin(), argument.end())] { run(blocks, copy.data()); });
  }

 private:
  void* library_;
};

const bool kHasCompiler = [] {
  KernelModule::compiler(kDevice.type()).compile = [](std::string_view prelude,
                                                      std::span<const KernelModule::Source> kernels, at::Device) {
    return std::unique_ptr<KernelModule>(std::make_unique<HostModule>(prelude, kernels));
  };
  return true;
}();

}  // namespace
}  // namespace credence::test::mock
