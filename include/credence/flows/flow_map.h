#pragma once

#include <credence/bijectors/bijector.h>

#include <functional>

namespace credence::flows {

/// Forward is from the base distribution to the data, as in sampling.
enum class Direction : uint8_t { kForward, kInverse };

/// What a step computes, apart from its module: an invertible map of vectors [..., size], which may depend on a
/// context [..., c]. The formula reads no tensor but its arguments, so that the weights can be copied or converted.
struct FlowMap {
  using Weights = std::vector<Tensor>;
  /// The point has the whole batch shape. The log-determinant need only broadcast to it.
  using Formula = std::function<Mapped(const Weights&, const Tensor& point, const Tensor& context, Direction)>;

  std::string name;
  int64_t size;
  Weights weights;
  Formula formula;
  bool is_pure = true;

  /// The context may be undefined.
  [[nodiscard]] Mapped operator()(const Tensor& point, const Tensor& context, Direction direction) const;
  [[nodiscard]] Bijector bijector(const Tensor& context = {}) const;
};

/// y = shift + exp(log_scale) x, for vectors [size].
FlowMap affine_map(std::string name, const Tensor& shift, const Tensor& log_scale);

}  // namespace credence::flows
