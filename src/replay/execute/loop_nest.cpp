#include "replay/execute/loop_nest.h"

#include <algorithm>

namespace credence::replay {
namespace {

class LoopPlanner {
 public:
  LoopPlanner(const Graph& graph, const Node& node) : graph_(graph), node_(node), type_(type_of(0)) {
    for (size_t i = 0; i < node.operands.size(); ++i) nest_.offsets[i] = node.operands[i].offset;
    const bool has_inner = has_direction(node);
    for (int dim = 0; dim < node.free_rank(); ++dim) {
      if (has_inner && dim == node.free_rank() - 1) {
        cols_ = axis_of(dim);
      } else if (node.sizes()[dim] > 1) {
        axes_.push_back(axis_of(dim));
      }
    }
    merge_axes(has_inner);
  }

  LoopNest plan() && {
    switch (node_.kind) {
      case Kind::kMap:
        plan_map();
        break;
      case Kind::kFold:
        plan_fold();
        break;
      case Kind::kCopy:
        plan_copy();
        break;
      case Kind::kRunningSum:
        depth_ = axis_of(node_.free_rank());
        rows_ = take_any();
        nest_.kernel = simd::running_sum_kernel(type_);
        break;
      case Kind::kSolve:
      case Kind::kCholesky:
        plan_triangular();
        break;
      default:
        plan_indexing();
    }
    nest_.loop.rows = rows_.size;
    nest_.loop.depth = depth_.size;
    nest_.loop.cols = cols_.size;
    for (size_t i = 0; i < simd::kMaxOperands; ++i) {
      nest_.loop.strides[i] = {rows_.strides[i], depth_.strides[i], cols_.strides[i]};
    }
    // Loops that fold go innermost, so that each result is finished while it is in the cache.
    std::ranges::stable_partition(axes_, [](const Axis& axis) { return axis.strides[0] != 0; });
    nest_.outer = std::move(axes_);
    return std::move(nest_);
  }

 private:
  [[nodiscard]] simd::Type type_of(size_t operand) const {
    return kernel_type(graph_.of(node_.operands[operand]).dtype).value_or(simd::Type::kBool);
  }

  [[nodiscard]] Axis axis_of(int dim) const {
    Axis axis{node_.sizes()[dim], {}, dim};
    for (size_t i = 0; i < node_.operands.size(); ++i) axis.strides[i] = node_.operands[i].strides[dim];
    return axis;
  }

  [[nodiscard]] bool is_ordered(const Axis& axis) const {
    return node_.triangle && (axis.dim == node_.triangle->above || axis.dim == node_.triangle->below);
  }

  /// Merges into `inner` an axis that continues it in every operand, if there is one.
  bool absorb(Axis& inner) {
    const auto outer = std::ranges::find_if(axes_, [&](const Axis& axis) {
      return &axis != &inner && !is_ordered(axis) && !is_ordered(inner) &&
             std::ranges::equal(axis.strides, inner.strides, [&](int64_t a, int64_t b) { return a == b * inner.size; });
    });
    if (outer == axes_.end()) return false;
    inner.size *= outer->size;
    inner.dim = -1;
    axes_.erase(outer);
    return true;
  }

  void merge_axes(bool has_inner) {
    while (has_inner && absorb(cols_)) {
    }
    for (size_t i = 0; i < axes_.size();) i = absorb(axes_[i]) ? 0 : i + 1;
  }

  /// Removes and gives the best axis that `fits`: one of a triangle's, or else the longest.
  template <class Predicate>
  Axis take(const Predicate& fits) {
    const auto merit = [&](const Axis& axis) { return std::tuple(fits(axis), is_ordered(axis), axis.size); };
    const auto best = std::ranges::max_element(axes_, {}, merit);
    if (best == axes_.end() || !fits(*best)) return {};
    const Axis axis = *best;
    axes_.erase(best);
    return axis;
  }

  Axis take_any() {
    return take([](const Axis&) { return true; });
  }

  void plan_map() {
    unsigned fixed = 0;
    const bool is_scalar = cols_.size == 1 && axes_.empty();
    for (size_t i = 1; i < node_.operands.size(); ++i) {
      if (is_scalar || (cols_.size > 1 && cols_.strides[i] == 0)) fixed |= 1U << (i - 1);
    }
    rows_ = take_any();
    nest_.kernel = simd::map_kernel(type_, node_.map, fixed);
  }

  [[nodiscard]] simd::Triangle triangle_of(const Axis& i, const Axis& j) const {
    if (!node_.triangle || !is_ordered(i) || !is_ordered(j)) return simd::Triangle::kFull;
    return i.dim == node_.triangle->above ? simd::Triangle::kLower : simd::Triangle::kUpper;
  }

  void plan_fold() {
    depth_ = take([](const Axis& axis) { return axis.strides[0] == 0; });
    if (node_.operands.size() == 3 && cols_.strides[1] == 0) {
      const auto shares_right = [](const Axis& axis) { return axis.strides[0] != 0 && axis.strides[2] == 0; };
      rows_ = take(shares_right);
      Axis batch = take(shares_right);
      // The rows of a block should share the left factor's cache lines.
      constexpr int64_t kEnoughRows = 12;
      if (batch.strides[1] == 1 && batch.size >= kEnoughRows && !is_ordered(rows_)) std::swap(rows_, batch);
      nest_.loop.batches = batch.size;
      nest_.loop.out_batch = batch.strides[0];
      nest_.loop.a_batch = batch.strides[1];
      nest_.kernel = simd::matmul_kernel(type_);
      nest_.loop.row_depth = triangle_of(rows_, depth_);
      nest_.loop.depth_col = triangle_of(depth_, cols_);
      nest_.loop.row_col = triangle_of(rows_, cols_);
      return;
    }
    rows_ = take([](const Axis& axis) { return axis.strides[0] != 0; });
    const int inputs = static_cast<int>(node_.inputs().size());
    unsigned fixed = 0;
    for (int i = 1; i < inputs; ++i) fixed |= cols_.strides[i + 1] == 0 ? 1U << i : 0;
    nest_.kernel = simd::fold_kernel(type_, node_.fold, inputs, fixed, cols_.strides[0] == 0);
  }

  void plan_copy() {
    constexpr int64_t kShort = 4;
    const auto is_run = [](size_t operand) {
      return [operand](const Axis& axis) { return axis.strides[operand] == 1 && axis.size >= kShort; };
    };
    nest_.kernel = simd::copy_kernel(type_, type_of(1));
    cols_ = take(is_run(0));
    if (cols_.strides[1] > 1 && type_ == type_of(1) && is_real(graph_.of(node_.result()).dtype)) {
      rows_ = take(is_run(1));
      if (rows_.size > 1) nest_.kernel = simd::transpose_kernel(type_);
    }
    if (cols_.size == 1) cols_ = take_any();
    if (rows_.size == 1) rows_ = take_any();
  }

  void plan_triangular() {
    rows_ = axis_of(node_.free_rank());
    depth_ = axis_of(node_.free_rank() + 1);
    nest_.kernel =
        node_.kind == Kind::kSolve ? simd::solve_kernel(type_, node_.unit_diagonal) : simd::cholesky_kernel(type_);
    if (!node_.upper) return;
    // An upper triangular system is a lower one read from its far corner.
    for (Axis* axis : {&rows_, &depth_}) {
      for (size_t i = 0; i < simd::kMaxOperands; ++i) {
        nest_.offsets[i] += (axis->size - 1) * axis->strides[i];
        axis->strides[i] = -axis->strides[i];
      }
    }
  }

  void plan_indexing() {
    depth_ = axis_of(node_.free_rank());
    rows_ = take([](const Axis& axis) { return axis.strides[2] != 0; });
    cols_ = take([](const Axis& axis) { return axis.strides[2] == 0; });
    nest_.kernel = node_.kind == Kind::kGather ? simd::gather_kernel(type_) : simd::scatter_add_kernel(type_);
  }

  const Graph& graph_;
  const Node& node_;
  simd::Type type_;
  std::vector<Axis> axes_;  // those not yet given to the kernel
  Axis rows_;
  Axis depth_;
  Axis cols_;
  LoopNest nest_;
};

}  // namespace

LoopNest plan_loops(const Graph& graph, const Node& node) { return LoopPlanner(graph, node).plan(); }

}  // namespace credence::replay
