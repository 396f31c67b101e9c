#include <ATen/ATen.h>
#include <credence/bijectors/fill_scale_tril.h>
#include <credence/core/error.h>
#include <credence/math/functions.h>

#include <cmath>

namespace credence::bijectors {
namespace {

int64_t side_of_triangle(const Tensor& x) {
  const int64_t count = x.dim() == 0 ? 0 : x.sizes().back();
  const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(2 * count)));
  require(side > 0 && side * (side + 1) == 2 * count,
          "FillScaleTriL: x has shape {}; its last size must be d (d + 1) / 2 for some d", x.sizes());
  return side;
}

/// The position in the vector at which each row starts.
Tensor row_starts(const Tensor& counting) { return at::floor_divide(counting * (counting + 1), 2); }

Tensor count_to(int64_t end, const Tensor& like) { return at::arange(end, like.options().dtype(at::kLong)); }

}  // namespace

FillScaleTriL::FillScaleTriL(double diagonal_shift) : diagonal_shift_(diagonal_shift) {
  require(diagonal_shift >= 0 && std::isfinite(diagonal_shift),
          "FillScaleTriL: diagonal_shift is {}; it must be finite and not negative", diagonal_shift);
}

Tensor FillScaleTriL::forward(const Tensor& x) const {
  const int64_t side = side_of_triangle(x);
  const Tensor counting = count_to(side, x);
  const Tensor positions = (row_starts(counting).unsqueeze(1) + counting).flatten();
  const Tensor square = x.index_select(-1, positions).unflatten(-1, {side, side});
  return square.tril(-1) + at::diag_embed(math::softplus(square.diagonal(0, -2, -1)) + diagonal_shift_);
}

Tensor FillScaleTriL::inverse(const Tensor& y) const {
  require(y.dim() >= 2 && y.sizes().back() == y.sizes()[y.dim() - 2],
          "FillScaleTriL: y has shape {}; it must be square", y.sizes());
  const int64_t side = y.sizes().back();
  const Tensor square = y.tril(-1) + at::diag_embed(math::inverse_softplus(y.diagonal(0, -2, -1) - diagonal_shift_));
  const Tensor indices = at::tril_indices(side, side, 0, y.options().dtype(at::kLong));
  return square.flatten(-2).index_select(-1, indices[0] * side + indices[1]);
}

Mapped FillScaleTriL::forward_and_log_det(const Tensor& x) const {
  const Tensor counting = count_to(side_of_triangle(x), x);
  return {forward(x), -math::softplus(-x.index_select(-1, row_starts(counting) + counting)).sum(-1)};
}

}  // namespace credence::bijectors
