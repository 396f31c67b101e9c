#include "replay/execute/call.h"

#include <ATen/ATen.h>

#include "replay/execute/loop_nest.h"
#include "replay/graph/library_call.h"
#include "replay/noise.h"

namespace credence::replay {
namespace {

template <class T>
std::function<bool()> range_check(const Node& node, const char* address) {
  const View& view = node.inputs().front();
  const int64_t count = view.numel();
  const int64_t stride = view.rank() == 0 ? 0 : view.strides.back();
  return [values = reinterpret_cast<const T*>(address), count, stride, low = static_cast<T>(node.low),
          high = static_cast<T>(node.high)] {
    for (int64_t i = 0; i < count; ++i) {
      if (!(values[i * stride] >= low && values[i * stride] <= high)) return false;
    }
    return true;
  };
}

/// For the nodes that are not loops over an iteration space.
std::function<bool()> host_function(const Graph& graph, const Node& node, std::span<char* const> addresses) {
  const auto first_element = [&](size_t i) {
    return addresses[i] + node.operands[i].offset * graph.of(node.operands[i]).width();
  };
  if (node.kind == Kind::kLibrary) {
    std::vector<Tensor> operands;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const View& view = node.operands[i];
      operands.push_back(at::from_blob(first_element(i), view.sizes, view.strides, at::dtype(graph.of(view).dtype)));
    }
    return node.call->bind(std::move(operands));
  }
  const at::ScalarType dtype = graph.of(node.operands.front()).dtype;
  if (node.kind == Kind::kNoise) {
    return [dtype, out = first_element(0), count = node.result().numel(), uniform = node.uniform,
            generator = node.generator] {
      fill_noise(dtype, out, count, uniform, generator);
      return true;
    };
  }
  if (dtype == at::kLong) return range_check<int64_t>(node, first_element(0));
  return dtype == at::kFloat ? range_check<float>(node, first_element(0)) : range_check<double>(node, first_element(0));
}

}  // namespace

Call::Call(const Graph& graph, const Node& node, std::span<char* const> addresses) {
  if (node.is_opaque() || node.kind == Kind::kGuard) {
    host_ = host_function(graph, node, addresses);
    return;
  }
  const LoopNest nest = plan_loops(graph, node);
  kernel_ = nest.kernel;
  loop_ = nest.loop;
  is_plain_ = nest.outer.empty();
  for (const Axis& axis : nest.outer)
    outer_.push_back({axis.size, {}, node.kind == Kind::kFold && axis.strides[0] == 0});
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const int64_t width = graph.of(node.operands[i]).width();
    data_[i] = addresses[i] + nest.offsets[i] * width;
    for (size_t level = 0; level < outer_.size(); ++level)
      outer_[level].bytes[i] = nest.outer[level].strides[i] * width;
  }
}

void Call::run_outer(size_t level, Pointers data, bool accumulate) const {
  const Outer& outer = outer_[level];
  for (int64_t index = 0; index < outer.count; ++index) {
    if (level + 1 == outer_.size()) {
      kernel_(loop_, data.data(), accumulate);
    } else {
      run_outer(level + 1, data, accumulate);
    }
    accumulate = accumulate || outer.folds;
    for (size_t i = 0; i < data.size(); ++i) data[i] = static_cast<char*>(data[i]) + outer.bytes[i];
  }
}

}  // namespace credence::replay
