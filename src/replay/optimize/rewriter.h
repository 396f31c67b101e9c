#pragma once

#include <functional>

#include "replay/graph/graph.h"

namespace credence::replay {

/// Something for each buffer of a graph that may grow. Until it is set, it is T().
template <class T>
class PerBuffer {
 public:
  T& operator[](size_t buffer) {
    if (buffer >= values_.size()) values_.resize(2 * (buffer + 1));
    return values_[buffer];
  }
  T operator[](size_t buffer) const { return buffer < values_.size() ? values_[buffer] : T(); }

 private:
  std::vector<T> values_;
};

/// Rebuilds a graph node by node. A pass keeps a node, or appends others and redirects its result to theirs.
class Rewriter {
 public:
  explicit Rewriter(Graph& graph) : graph_(graph) {}

  /// Shows each node to `visit`, with earlier redirections applied to its inputs. Then drops dead nodes.
  void run(const std::function<void(Node&)>& visit);

  void keep(Node node) { graph_.nodes.push_back(std::move(node)); }
  /// Readers of `result` read `source` from now on. Those that cannot be rewritten get a copy.
  void redirect(const View& result, const View& source);

  /// Whether nothing writes to the view's buffer from here on, so that reading it can be put off.
  [[nodiscard]] bool is_settled(const View& view) const;
  /// The node that wrote this value, among those appended so far; valid until another is appended.
  const Node* producer(const View& view);

  struct Inlined {
    simd::Map op;
    c10::SmallVector<View, 3> inputs;
  };
  /// If `use` is the only reader of a map, reads each element once, and could do the work itself: that map, with its
  /// inputs in the reader's iteration space. The reader may have it as several operands, `uses` in all.
  std::optional<Inlined> inline_map(const View& use, int uses = 1) {
    return readers_[use.buffer] > uses ? std::nullopt : inline_shared_map(use);
  }
  /// The same, however many readers the map has.
  std::optional<Inlined> inline_shared_map(const View& use);
  /// Notes that the view's buffer has gained readers, so that inline_map() leaves it alone.
  void share(const View& view) { readers_[view.buffer] += 2; }

 private:
  struct Alias {
    View produced;
    View source;
  };

  void substitute(Node& node);
  [[nodiscard]] bool is_settled_since(const View& view, size_t position) const;

  Graph& graph_;
  PerBuffer<std::unique_ptr<Alias>> aliases_;
  PerBuffer<int> writes_left_;
  PerBuffer<int> readers_;
  PerBuffer<std::optional<size_t>> last_writers_;
  size_t indexed_ = 0;
};

/// Removes the nodes whose results nothing needs. Guards, noise and library calls always stay.
void remove_dead_nodes(Graph& graph);

}  // namespace credence::replay
