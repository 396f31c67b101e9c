#include "replay/device/device_graph.h"

#include <array>
#include <unordered_map>

#include "replay/device/cuda.h"

namespace credence::replay {
namespace {

std::mutex capture_mutex;

/// One serves all steps in turn, since BLAS keeps memory for each.
c10::Stream capture_stream(c10::Device device) {
  static std::unordered_map<c10::Device, c10::Stream> streams;
  const c10::impl::VirtualGuardImpl runtime(device.type());
  runtime.getStream(device).synchronize();
  return streams.try_emplace(device, runtime.getStreamFromGlobalPool(device)).first->second;
}

}  // namespace

DeviceGraph::Factory& DeviceGraph::factory(c10::DeviceType type) {
  static auto factories = [] {
    std::array<Factory, c10::COMPILE_TIME_MAX_DEVICE_TYPES> all{};
    all[static_cast<size_t>(c10::kCUDA)] = cuda_graphs();
    return all;
  }();
  return factories.at(static_cast<size_t>(type));
}

CaptureStream::CaptureStream(c10::Device device) : lock_(capture_mutex), guard_(capture_stream(device)) {}

CaptureStream::~CaptureStream() {
  try {
    guard_.current_stream().synchronize();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the device's next operation reports it again
  }
}

std::unique_ptr<DeviceGraph> CaptureStream::capture(std::span<const at::Generator> generators,
                                                    c10::function_ref<void()> kernels) const {
  guard_.current_stream().synchronize();
  std::unique_ptr<DeviceGraph> graph = DeviceGraph::factory(guard_.current_device().type())();
  std::exception_ptr failure;
  graph->begin(generators);
  try {
    kernels();
  } catch (...) {
    failure = std::current_exception();
  }
  try {
    graph->end();
  } catch (const std::exception&) {
    if (!failure) throw;  // or else it only echoes the first failure
  }
  if (failure) std::rethrow_exception(failure);
  return graph;
}

}  // namespace credence::replay
