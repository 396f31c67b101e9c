#include "replay/fusion/tasks.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "replay/device/kernel_module.h"
#include "replay/fusion/blas_product.h"

namespace credence::replay {
namespace {

/// About as many threads as a large GPU runs at once. Less work than that takes no less time.
constexpr int64_t kResidentThreads = 1 << 17;

/// Decides, from the last node to the first, which values are cheaper to compute in each reader than to store.
class Inliner {
 public:
  explicit Inliner(const Graph& graph) : graph_(graph), uses_(graph.buffers.size()), is_rewritten_(uses_.size()) {}

  /// False if the node must be a task.
  bool try_inline(const Node& node) {
    if (!may_inline(node) || !is_worth_repeating(node)) return false;
    for (const auto& [task, use, needs_memory] : std::exchange(uses_[node.result().buffer], {})) {
      // Where a reshape leaves no view, the strides only stand for how well the reads will coalesce.
      for (const View& input : node.inputs())
        add({task,
             through(use, node.result(), input).value_or(View{input.buffer, use.offset, use.sizes, use.strides})});
    }
    return true;
  }

  void add_task(Node node) {
    for (const View& output : node.outputs()) {
      settle(output.buffer);
      is_rewritten_[output.buffer] = true;
    }
    const bool is_for_aten = node.kind == Kind::kLibrary || is_blas_product(node);
    const bool has_matrix = node.kind == Kind::kSolve || node.kind == Kind::kCholesky;
    for (const View& input : node.inputs())
      add({tasks_.size(), input, is_for_aten || (has_matrix && &input == node.inputs().data())});
    tasks_.push_back({.node = std::move(node), .is_for_aten = is_for_aten});
  }

  std::vector<Task> finish() && {
    for (int buffer = 0; buffer < std::ssize(uses_); ++buffer) settle(buffer);
    std::ranges::reverse(tasks_);
    return std::move(tasks_);
  }

 private:
  struct Use {
    size_t task;
    View view;
    bool needs_memory = false;
    bool operator==(const Use&) const = default;
  };

  void add(const Use& use) {
    if (graph_.of(use.view).literal && !use.needs_memory) return;
    if (std::ranges::count(uses_[use.view.buffer], use) == 0) uses_[use.view.buffer].push_back(use);
  }

  void settle(int buffer) {
    for (const Use& use : std::exchange(uses_[buffer], {})) tasks_[use.task].loads.push_back(use.view);
  }

  [[nodiscard]] bool may_inline(const Node& node) const {
    if (node.kind != Kind::kMap && node.kind != Kind::kCopy && node.kind != Kind::kGather) return false;
    const Buffer& result = graph_.of(node.result());
    // The host's memory is slow to read, so each element is fetched once.
    const auto stays_near = [&](const View& input) {
      const Buffer& buffer = graph_.of(input);
      return !is_rewritten_[input.buffer] && (buffer.role != Role::kExternal || !buffer.memory.is_cpu());
    };
    return result.role == Role::kValue && !result.memory.defined() && std::ranges::all_of(node.inputs(), stays_near);
  }

  [[nodiscard]] bool is_worth_repeating(const Node& node) const {
    constexpr size_t kMostCopies = 4;  // of its code
    const std::vector<Use>& uses = uses_[node.result().buffer];
    if (uses.size() > kMostCopies || std::ranges::any_of(uses, &Use::needs_memory)) return false;
    int64_t evaluations = 0;
    for (const Use& use : uses) evaluations += use.view.numel();
    const bool is_dear = node.passes() > 1 || node.is(simd::Map::kDiv) || node.is(simd::Map::kSqrt);
    const int64_t for_free = is_dear ? kResidentThreads / 2 : 4 * kResidentThreads;
    return evaluations <= std::max(2 * graph_.of(node.result()).numel, for_free);
  }

  const Graph& graph_;
  std::vector<std::vector<Use>> uses_;  // by buffer
  std::vector<bool> is_rewritten_;      // by a later node
  std::vector<Task> tasks_;
};

/// Neighbouring threads should touch neighbouring memory.
void order_dimensions(Task& task) {
  const Node& node = task.node;
  const auto spread = [&](int64_t dim) {
    const auto bits = [dim](const View& view) { return std::log2(1 + view.strides[dim]); };
    double sum = bits(node.result()) * (node.kind == Kind::kFold ? 0.25 : 2);
    for (const View& load : task.loads) sum += bits(load);
    return sum;
  };
  for (int dim = node.free_rank() - 1; dim >= 0; --dim) task.order.push_back(dim);
  std::ranges::stable_sort(task.order, {}, spread);
}

/// As many threads share a result as leaves each a few terms, until the device is full.
void share_fold(Task& task) {
  constexpr int64_t kThreads = KernelModule::kThreads;
  constexpr int64_t kSector = 8;       // neighbouring elements that one fetch brings
  constexpr int64_t kLongestRun = 48;  // for a thread; more take longer than a further kernel does
  const auto power_of_two = [](int64_t n) {
    return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(n, 1)));
  };
  const int64_t results = task.extent(false);
  const int64_t terms = task.extent(true);
  const int64_t idle = kResidentThreads / results;
  const bool reads_along_terms = task.node.reduces(static_cast<int>(task.order.front()));
  task.lanes = reads_along_terms ? power_of_two(std::min({terms / 2, std::max(idle, kSector), kThreads}))
                                 : power_of_two(std::min({terms / 2, idle, kThreads / std::min(results, kSector)}));
  if (terms / task.lanes > kLongestRun) task.parts = std::max<int64_t>(std::min(terms / 8, idle) / task.lanes, 1);
}

/// Sends the task's parts to a new buffer, and gives the task that folds them.
Task fold_of_parts(Graph& graph, Task& task) {
  View& result = task.node.operands.front();
  const int64_t count = graph.of(result).numel;
  const View parts = graph.allocate(graph.of(result).dtype, {task.parts, count});
  const View whole = View{result.buffer, 0, {count}, {1}}.expand(parts.sizes);
  result.buffer = parts.buffer;
  Task last{.node = {.kind = Kind::kFold, .operands = {whole, parts}, .fold = task.node.fold}};
  last.node.squeeze();
  last.loads = {last.node.operands.back()};
  return last;
}

}  // namespace

int64_t Task::extent(bool folded) const {
  int64_t count = 1;
  for (int dim = 0; dim < node.free_rank(); ++dim) count *= node.reduces(dim) == folded ? node.sizes()[dim] : 1;
  return count;
}

std::vector<Task> form_tasks(Graph& graph, std::unordered_map<int, Node>& inlined) {
  Inliner inliner(graph);
  for (; !graph.nodes.empty(); graph.nodes.pop_back()) {
    const Node& node = graph.nodes.back();
    inliner.try_inline(node) ? void(inlined.emplace(node.result().buffer, node)) : inliner.add_task(node);
  }
  std::vector<Task> tasks;
  for (Task& task : std::move(inliner).finish()) {
    tasks.push_back(std::move(task));
    while (!tasks.back().is_for_aten) {
      order_dimensions(tasks.back());
      if (tasks.back().node.kind == Kind::kFold) share_fold(tasks.back());
      if (tasks.back().parts == 1) break;
      tasks.push_back(fold_of_parts(graph, tasks.back()));
    }
  }
  return tasks;
}

}  // namespace credence::replay
