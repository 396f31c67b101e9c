#include "replay/device/cuda.h"

// at::accelerator::Graph would need no CUDA headers, but has no CUDA backend.
#ifdef CREDENCE_WITH_CUDA
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/core/InferenceMode.h>
#include <torch/version.h>
#endif

namespace credence::replay {

#ifdef CREDENCE_WITH_CUDA
namespace {

/// In later releases a generator joins a capture by itself.
void enlist(auto& graph, const at::Generator& generator) {
  if constexpr (requires { graph.register_generator_state(generator); }) graph.register_generator_state(generator);
}

class CudaGraph final : public DeviceGraph {
 public:
  void begin(std::span<const at::Generator> generators) override {
    const c10::InferenceMode off(false);   // the tensors that a generator makes here serve all later graphs
    at::cuda::getCurrentCUDABlasHandle();  // none can be made during a capture
    for (const at::Generator& generator : generators) enlist(graph_, generator);
    forget_blas_memory();
    graph_.capture_begin({0, 0}, kMode);
  }

  void end() override {
    const bool has_failed = c10::cuda::currentStreamCaptureStatusMayInitCtx() != c10::cuda::CaptureStatus::Active;
    if (has_failed) capture_nothing_instead();
    graph_.capture_end();
    forget_blas_memory();
    TORCH_CHECK(!has_failed, "CUDA refused an operation");
  }

  void replay() override { graph_.replay(); }

 private:
  // In this mode other threads may go on using the device, though in some releases not its default generator.
  static constexpr cudaStreamCaptureMode kMode = cudaStreamCaptureModeThreadLocal;

  /// From 2.12 a graph's destructor frees its stream's BLAS memory, so each must take its own while it is captured.
  static void forget_blas_memory() {
#if (TORCH_VERSION_MAJOR * 100) + TORCH_VERSION_MINOR >= 212
    at::cuda::clearCublasWorkspacesForStream(c10::cuda::getCurrentCUDAStream());
#endif
  }

  /// If a capture ends badly, some releases leave the generators and allocators capturing for good.
  static void capture_nothing_instead() {
    const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream();
    cudaGraph_t none = nullptr;
    C10_CUDA_IGNORE_ERROR(cudaStreamEndCapture(stream, &none));
    C10_CUDA_CHECK(cudaStreamBeginCapture(stream, kMode));
    C10_CUDA_CHECK(cudaLaunchHostFunc(stream, [](void*) {}, nullptr));  // an empty graph would give a warning
  }

  at::cuda::CUDAGraph graph_;
};

}  // namespace

DeviceGraph::Factory cuda_graphs() {
  return [] { return std::unique_ptr<DeviceGraph>(std::make_unique<CudaGraph>()); };
}
#else
DeviceGraph::Factory cuda_graphs() { return nullptr; }
#endif

}  // namespace credence::replay
