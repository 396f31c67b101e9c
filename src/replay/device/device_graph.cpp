#include "replay/device/device_graph.h"

#include <torch/version.h>

#include <array>

// From 2.14 a generator joins a capture by itself, and a failed capture is cleaned up. at::accelerator::Graph would
// need no CUDA headers, but has no CUDA backend.
#if defined(CREDENCE_WITH_CUDA) && (TORCH_VERSION_MAJOR * 100) + TORCH_VERSION_MINOR >= 214
#define CREDENCE_CUDA_GRAPHS
#include <ATen/cuda/CUDAGraph.h>
#endif

namespace credence::replay {
namespace {

#ifdef CREDENCE_CUDA_GRAPHS
class CudaGraph final : public DeviceGraph {
 public:
  // In this mode other threads may go on using the device.
  void begin() override { graph_.capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal); }
  void end() override { graph_.capture_end(); }
  void replay() override { graph_.replay(); }

 private:
  at::cuda::CUDAGraph graph_;
};

std::unique_ptr<DeviceGraph> make_cuda_graph() { return std::make_unique<CudaGraph>(); }
constexpr DeviceGraph::Factory kCudaGraphs = make_cuda_graph;
#else
constexpr DeviceGraph::Factory kCudaGraphs = nullptr;
#endif

}  // namespace

DeviceGraph::Factory& DeviceGraph::factory(c10::DeviceType type) {
  static auto factories = [] {
    std::array<Factory, c10::COMPILE_TIME_MAX_DEVICE_TYPES> all{};
    all[static_cast<size_t>(c10::kCUDA)] = kCudaGraphs;
    return all;
  }();
  return factories.at(static_cast<size_t>(type));
}

}  // namespace credence::replay
