#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/math/functions.h>

namespace credence::dist {
namespace {

at::IntArrayRef outer_batch(const Distribution& base, int64_t dims) {
  const at::IntArrayRef batch = base.batch_shape();
  require(dims >= 0 && dims <= std::ssize(batch),
          "Independent: dims is {}; it must be from 0 to the rank of the batch shape {}", dims, batch);
  return batch.slice(0, batch.size() - dims);
}

Shape widened_event(const Distribution& base, int64_t dims) {
  return concatenate(at::IntArrayRef(base.batch_shape()).slice(outer_batch(base, dims).size()), base.event_shape());
}

}  // namespace

Independent::Independent(Distribution base, int64_t dims)
    : Family(outer_batch(base, dims).vec(), widened_event(base, dims), base.parameters()),
      base_(std::move(base)),
      dims_(dims) {}

Tensor Independent::mean() const { return base_.mean(); }
Tensor Independent::variance() const { return base_.variance(); }
Tensor Independent::stddev() const { return base_.stddev(); }
Tensor Independent::mode() const { return base_.mode(); }
Tensor Independent::entropy() const { return math::sum_last(base_.entropy(), dims_); }
Distribution Independent::marginals() const { return base_.marginals(); }

Tensor Independent::covariance() const {
  if (event_shape().size() != 1) lacks("covariance");
  return dims_ == 0 ? base_.covariance() : at::diag_embed(variance());
}

Distribution Independent::map_batch(const BatchMap& map) const { return Independent(base_.map_batch(map), dims_); }

Tensor Independent::draw(at::IntArrayRef shape, const Generator& generator) const {
  return base_.sample(shape, generator);
}

Draw Independent::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const auto [value, log_prob] = base_.sample_and_log_prob(shape, generator);
  return {value, math::sum_last(log_prob, dims_)};
}

Tensor Independent::log_density(const Tensor& value) const { return base_.family().summed_log_density(value, dims_); }

}  // namespace credence::dist
