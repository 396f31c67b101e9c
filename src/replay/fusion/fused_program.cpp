#include "replay/fusion/fused_program.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>

#include "replay/device/device_graph.h"
#include "replay/fusion/blas_product.h"
#include "replay/fusion/expressions.h"
#include "replay/fusion/host_link.h"
#include "replay/fusion/kernel_source.h"
#include "replay/graph/library_call.h"
#include "replay/optimize/passes.h"
#include "replay/record/interception.h"

namespace credence::replay {
namespace {

bool may_follow_indices(const Graph& graph, const Node& node) {
  const auto is_index = [](const c10::Argument& argument) {
    return argument.name() == "index" || argument.name() == "indices" || argument.name() == "target";
  };
  const auto is_whole = [&](const View& view) {
    return at::isIntegralType(graph.of(view).dtype, /*includeBool=*/false);
  };
  return node.kind == Kind::kLibrary && std::ranges::any_of(node.call->schema().arguments(), is_index) &&
         std::ranges::any_of(node.inputs(), is_whole);
}

/// Throws for what generated kernels lack, or would do badly.
void require_covered(const Graph& graph) {
  constexpr int64_t kLargestIndex = (int64_t{1} << 31) - 1;
  constexpr int64_t kLongestRunningSum = 1024;  // one thread takes a whole line
  for (const Node& node : graph.nodes) {
    for (const View& view : node.operands) TORCH_CHECK(graph.of(view).numel <= kLargestIndex, "a tensor is too large");
    TORCH_CHECK(node.kind != Kind::kFold || node.result().numel() / node.result().distinct() <= kLargestIndex,
                "a sum is too long");
    TORCH_CHECK(node.kind != Kind::kNoise, "it draws on the CPU");
    TORCH_CHECK(node.kind != Kind::kMap || !formula_of(node.map).empty(), "it needs a Bessel function");
    TORCH_CHECK(node.kind != Kind::kRunningSum || node.sizes().back() <= kLongestRunningSum, "it has a long cumsum");
    // A graph runs on past a guard that has tripped, and an index out of range would end all use of the device.
    TORCH_CHECK(!may_follow_indices(graph, node), node.call->name(), " takes indices");
  }
}

/// Gives each buffer memory from its first use to its last. In a capture, the allocator plans it for all replays.
class DeviceMemory {
 public:
  DeviceMemory(const Graph& graph, const KernelPlan& plan, at::Device device)
      : graph_(graph), device_(device), memory_(graph.buffers.size()), last_use_(memory_.size()) {
    for (size_t launch = 0; launch < plan.launches.size(); ++launch) {
      for (const Task& task : plan.launches[launch]) {
        for (const View& view : task.loads) last_use_[view.buffer] = launch;
        for (const View& view : task.node.outputs()) last_use_[view.buffer] = launch;
      }
    }
  }

  const Tensor& of(int index) {
    const Buffer& buffer = graph_.buffers[index];
    if (buffer.memory.defined()) return buffer.memory;
    if (memory_[index].defined()) return memory_[index];
    bytes_ += buffer.numel * buffer.width();
    return memory_[index] = at::empty({buffer.numel}, at::dtype(buffer.dtype).device(device_));
  }

  /// Of all that it has given out.
  [[nodiscard]] int64_t bytes() const { return bytes_; }

  void release_after(size_t launch) {
    for (size_t i = 0; i < memory_.size(); ++i) {
      if (last_use_[i] == launch) memory_[i].reset();
    }
  }

 private:
  const Graph& graph_;
  at::Device device_;
  std::vector<Tensor> memory_;
  std::vector<size_t> last_use_;
  int64_t bytes_ = 0;
};

void run_in_aten(const Node& node, DeviceMemory& memory) {
  std::vector<Tensor> operands;
  for (const View& view : node.operands)
    operands.push_back(memory.of(view.buffer).as_strided(view.sizes, view.strides, view.offset));
  if (node.kind == Kind::kFold) return multiply_by_blas(node, operands);
  TORCH_CHECK(node.call->bind(std::move(operands))(), node.call->name(), " failed");
}

class FusedProgram final : public DeviceProgram {
 public:
  FusedProgram(Recording recording, at::Device device)
      : DeviceProgram(device, std::move(recording.results), std::move(recording.watches), std::move(recording.start)),
        link_(recording.graph, results, device) {
    Graph& graph = recording.graph;
    write_results_directly(graph);
    release_unused(graph);
    for (Buffer& buffer : graph.buffers) {
      if (buffer.role == Role::kConstant && buffer.memory.defined()) buffer.memory = buffer.memory.to(device);
      if (buffer.memory.defined()) kept_.push_back(buffer.memory);
    }
    const KernelPlan plan = plan_kernels(graph);
    std::vector<GeneratedKernel> kernels;
    std::vector<KernelModule::Source> sources;
    for (const std::vector<Task>& tasks : plan.launches) {
      const Task& first = tasks.front();
      if (first.node.kind == Kind::kLibrary) library_calls.push_back(first.node.call->name());
      if (!first.is_for_aten) sources.push_back(kernels.emplace_back(generate_kernel(graph, plan, tasks)).source);
    }
    listing =
        fmt::format("{} generated kernels, {} matrix products and {} other calls on {}", kernels.size(),
                    plan.launches.size() - kernels.size() - library_calls.size(), library_calls.size(), device.str());
    module_ = KernelModule::compiler(device.type()).compile(kernel_prelude(), sources, device);
    graph_ = CaptureStream(device).capture(start.generators(), [&] { launch_all(graph, plan, kernels); });
  }

  std::optional<Digest> run() override {
    const Unrecorded unrecorded;
    const c10::DeviceGuard on_device(device);
    link_.before_run();
    graph_->replay();
    c10::impl::getDeviceGuardImpl(device.type())->getStream(device).synchronize();
    return link_.digest();
  }

 private:
  void launch_all(const Graph& graph, const KernelPlan& plan, std::span<const GeneratedKernel> kernels) {
    DeviceMemory memory(graph, plan, device);
    for (size_t launch = 0, kernel = 0; launch < plan.launches.size(); memory.release_after(launch++)) {
      if (const Task& first = plan.launches[launch].front(); first.is_for_aten) {
        run_in_aten(first.node, memory);
        continue;
      }
      std::vector<void*> addresses;
      for (const int buffer : kernels[kernel].buffers) addresses.push_back(memory.of(buffer).data_ptr());
      module_->launch(kernel, kernels[kernel].blocks, std::as_bytes(std::span(addresses)));
      ++kernel;
    }
    bytes = memory.bytes();
  }

  HostLink link_;
  std::vector<Tensor> kept_;  // the graph knows only their addresses
  std::unique_ptr<KernelModule> module_;
  std::unique_ptr<DeviceGraph> graph_;
};

}  // namespace

std::unique_ptr<DeviceProgram> fuse_step(Recording recording, at::Device device) {
  const Unrecorded unrecorded;
  simplify(recording.graph);
  regroup_products(recording.graph);
  simplify(recording.graph);
  require_covered(recording.graph);
  return std::make_unique<FusedProgram>(std::move(recording), device);
}

}  // namespace credence::replay
