#pragma once

#include <credence/core/tensor.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <string_view>

namespace credence {

/// The indices, from 0, of an element of a contiguous tensor.
inline Shape indices_of(int64_t element, at::IntArrayRef shape) {
  Shape indices(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) indices[axis] = element % shape[axis];
  return indices;
}

/// Such as "factor[1, 0]", or the bare name for a scalar.
inline std::string element_name(std::string_view name, int64_t element, at::IntArrayRef shape) {
  return shape.empty() ? std::string(name) : fmt::format("{}{}", name, indices_of(element, shape));
}

}  // namespace credence
