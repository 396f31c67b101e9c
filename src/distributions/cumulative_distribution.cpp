#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/cumulative_distribution.h>

#include "bijectors/events.h"

namespace credence::bijectors {

CumulativeDistribution::CumulativeDistribution(Distribution distribution) : distribution_(std::move(distribution)) {
  require(distribution_.event_shape().empty(),
          "CumulativeDistribution: distribution is {}; its event must be a single number", distribution_);
}

Tensor CumulativeDistribution::forward(const Tensor& x) const { return distribution_.cdf(x); }

Tensor CumulativeDistribution::inverse(const Tensor& y) const {
  const Tensor inside = (y >= 0).logical_and(y <= 1);  // quantile() refuses anything else
  return events::nan_unless(inside, distribution_.quantile(at::where(inside, y, 0.5)));
}

Mapped CumulativeDistribution::forward_and_log_det(const Tensor& x) const {
  return {forward(x), distribution_.log_prob(x)};
}

Mapped CumulativeDistribution::inverse_and_log_det(const Tensor& y) const {
  const Tensor x = inverse(y);
  return {x, -distribution_.log_prob(x)};
}

}  // namespace credence::bijectors
