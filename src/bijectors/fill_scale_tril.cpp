#include <ATen/ATen.h>
#include <credence/bijectors/fill_scale_tril.h>
#include <credence/core/error.h>
#include <credence/math/functions.h>

#include <cmath>

#include "bijectors/events.h"

namespace credence::bijectors {

FillScaleTriL::FillScaleTriL(double diagonal_shift) : diagonal_shift_(diagonal_shift) {
  require(diagonal_shift >= 0 && std::isfinite(diagonal_shift),
          "FillScaleTriL: diagonal_shift is {}; it must be finite and not negative", diagonal_shift);
}

Tensor FillScaleTriL::forward(const Tensor& x) const {
  const Tensor lower = events::fill_lower(x, events::triangle_size(name(), x, 0), 0);
  return lower.tril(-1) + at::diag_embed(math::softplus(events::diagonal_of(lower)) + diagonal_shift_);
}

Tensor FillScaleTriL::inverse(const Tensor& y) const {
  math::square_size(name(), "y", y, 0);
  const Tensor lower = y.tril(-1) + at::diag_embed(math::inverse_softplus(events::diagonal_of(y) - diagonal_shift_));
  return events::nan_unless(events::is_lower(y), events::lower_entries(lower, 0), 1);
}

Mapped FillScaleTriL::forward_and_log_det(const Tensor& x) const {
  const Tensor counting = at::arange(events::triangle_size(name(), x, 0), x.options().dtype(at::kLong));
  const Tensor diagonal = x.index_select(-1, at::floor_divide(counting * (counting + 3), 2));
  return {forward(x), -math::softplus(-diagonal).sum(-1)};
}

}  // namespace credence::bijectors
