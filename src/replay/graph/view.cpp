#include "replay/graph/view.h"

#include <algorithm>
#include <utility>

namespace credence::replay {

int64_t View::numel() const {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

int64_t View::distinct() const {
  int64_t count = 1;
  for (int dim = 0; dim < rank(); ++dim) count *= varies(dim) ? sizes[dim] : 1;
  return count;
}

Dims View::dims() const {
  Dims all;
  for (int dim = 0; dim < rank(); ++dim) all.push_back(dim);
  return all;
}

View View::compact() const {
  View result = *this;
  for (int dim = 0; dim < rank(); ++dim) result.sizes[dim] = varies(dim) ? sizes[dim] : 1;
  return result;
}

View View::expand(const Dims& shape) const {
  View result{buffer, offset, shape, Dims(shape.size(), 0)};
  const int added = result.rank() - rank();
  for (int dim = 0; dim < rank(); ++dim) result.strides[added + dim] = varies(dim) ? strides[dim] : 0;
  return result;
}

View View::unsqueeze(int dim) const {
  View result = *this;
  result.sizes.insert(result.sizes.begin() + dim, 1);
  result.strides.insert(result.strides.begin() + dim, 0);
  return result;
}

View View::drop(int dim) const {
  View result = *this;
  result.sizes.erase(result.sizes.begin() + dim);
  result.strides.erase(result.strides.begin() + dim);
  return result;
}

View View::swap(int a, int b) const {
  View result = *this;
  std::swap(result.sizes[a], result.sizes[b]);
  std::swap(result.strides[a], result.strides[b]);
  return result;
}

View View::narrow(int dim, int64_t start, int64_t length) const {
  View result = *this;
  result.offset += start * strides[dim];
  result.sizes[dim] = length;
  return result;
}

View View::permute(const Dims& order) const {
  View result{buffer, offset, {}, {}};
  for (const int64_t dim : order) {
    result.sizes.push_back(sizes[dim]);
    result.strides.push_back(strides[dim]);
  }
  return result;
}

Dims broadcast(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Dims shape = a;
  for (size_t dim = 0; dim < b.size(); ++dim) {
    int64_t& size = shape[a.size() - b.size() + dim];
    size = std::max(size, b[dim]);
  }
  return shape;
}

std::optional<View> through(const View& use, const View& produced, const View& source) {
  View result{source.buffer, source.offset, use.sizes, Dims(use.sizes.size(), 0)};
  // Read the offset and each stride as digits over the axes. The map is linear if no digit ever carries.
  for (int axis = 0; axis < produced.rank(); ++axis) {
    if (!produced.varies(axis)) continue;
    const auto digit = [&](int64_t position) { return position / produced.strides[axis] % produced.sizes[axis]; };
    int64_t furthest = digit(use.offset);
    result.offset += furthest * source.strides[axis];
    for (int dim = 0; dim < use.rank(); ++dim) {
      if (!use.varies(dim)) continue;
      furthest += digit(use.strides[dim]) * (use.sizes[dim] - 1);
      result.strides[dim] += digit(use.strides[dim]) * source.strides[axis];
    }
    if (furthest >= produced.sizes[axis]) return std::nullopt;
  }
  return result;
}

std::optional<int> follow_axis(const View& use, const View& produced, int axis) {
  View index{-1, 0, produced.sizes, Dims(produced.sizes.size(), 0)};
  index.strides[axis] = 1;
  const auto seen = through(use, produced, index);
  if (!seen || seen->distinct() != produced.sizes[axis]) return std::nullopt;
  for (int dim = 0; dim < use.rank(); ++dim) {
    if (use.strides[dim] == produced.strides[axis] && use.sizes[dim] == produced.sizes[axis]) return dim;
  }
  return std::nullopt;
}

}  // namespace credence::replay
