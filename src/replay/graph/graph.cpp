#include "replay/graph/graph.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <bit>
#include <limits>

namespace credence::replay {
namespace {

View row_major(int buffer, const Dims& sizes) {
  View view{buffer, 0, sizes, Dims(sizes.size(), 0)};
  int64_t stride = 1;
  for (int dim = view.rank() - 1; dim >= 0; stride *= sizes[dim--]) view.strides[dim] = sizes[dim] > 1 ? stride : 0;
  return view;
}

/// Broadcasts the views together, then cuts to size 1 each dimension that none varies in. Returns the uncut shape.
Dims broadcast_and_shrink(c10::SmallVector<View, 3>& views) {
  Dims shape;
  for (const View& view : views) shape = broadcast(shape, view.sizes);
  for (View& view : views) view = view.expand(shape);
  for (int dim = 0; dim < views.front().rank(); ++dim) {
    if (std::ranges::any_of(views, [&](const View& view) { return view.varies(dim); })) continue;
    for (View& view : views) view.sizes[dim] = 1;
  }
  return shape;
}

}  // namespace

void Node::squeeze() {
  for (int dim = free_rank() - 1; dim >= 0; --dim) {
    if (sizes()[dim] != 1) continue;
    for (View& view : operands) view = view.drop(dim);
  }
}

void Node::align(int operand, const View& produced) {
  for (int dim = 0; dim < free_rank(); ++dim) {
    for (int axis = 0; axis < produced.rank(); ++axis) {
      const int64_t size = sizes()[dim];
      const int64_t stride = operands[operand].strides[dim];
      if (stride == 0 || !produced.varies(axis) || produced.strides[axis] % stride != 0) continue;
      const int64_t inner = produced.strides[axis] / stride;
      if (inner == 1 || inner >= size || size % inner != 0) continue;
      for (View& view : operands) {
        view = view.unsqueeze(dim);
        view.sizes[dim] = size / inner;
        view.strides[dim] = view.strides[dim + 1] * inner;
        view.sizes[dim + 1] = inner;
      }
      axis = -1;  // the outer part may cross another axis
    }
  }
}

std::optional<int> matmul_right_operand(const Node& node, int inner) {
  if (node.kind != Kind::kFold || node.operands.size() != 3 || node.reduces(inner)) return std::nullopt;
  const int right = node.operands[1].strides[inner] == 0 ? 2 : 1;
  if (node.operands[3 - right].strides[inner] != 0) return std::nullopt;
  for (int dim = 0; dim < node.free_rank(); ++dim) {
    if (node.result().varies(dim) && !node.operands[right].varies(dim)) return right;
  }
  return std::nullopt;
}

int Graph::add(Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<int>(buffers.size()) - 1;
}

View Graph::allocate(at::ScalarType dtype, const Dims& sizes, Role role) {
  return row_major(add({role, dtype, c10::multiply_integers(sizes)}), sizes);
}

View Graph::constant(const Tensor& contiguous) {
  const int buffer = add({Role::kConstant, contiguous.scalar_type(), contiguous.numel(), contiguous.view(-1)});
  return row_major(buffer, Dims(contiguous.sizes()));
}

View Graph::literal(double value, at::ScalarType dtype) {
  if (dtype == at::kFloat) value = static_cast<float>(value);
  const auto [entry, is_new] = literals_.try_emplace({dtype, std::bit_cast<uint64_t>(value)});
  if (is_new) {
    entry->second = constant(at::scalar_tensor(value, at::dtype(dtype)));
    buffers.back().literal = value;
  }
  return entry->second;
}

View Graph::lower_mask(int64_t side, at::ScalarType dtype) {
  const auto [entry, is_new] = masks_.try_emplace({dtype, side});
  if (is_new) {
    entry->second = constant(at::ones({side, side}, at::dtype(dtype)).tril());
    buffers.back().mask_side = side;
  }
  return entry->second;
}

View Graph::map(simd::Map op, c10::SmallVector<View, 3> inputs) {
  const Dims shape = broadcast_and_shrink(inputs);
  const View result = allocate(of(inputs.front()).dtype, inputs.front().sizes);
  inputs.insert(inputs.begin(), result);
  nodes.push_back({.kind = Kind::kMap, .operands = std::move(inputs), .map = op});
  nodes.back().squeeze();
  return result.expand(shape);
}

View Graph::fold(simd::Fold op, c10::SmallVector<View, 3> inputs, const Dims& dims) {
  const at::ScalarType dtype = of(inputs.front()).dtype;
  Dims shape = broadcast_and_shrink(inputs);
  const Dims space = inputs.front().sizes;
  Dims kept = space;
  int64_t repeats = 1;
  for (const int64_t dim : dims) {
    repeats *= shape[dim] / space[dim];
    shape[dim] = kept[dim] = 1;
  }
  View result = inputs.front();
  if (kept != space) {
    result = allocate(dtype, kept);
    inputs.insert(inputs.begin(), result.expand(space));
    nodes.push_back({.kind = Kind::kFold, .operands = std::move(inputs), .fold = op});
    nodes.back().squeeze();
  } else if (inputs.size() == 2) {
    result = map(simd::Map::kMul, inputs);
  }
  if (op == simd::Fold::kSum && repeats > 1) {
    result = map(simd::Map::kMul, {result, literal(static_cast<double>(repeats), dtype)});
  }
  return result.expand(shape);
}

View Graph::cast(const View& view, at::ScalarType dtype) {
  if (of(view).dtype == dtype) return view;
  if (const auto value = of(view).literal; value && is_real(dtype)) return literal(*value, dtype).expand(view.sizes);
  c10::SmallVector<View, 3> inputs{view};
  broadcast_and_shrink(inputs);
  const View result = allocate(dtype, inputs.front().sizes);
  copy(result, inputs.front());
  return result.expand(view.sizes);
}

void Graph::copy(const View& to, const View& from) {
  Node node{.kind = Kind::kCopy, .operands = {to, from.expand(to.sizes)}};
  node.squeeze();
  // A result that is broadcast is written once.
  for (int dim = node.free_rank() - 1; dim >= 0; --dim) {
    if (node.result().varies(dim)) continue;
    for (View& view : node.operands) view = view.drop(dim);
  }
  nodes.push_back(std::move(node));
}

void Graph::guard(const View& view, double low, double high) {
  nodes.push_back({.kind = Kind::kGuard, .operands = {view}, .results = 0, .low = low, .high = high});
  nodes.back().squeeze();
}

void Graph::guard_finite(const View& view) {
  const double most =
      of(view).dtype == at::kFloat ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  guard(fold(simd::Fold::kSum, {view.compact()}, view.dims()), -most, most);
}

std::optional<simd::Type> kernel_type(at::ScalarType dtype) {
  switch (dtype) {
    case at::kFloat:
      return simd::Type::kFloat;
    case at::kDouble:
      return simd::Type::kDouble;
    case at::kInt:
      return simd::Type::kInt32;
    case at::kLong:
      return simd::Type::kInt64;
    case at::kBool:
      return simd::Type::kBool;
    default:
      return std::nullopt;
  }
}

}  // namespace credence::replay
