#include <credence/bijectors/independent.h>
#include <credence/core/error.h>
#include <credence/math/functions.h>

namespace credence::bijectors {

Independent::Independent(Bijector bijector, int64_t reinterpreted_batch_ndims)
    : bijector_(std::move(bijector)), dims_(reinterpreted_batch_ndims) {
  require(dims_ >= 0, "Independent: reinterpreted_batch_ndims is {}; it must not be negative", dims_);
}

Mapped Independent::summed(const Mapped& mapped) const {
  if (mapped.log_det.dim() < dims_) {
    refuse("{}: the batch has shape {}; it must have at least {} dimensions", name(), mapped.log_det.sizes(), dims_);
  }
  return {mapped.value, math::sum_last(mapped.log_det, dims_)};
}

}  // namespace credence::bijectors
