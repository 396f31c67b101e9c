#pragma once

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/operand.h>
#include <credence/parameters/parameter.h>

#include <numbers>

// What several kernels' formulas have in common.
namespace credence::kernels {

/// The least squared distance that rounding can tell from zero.
inline double resolution_of(const Tensor& squared_distance) {
  return squared_distance.scalar_type() == at::kDouble ? 1e-16 : 1e-10;
}

/// sqrt(scale r^2), held at the resolution and there without a gradient. That will do for a profile that is flat at
/// zero.
inline Tensor floored_distance(const Tensor& squared_distance, double scale) {
  return (squared_distance.clamp_min(resolution_of(squared_distance)) * scale).sqrt();
}

/// The same, but points closer than the resolution coincide.
inline Tensor distance(const Tensor& squared_distance, double scale = 1) {
  return at::where(squared_distance <= resolution_of(squared_distance), 0, floored_distance(squared_distance, scale));
}

/// sqrt(2 variance) cos(angles + phase), for angles [..., n, count]. The noise [..., count, 1] makes the phase uniform.
inline Tensor waves(const Tensor& angles, const Tensor& variance, const Tensor& noise) {
  const Tensor phase = (noise.mT() * (1 / std::numbers::sqrt2)).erf() * std::numbers::pi;
  return (2 * variance).sqrt() * (angles + phase).cos();
}

/// Plus or minus one, from normal noise. Its square has no Monte Carlo error.
inline Tensor signs(const Tensor& noise) { return (noise >= 0).type_as(noise) * 2 - 1; }

/// One-hot rows [..., n, count] for a column of indices [..., n, 1], which it checks.
inline Tensor indicators(const char* owner, const Tensor& column, int64_t count) {
  const Tensor matches = column.detach() == at::arange(count, column.options());
  require_all(matches.any(-1), owner, "index", column.squeeze(-1),
              fmt::format("it must be a whole number from 0 to {}", count - 1));
  return matches.type_as(column);
}

inline void start(Parameter& parameter, double value, const Tensor& like) {
  if (!parameter.is_initialized()) parameter.initialize(at::scalar_tensor(value, like.options()));
}

/// Starts from the given values, or if there are none from `otherwise`, whose dtype and device it takes.
inline void start(Parameter& parameter, const std::vector<double>& given, const Tensor& otherwise) {
  parameter.initialize_if_empty(given.empty() ? otherwise : at::tensor(given, at::kDouble).to(otherwise.options()));
}

inline void check_positive(const char* owner, const char* name, const std::vector<double>& values) {
  for (const double value : values) require_positive(owner, name, value);
}

inline void check_positive(const char* owner, const char* name, std::optional<double> value) {
  require_positive(owner, name, value.value_or(1));
}

inline std::string describe_with(const std::string& first, const std::string& rest) {
  return rest.empty() ? first : first + ", " + rest;
}

}  // namespace credence::kernels
