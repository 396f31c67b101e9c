#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace credence {

using at::Tensor;
using Shape = std::vector<int64_t>;

/// A source of randomness. When empty, LibTorch's global generator is used.
using Generator = std::optional<at::Generator>;

}  // namespace credence
