#include "replay/fusion/kernel_plan.h"

#include <algorithm>
#include <limits>
#include <map>

#include "replay/fusion/tasks.h"

namespace credence::replay {
namespace {

/// The first and last position of a view within a row of this length, if it never runs over into the next.
std::optional<std::pair<int64_t, int64_t>> columns_of(const View& view, int64_t row) {
  const int64_t first = view.offset % row;
  int64_t last = first;
  for (int dim = 0; dim < view.rank(); ++dim) last += (view.sizes[dim] - 1) * (view.strides[dim] % row);
  return last < row ? std::optional(std::pair(first, last)) : std::nullopt;
}

/// As the pieces of a concatenation are. False where that is not easily seen.
bool are_apart(const View& a, const View& b) {
  const auto apart_in = [&](int64_t row) {
    if (row == 0) return false;
    const auto one = columns_of(a, row);
    const auto other = columns_of(b, row);
    return one && other && (one->second < other->first || other->second < one->first);
  };
  return apart_in(std::numeric_limits<int64_t>::max()) || std::ranges::any_of(a.strides, apart_in);
}

/// Gives each task, in turn, the earliest round after those that it must follow.
class Rounds {
 public:
  explicit Rounds(const Graph& graph) : last_read_(graph.buffers.size(), -1), writes_(graph.buffers.size()) {}

  /// Kernels take the odd rounds, and ATen the even ones.
  int place(const Task& task) {
    // A guard only ever lowers a flag, so guards need no order.
    const std::span<const View> outputs =
        task.node.kind == Kind::kGuard ? std::span<const View>() : task.node.outputs();
    const bool is_call = task.node.kind == Kind::kLibrary;
    int after = is_call ? last_call_ - 1 : -1;  // draws keep their order
    for (const View& load : task.loads) {
      for (const Write& write : writes_[load.buffer]) after = std::max(after, write.round);
    }
    for (const View& output : outputs) {
      after = std::max(after, last_read_[output.buffer]);
      for (const Write& write : writes_[output.buffer]) {
        if (!are_apart(write.view, output)) after = std::max(after, write.round);
      }
    }
    const int round = after + ((after + 1) % 2 == (task.is_for_aten ? 0 : 1) ? 1 : 2);
    if (is_call) last_call_ = round;
    for (const View& load : task.loads) last_read_[load.buffer] = std::max(last_read_[load.buffer], round);
    for (const View& output : outputs) writes_[output.buffer].push_back({output, round});
    return round;
  }

 private:
  struct Write {
    View view;
    int round;
  };
  std::vector<int> last_read_;
  std::vector<std::vector<Write>> writes_;
  int last_call_ = 0;
};

}  // namespace

KernelPlan plan_kernels(Graph& graph) {
  constexpr size_t kMostPointers = 480;  // a kernel's argument has 4 kB
  KernelPlan plan;
  std::vector<Task> tasks = form_tasks(graph, plan.inlined);
  Rounds rounds(graph);
  std::map<int, std::vector<Task>> by_round;
  for (Task& task : tasks) by_round[rounds.place(task)].push_back(std::move(task));
  for (auto& [round, members] : by_round) {
    // Blocks start in order, and those that take longest should start first.
    std::ranges::stable_partition(members, [](const Task& task) { return !task.is_for_aten && task.node.core > 0; });
    size_t pointers = kMostPointers;
    for (Task& task : members) {
      const size_t own = task.loads.size() + task.node.results;
      if (task.is_for_aten || pointers + own > kMostPointers) {
        plan.launches.emplace_back();
        pointers = 0;
      }
      pointers += own;
      plan.launches.back().push_back(std::move(task));
    }
  }
  return plan;
}

}  // namespace credence::replay
