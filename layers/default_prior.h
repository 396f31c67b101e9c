#pragma once

#include <ATen/ATen.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/normal.h>
#include <credence/math/functions.h>

namespace credence::layers {

/// KL(q || N(0, I)), if no prior is given and q is made of normals. Making that prior, and dividing by its scale,
/// would double the operations of an eager step.
inline std::optional<Tensor> kl_to_default_prior(const Distribution& q, const std::optional<Distribution>& given) {
  const Distribution base = q.is<dist::Independent>() ? q.as<dist::Independent>().base() : q;
  if (given || !base.is<dist::Normal>()) return std::nullopt;
  const auto normal = base.as<dist::Normal>();
  const Tensor& scale = normal.scale();
  const Tensor each = (normal.loc() * normal.loc() + scale * scale - 1) * 0.5 - scale.log();
  return math::sum_last(each, std::ssize(q.event_shape()));
}

}  // namespace credence::layers
