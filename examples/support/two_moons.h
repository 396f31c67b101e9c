#pragma once

#include <ATen/ATen.h>
#include <credence/core/random.h>

#include <numbers>

namespace credence::examples {

/// A point on a noisy half circle, moved by theta [count, 2]. The sign of theta_0 + theta_1 is lost, so the posterior
/// has two crescents.
inline Tensor two_moons(const Tensor& theta, const Generator& generator) {
  const Tensor a = theta.select(1, 0);
  const Tensor b = theta.select(1, 1);
  const Tensor angle = std::numbers::pi * (uniform_noise(a, generator) - 0.5);
  const Tensor radius = 0.1 + 0.01 * normal_noise(a, generator);
  return at::stack({radius * angle.cos() + 0.25 - (a + b).abs() / std::numbers::sqrt2,
                    radius * angle.sin() + (b - a) / std::numbers::sqrt2},
                   1);
}

}  // namespace credence::examples
