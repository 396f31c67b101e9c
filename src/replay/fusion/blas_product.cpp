#include "replay/fusion/blas_product.h"

#include <ATen/ATen.h>
#include <ATen/TensorUtils.h>

#include <algorithm>

namespace credence::replay {
namespace {

/// The dimensions of result = a b by their part in it, each from the outermost.
struct ProductDims {
  Dims batch, rows, cols, depth;

  explicit ProductDims(const Node& node) {
    const View& result = node.operands[0];
    const View& a = node.operands[1];
    const View& b = node.operands[2];
    Dims dims = result.dims();
    const View& larger = a.distinct() > b.distinct() ? a : b;
    std::ranges::sort(dims, std::greater(), [&](int64_t d) { return std::pair(result.strides[d], larger.strides[d]); });
    for (const int64_t dim : dims) {
      const bool is_a_row = b.strides[dim] == 0;
      if (result.strides[dim] == 0 || is_a_row == (a.strides[dim] == 0)) {
        (result.strides[dim] == 0 ? depth : batch).push_back(dim);
        continue;
      }
      Dims& side = is_a_row ? rows : cols;
      const auto continues = [&](const View& v) { return v.strides[side.back()] == v.strides[dim] * v.sizes[dim]; };
      if (!side.empty() && !(continues(result) && continues(is_a_row ? a : b))) batch.append(std::exchange(side, {}));
      side.push_back(dim);
    }
  }
};

int64_t size_along(const Node& node, const Dims& dims) {
  int64_t size = 1;
  for (const int64_t dim : dims) size *= node.sizes()[dim];
  return size;
}

}  // namespace

bool is_blas_product(const Node& node) {
  constexpr int64_t kLeastTerms = 1 << 23;
  constexpr int64_t kLeastSide = 12;
  if (node.kind != Kind::kFold || node.operands.size() != 3 || node.result().numel() < kLeastTerms) return false;
  const ProductDims dims(node);
  return std::min({size_along(node, dims.rows), size_along(node, dims.cols), size_along(node, dims.depth)}) >=
         kLeastSide;
}

void multiply_by_blas(const Node& node, std::span<const Tensor> operands) {
  const ProductDims dims(node);
  const auto arranged = [&](const Tensor& operand, const Dims& first, const Dims& second) {
    Dims sizes;
    Dims strides;
    for (const Dims& group : {dims.batch, first, second}) {
      for (const int64_t dim : group) sizes.push_back(operand.size(dim)), strides.push_back(operand.stride(dim));
    }
    const Shape merged{size_along(node, dims.batch), size_along(node, first), size_along(node, second)};
    return std::pair(operand.as_strided(sizes, strides), merged);
  };
  const auto matrices = [](const std::pair<Tensor, Shape>& each) { return each.first.reshape(each.second); };
  const Tensor a = matrices(arranged(operands[1], dims.rows, dims.depth));
  const Tensor b = matrices(arranged(operands[2], dims.depth, dims.cols));
  const auto [result, shape] = arranged(operands[0], dims.rows, dims.cols);
  const bool is_direct = at::detail::computeStride(result.sizes(), result.strides(), shape).has_value();
  Tensor out = is_direct ? result.view(shape) : at::empty(shape, result.options());
  if (dims.batch.empty()) {
    Tensor only = out[0];
    at::mm_out(only, a[0], b[0]);
  } else {
    at::bmm_out(out, a, b);
  }
  if (!is_direct) result.copy_(out.view(result.sizes()));
}

}  // namespace credence::replay
