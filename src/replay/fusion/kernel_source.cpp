#include "replay/fusion/kernel_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "replay/fusion/expressions.h"

namespace credence::replay {
namespace {

constexpr int64_t kBlockThreads = KernelModule::kThreads;
constexpr int64_t kWarp = 32;

int64_t groups_of(int64_t size, int64_t count) { return (count + size - 1) / size; }

/// Writes the code of one task. It may use `block`, which counts from its own first, `thread`, and the shared `room`.
class TaskWriter {
 public:
  TaskWriter(const Graph& graph, const Task& task, Expressions expressions)
      : task_(task),
        node_(task.node),
        type_(type_name(graph.of(node_.operands[0]).dtype)),
        values_(std::move(expressions)) {
    for (int dim = 0; dim < node_.result().rank(); ++dim) index_.push_back(fmt::format("i{}", dim));
  }

  struct Written {
    std::string code;
    int64_t blocks;
    int64_t room = 0;  // in elements
  };

  Written write() {
    if (node_.kind == Kind::kFold) return fold();
    if (node_.kind == Kind::kSolve) return solve();
    if (node_.kind == Kind::kCholesky) return cholesky();
    const int64_t count = task_.extent(false);
    return {fmt::format("const unsigned each = block * {}u + thread;\nif (each >= {}u) return;\n{}{}", kBlockThreads,
                        count, positions("each", dims_where([](int) { return true; })), elementwise()),
            groups_of(kBlockThreads, count)};
  }

 private:
  template <class Predicate>
  [[nodiscard]] Dims dims_where(Predicate is_wanted) const {
    Dims dims;
    std::ranges::copy_if(task_.order, std::back_inserter(dims),
                         [&](int64_t d) { return is_wanted(static_cast<int>(d)); });
    return dims;
  }

  [[nodiscard]] int64_t count_along(const Dims& dims) const {
    int64_t count = 1;
    for (const int64_t dim : dims) count *= node_.sizes()[dim];
    return count;
  }

  /// Defines the index along each of `dims` from one number that runs over them all.
  [[nodiscard]] std::string positions(std::string_view number, const Dims& dims) const {
    std::string code;
    int64_t stride = 1;
    for (const int64_t dim : dims) {
      const std::string wrap = dim == dims.back() ? "" : fmt::format(" % {}u", node_.sizes()[dim]);
      code += fmt::format("const unsigned {} = {} / {}u{};\n", index_[dim], number, stride, wrap);
      stride *= node_.sizes()[dim];
    }
    return code;
  }

  /// The statements so far, and then this one.
  std::string after_reads(const std::string& statement) { return values_.take() + statement + "\n"; }
  std::string result(int operand = 0) { return values_.element(node_.operands[operand], index_); }
  std::string input(int which) { return values_.read(node_.inputs()[which], index_); }

  std::string elementwise() {
    if (node_.kind == Kind::kGuard) {
      return after_reads(fmt::format("if (!({0} >= {1} && {0} <= {2})) {3} = 0;", input(0), number_text(node_.low),
                                     number_text(node_.high), result()));
    }
    if (node_.kind == Kind::kScatterAdd) {
      index_.back() = values_.choose(node_, index_);
      return after_reads(fmt::format("atomicAdd(&{}, {});", result(), input(0)));
    }
    if (node_.kind != Kind::kRunningSum)
      return after_reads(fmt::format("{} = {};", result(), values_.compute(node_, index_)));
    return fmt::format("double sum = 0;\nfor (unsigned {0} = 0; {0} < {1}u; ++{0}) {{\n{2}}}\n", index_.back(),
                       node_.sizes().back(), after_reads(fmt::format("{} = sum += {};", result(), input(0))));
  }

  Written fold() {
    const bool is_sum = node_.fold == simd::Fold::kSum;
    const std::string_view op = is_sum ? "Sum" : node_.fold == simd::Fold::kMax ? "Max" : "Min";
    const double start = is_sum ? 0 : node_.fold == simd::Fold::kMax ? -HUGE_VAL : HUGE_VAL;
    const std::string step =
        after_reads(node_.inputs().size() == 2 ? fmt::format("total = fma({}, {}, total);", input(0), input(1))
                                               : fmt::format("total = {}::of(total, {});", op, input(0)));
    const int64_t results = task_.extent(false);
    const int64_t in_block = kBlockThreads / task_.lanes;
    const bool lanes_are_neighbours = node_.reduces(static_cast<int>(task_.order.front()));
    const int64_t gap = lanes_are_neighbours ? 1 : in_block;
    using fmt::arg;
    return {
        fmt::format(R"(const unsigned lane = thread / {gap}u % {lanes}u, part = block % {parts}u;
const unsigned each = block / {parts}u * {in_block}u + {slot};
{kept}{type} total = {start};
if (each < {results}u) {{
#pragma unroll 4
for (unsigned term = part * {lanes}u + lane; term < {terms}u; term += {parts}u * {lanes}u) {{
{folded}{step}}}
}}
total = across_lanes<{op}, {lanes}, {gap}>(({type}*)room, lane, total);
if (lane == 0 && each < {results}u) (&{result})[part * {results}u] = total;
)",
                    arg("gap", gap), arg("lanes", task_.lanes), arg("parts", task_.parts), arg("in_block", in_block),
                    arg("slot", lanes_are_neighbours ? fmt::format("thread / {}u", task_.lanes)
                                                     : fmt::format("thread % {}u", in_block)),
                    arg("kept", positions("each", dims_where([&](int dim) { return !node_.reduces(dim); }))),
                    arg("folded", positions("term", dims_where([&](int dim) { return node_.reduces(dim); }))),
                    arg("type", type_), arg("start", number_text(start)), arg("results", results),
                    arg("terms", task_.extent(true)), arg("step", step), arg("op", op), arg("result", result())),
        groups_of(in_block, results) * task_.parts, kBlockThreads};
  }

  /// A lambda of the two core indices.
  std::string of_core(std::string_view more_parameters, const std::string& statement) {
    return fmt::format("[&](unsigned row, unsigned col{}) {{\n{}}}", more_parameters, after_reads(statement));
  }

  Written solve() {
    const int64_t size = node_.sizes().back();
    const int core = node_.free_rank();
    // An upper triangle is a lower one, read from its end.
    index_[core] = node_.upper ? fmt::format("({}u - row)", size - 1) : "row";
    index_[core + 1] = node_.upper ? fmt::format("({}u - col)", size - 1) : "col";
    const View& matrix = node_.inputs().front();
    const Dims batch = dims_where([&](int dim) { return matrix.varies(dim); });
    const Dims sides = dims_where([&](int dim) { return !matrix.varies(dim); });
    const int64_t blocks_each = groups_of(kBlockThreads / kWarp, count_along(sides));
    const std::string a = of_core("", fmt::format("return {};", input(0)));
    const std::string b = of_core("", fmt::format("return {};", input(1)));
    const std::string x =
        of_core(fmt::format(", {} value", type_), fmt::format("if (wanted == side) {} = value;", result()));
    return {fmt::format("const unsigned matrix = block / {0}u, wanted = block % {0}u * {1}u + thread / {2}u;\n"
                        "const unsigned side = wanted < {3}u ? wanted : 0;\n{4}{5}"
                        "solve<{6}, {7}, {8}>(({9}*)room, {10}, {11}, {12});\n",
                        blocks_each, kBlockThreads / kWarp, kWarp, count_along(sides), positions("matrix", batch),
                        positions("side", sides), size, node_.unit_diagonal, matrix.strides[core] == 1, type_, a, b, x),
            count_along(batch) * blocks_each, groups_of(kWarp, size) * kWarp * (kWarp + 1)};
  }

  Written cholesky() {
    const int64_t size = node_.sizes().back();
    index_[node_.free_rank()] = "row";
    index_.back() = "col";
    const std::string a = of_core("", fmt::format("return {};", input(0)));
    const std::string factor = of_core(fmt::format(", {} value", type_), fmt::format("{} = value;", result()));
    return {fmt::format("{}const int error = cholesky<{}>(({}*)room, {}, {});\nif (thread == 0) {} = error;\n",
                        positions("block", task_.order), size, type_, a, factor, result(1)),
            task_.extent(false), 2 * (size + 16)};
  }

  const Task& task_;
  const Node& node_;
  std::string_view type_;
  Expressions values_;
  Expressions::Index index_;
};

}  // namespace

GeneratedKernel generate_kernel(const Graph& graph, const KernelPlan& plan, std::span<const Task> tasks) {
  GeneratedKernel kernel;
  std::string cases;
  int64_t room = 1;
  for (const Task& task : tasks) {
    const auto written = TaskWriter(graph, task, Expressions(graph, plan, kernel.buffers)).write();
    cases += fmt::format("if (blockIdx.x < {}u) {{\nconst unsigned block = blockIdx.x - {}u;\n{}return;\n}}\n",
                         kernel.blocks + written.blocks, kernel.blocks, written.code);
    kernel.blocks += written.blocks;
    room = std::max(room, written.room);
  }
  kernel.source = {fmt::format("Addresses<{}>", kernel.buffers.size()),
                   fmt::format("__shared__ double room[{}];\nconst unsigned thread = threadIdx.x;\n{}", room, cases)};
  return kernel;
}

}  // namespace credence::replay
