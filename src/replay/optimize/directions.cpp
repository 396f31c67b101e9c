#include "replay/optimize/directions.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace credence::replay {
namespace {

// Rough costs, in vector operations.
constexpr double kRowCost = 2;          // starting a row
constexpr double kAcrossLanesCost = 3;  // summing the lanes of a vector
constexpr double kCallCost = 25;
constexpr double kTransposeCost = 3;  // for each vector moved
constexpr int64_t kCacheBytes = 1 << 19;
constexpr size_t kMostReaders = 32;  // of one buffer; counting more would make the search quadratic

/// The least of the kernels' costs plus the transposes' is hard to find. This starts from the best for each node in
/// turn, and then tries to push each transpose out of the graph by turning the nodes on one side of it.
class Directions {
 public:
  explicit Directions(const Graph& graph)
      : graph_(graph),
        choices_(graph.nodes.size()),
        chosen_(graph.nodes.size(), -1),
        inner_(chosen_),
        is_turned_(graph.nodes.size()),
        links_(graph.buffers.size()) {
    for (int n = 0; n < std::ssize(graph.nodes); ++n) {
      const Node& node = graph.nodes[n];
      for (int i = node.results; i < std::ssize(node.operands); ++i) link_reader(n, i);
      if (!has_direction(node)) continue;
      links_[node.result().buffer].producer = n;
      links_[node.result().buffer].cost.reset();
      for (int dim = node.free_rank() - 1; dim >= 0; --dim) {
        if (can_run_along(node, dim)) choices_[n].push_back({dim, kernel_cost(node, dim)});
      }
      if (!choices_[n].empty()) choose(n, 0);
      for (int choice = 1; choice < std::ssize(choices_[n]); ++choice) {
        const int before = chosen_[n];
        if (turn(n, choice) >= 0) choose(n, before);
      }
    }
  }

  std::vector<Direction> run() {
    constexpr int kSweeps = 3;
    for (int sweep = 0; sweep < kSweeps && improve(); ++sweep) {
    }
    std::vector<Direction> directions(graph_.nodes.size());
    for (int n = 0; n < std::ssize(directions); ++n) directions[n] = {inner(n), contiguous(n)};
    return directions;
  }

 private:
  struct Choice {
    int dim;
    double cost;
  };
  struct Reader {
    int node;
    const View* view;
    int64_t elements;    // distinct ones
    double transposing;  // the cost
  };
  struct Links {
    int producer = -1;  // if its layout is open
    std::vector<Reader> readers;
    std::optional<double> cost;  // of its transposes, while the nodes around it stay as they are
  };
  struct Turn {
    int node;
    int choice;
  };

  void link_reader(int n, int operand) {
    const View& view = graph_.nodes[n].operands[operand];
    const Buffer& buffer = graph_.of(view);
    if (buffer.role == Role::kConstant && buffer.numel * buffer.width() <= kCacheBytes) return;  // transposed once
    std::vector<Reader>& readers = links_[view.buffer].readers;
    if (view.distinct() <= 1 || readers.size() == kMostReaders) return;
    readers.push_back({n, &view, view.distinct(), transposing(view)});
    links_[view.buffer].cost.reset();
  }

  static bool can_run_along(const Node& node, int dim) {
    // A solve vectorises over right-hand sides that share their matrix.
    if (node.kind == Kind::kSolve) return !node.operands[1].varies(dim) && node.operands[2].varies(dim);
    return std::ranges::any_of(node.inputs(), [&](const View& view) { return view.varies(dim); });
  }

  [[nodiscard]] double lanes(const View& view) const {
    return static_cast<double>(simd::lanes(real_type(graph_.of(view).dtype)));
  }

  /// The elements that one loop along `inner` covers, with the dimensions that continue it in every input.
  [[nodiscard]] int64_t run_length(const Node& node, int inner) const {
    const auto continues = [&](const View& view, int dim, int64_t length) {
      const bool is_open = links_[view.buffer].producer >= 0 && view.distinct() == graph_.of(view).numel;
      if (is_open || view.strides[inner] > 1) return view.varies(dim) == view.varies(inner);
      return view.strides[dim] == view.strides[inner] * length;
    };
    int64_t length = 1;
    for (const int64_t dim : run_along(node, inner, continues)) length *= node.sizes()[dim];
    return length;
  }

  [[nodiscard]] double kernel_cost(const Node& node, int inner) const {
    const auto length = static_cast<double>(run_length(node, inner));
    const double vectors = std::ceil(length / lanes(node.result()));
    const bool in_registers = node.kind == Kind::kSolve || matmul_right_operand(node, inner);
    // Tiles cut a long row into pieces of about eight vectors, so more length than that gains nothing.
    const double overhead = (kRowCost + (node.reduces(inner) ? kAcrossLanesCost : 0)) * std::max(vectors / 8, 1.0);
    const double row =
        in_registers ? 0.4 * std::max(vectors, 1.5) : (vectors * static_cast<double>(node.passes())) + overhead;
    return row * static_cast<double>(node.result().numel()) / length;
  }

  [[nodiscard]] int inner(int n) const { return inner_[n]; }

  void choose(int n, int choice) {
    chosen_[n] = choice;
    inner_[n] = choices_[n][choice].dim;
    for (const View& view : graph_.nodes[n].operands) links_[view.buffer].cost.reset();
  }

  /// The recorded stride that should become 1 for this reader; 0 if any layout serves.
  [[nodiscard]] int64_t wanted_stride(const Reader& reader) const {
    if (inner(reader.node) >= 0) return reader.view->strides[inner(reader.node)];
    const Node& node = graph_.nodes[reader.node];
    if (node.is_opaque()) return 1;
    if (node.kind != Kind::kCopy || links_[reader.view->buffer].producer < 0) return 0;
    const auto dense = std::ranges::find(node.result().strides, 1);
    return dense == node.result().strides.end() ? 0 : reader.view->strides[dense - node.result().strides.begin()];
  }

  /// The recorded stride that is 1 in the buffer as it will lie; 0 if its first reader may choose.
  [[nodiscard]] int64_t unit_stride(int buffer) const {
    const int producer = links_[buffer].producer;
    if (producer < 0) return graph_.buffers[buffer].role == Role::kConstant ? 0 : 1;
    return inner(producer) < 0 ? 1 : graph_.nodes[producer].result().strides[inner(producer)];
  }

  [[nodiscard]] double transposing(const View& view) const {
    return kCallCost + (kTransposeCost * static_cast<double>(view.distinct()) / lanes(view));
  }

  /// Readers of the same elements in the same direction share a transpose.
  [[nodiscard]] double transposes_cost(int buffer) const {
    int64_t unit = unit_stride(buffer);
    c10::SmallVector<std::array<int64_t, 3>, 4> made;
    double cost = 0;
    for (const Reader& reader : links_[buffer].readers) {
      const int64_t stride = wanted_stride(reader);
      const std::array copy = {stride, reader.view->offset, reader.elements};
      if (unit == 0) unit = stride;
      if (stride == 0 || stride == unit || std::ranges::count(made, copy) > 0) continue;
      made.push_back(copy);
      cost += reader.transposing;
    }
    return cost;
  }

  [[nodiscard]] double cost_around(int n) {
    const auto& operands = graph_.nodes[n].operands;
    double cost = choices_[n][chosen_[n]].cost;
    for (const View& view : operands) {
      if (std::ranges::find(operands, view.buffer, &View::buffer) != &view) continue;
      std::optional<double>& known = links_[view.buffer].cost;
      if (!known) known = transposes_cost(view.buffer);
      cost += *known;
    }
    return cost;
  }

  /// Gives the change in cost.
  double turn(int n, int choice) {
    const double before = cost_around(n);
    choose(n, choice);
    return cost_around(n) - before;
  }

  /// Queues the turns with which the neighbours of `n` would run along the same elements as it does.
  void follow(int n, std::vector<Turn>& queue) const {
    for (const View& view : graph_.nodes[n].operands) {
      const int64_t stride = view.strides[inner(n)];
      const auto offer = [&](int other, const View& seen) {
        if (is_turned_[other] != 0) return;
        const auto& choices = choices_[other];
        const auto same = std::ranges::find(choices, stride, [&](const Choice& c) { return seen.strides[c.dim]; });
        if (same == choices.end() || same - choices.begin() == chosen_[other]) return;
        if (same->cost < choices[chosen_[other]].cost + transposing(seen))
          queue.push_back({other, static_cast<int>(same - choices.begin())});
      };
      if (stride == 0) continue;
      const Links& links = links_[view.buffer];
      if (links.producer >= 0) offer(links.producer, graph_.nodes[links.producer].result());
      for (const Reader& reader : links.readers) offer(reader.node, *reader.view);
    }
  }

  /// Turns a node, then its neighbours, then theirs, and keeps as many of those turns as cost least.
  bool spread(Turn first) {
    constexpr size_t kMostTurns = 96;
    constexpr double kLeastGain = 1;
    std::vector<Turn> queue = {first};
    std::vector<Turn> undo;
    size_t kept = 0;
    double change = 0;
    double best = -kLeastGain;
    for (size_t next = 0; next < queue.size() && undo.size() < kMostTurns; ++next) {
      const auto [n, choice] = queue[next];
      if (std::exchange(is_turned_[n], 1) != 0) continue;
      undo.push_back({n, chosen_[n]});
      change += turn(n, choice);
      if (change < best) best = change, kept = undo.size();
      follow(n, queue);
    }
    for (const Turn& made : undo) is_turned_[made.node] = 0;
    for (; undo.size() > kept; undo.pop_back()) choose(undo.back().node, undo.back().choice);
    return kept > 0;
  }

  bool improve() {
    bool improved = false;
    for (int n = 0; n < std::ssize(choices_); ++n) {
      for (int choice = 0; choice < std::ssize(choices_[n]); ++choice) {
        if (choice != chosen_[n] && choices_[n][choice].cost < cost_around(n)) improved |= spread({n, choice});
      }
    }
    return improved;
  }

  /// A fold across its vectors stores numbers one by one, so its result can lie as its first reader wants.
  [[nodiscard]] int contiguous(int n) const {
    const Node& node = graph_.nodes[n];
    if (inner(n) < 0 || !node.reduces(inner(n))) return inner(n);
    const Dims& strides = node.result().strides;
    for (const Reader& reader : links_[node.result().buffer].readers) {
      const auto dim = std::ranges::find(strides, wanted_stride(reader));
      if (dim != strides.end() && *dim != 0) return static_cast<int>(dim - strides.begin());
    }
    return -1;
  }

  const Graph& graph_;
  std::vector<c10::SmallVector<Choice, 3>> choices_;  // for each node
  std::vector<int> chosen_;                           // of those; -1 if there are none
  std::vector<int> inner_;                            // its dimension
  std::vector<uint8_t> is_turned_;                    // by the present spread()
  std::vector<Links> links_;                          // for each buffer
};

}  // namespace

std::vector<Direction> choose_directions(const Graph& graph) { return Directions(graph).run(); }

}  // namespace credence::replay
