#include "replay/device/cuda.h"

#ifdef CREDENCE_WITH_CUDA
#include <ATen/Parallel.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <future>
#endif

namespace credence::replay {

// Before 12.8 only the driver's library could load a kernel, and a program that links it needs a GPU to start.
#if defined(CREDENCE_WITH_CUDA) && CUDART_VERSION >= 12080
namespace {

std::string machine_code_of(const std::string& unit, const std::string& architecture) {
  nvrtcProgram program = nullptr;
  TORCH_CHECK(nvrtcCreateProgram(&program, unit.c_str(), "credence.cu", 0, nullptr, nullptr) == NVRTC_SUCCESS);
  const auto destroy = c10::make_scope_exit([&] { nvrtcDestroyProgram(&program); });
  const auto take = [&](auto get_size, auto get) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    get(program, bytes.data());
    return bytes;
  };
  const std::array options = {architecture.c_str(), "--std=c++17", "--fmad=false", "--minimal", "-w"};
  TORCH_CHECK(nvrtcCompileProgram(program, options.size(), options.data()) == NVRTC_SUCCESS,
              take(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  return take(nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

class CudaModule final : public KernelModule {
 public:
  CudaModule(std::string_view prelude, std::span<const Source> kernels, c10::Device device) {
    const c10::cuda::CUDAGuard on_device(device);
    const cudaDeviceProp& gpu = *at::cuda::getCurrentDeviceProperties();
    const std::string architecture = fmt::format("--gpu-architecture=sm_{}{}", gpu.major, gpu.minor);
    const size_t each = (kernels.size() + at::get_num_threads() - 1) / at::get_num_threads();
    std::vector<std::future<std::string>> units;
    for (size_t first = 0; first < kernels.size(); first += each) {
      const auto some = kernels.subspan(first, std::min(each, kernels.size() - first));
      units.push_back(std::async(std::launch::async, machine_code_of, unit_of(prelude, some, first), architecture));
    }
    for (size_t i = 0; i < kernels.size(); ++i) {
      if (i % each == 0) load(units[i / each].get());
      C10_CUDA_CHECK(
          cudaLibraryGetKernel(&kernels_.emplace_back(), libraries_.back().get(), fmt::format("k{}", i).c_str()));
      cudaFuncAttributes attributes{};  // asking loads it now, and not during a capture
      C10_CUDA_CHECK(cudaFuncGetAttributes(&attributes, kernels_.back()));
    }
  }

  void launch(size_t kernel, int64_t blocks, std::span<const std::byte> argument) const override {
    void* address = const_cast<std::byte*>(argument.data());
    C10_CUDA_CHECK(
        cudaLaunchKernel(kernels_[kernel], blocks, kThreads, &address, 0, c10::cuda::getCurrentCUDAStream()));
  }

 private:
  void load(const std::string& code) {
    cudaLibrary_t library = nullptr;
    C10_CUDA_CHECK(cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    libraries_.emplace_back(library, cudaLibraryUnload);
  }

  std::vector<std::unique_ptr<CUlib_st, decltype(&cudaLibraryUnload)>> libraries_;
  std::vector<cudaKernel_t> kernels_;
};

}  // namespace

KernelModule::Compiler cuda_compiler() {
  return {.compile = [](std::string_view prelude, std::span<const KernelModule::Source> kernels, c10::Device device) {
    return std::unique_ptr<KernelModule>(std::make_unique<CudaModule>(prelude, kernels, device));
  }};
}
#else
KernelModule::Compiler cuda_compiler() { return {}; }
#endif

}  // namespace credence::replay
