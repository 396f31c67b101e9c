#include <ATen/ATen.h>
#include <credence/bijectors/transform_diagonal.h>
#include <credence/core/error.h>
#include <credence/math/functions.h>

#include "bijectors/events.h"
#include "bijectors/parts.h"

namespace credence::bijectors {
namespace {

Tensor checked_diagonal(std::string_view name, const Tensor& matrix) {
  math::square_size("TransformDiagonal", name, matrix, 0);
  return events::diagonal_of(matrix);
}

Tensor with_diagonal(const Tensor& matrix, const Tensor& diagonal) {
  require(diagonal.sizes().back() == matrix.sizes().back(),
          "TransformDiagonal: diag_bijector made {} entries from {}; it must keep their number",
          diagonal.sizes().back(), matrix.sizes().back());
  return at::where(math::identity_like(matrix) != 0, diagonal.unsqueeze(-1), matrix);
}

}  // namespace

TransformDiagonal::TransformDiagonal(Bijector diag_bijector) : bijector_(std::move(diag_bijector)) {
  parts::require_of_vectors("TransformDiagonal", bijector_);
}

Tensor TransformDiagonal::forward(const Tensor& x) const {
  return with_diagonal(x, bijector_.forward(checked_diagonal("x", x)));
}

Tensor TransformDiagonal::inverse(const Tensor& y) const {
  return with_diagonal(y, bijector_.inverse(checked_diagonal("y", y)));
}

Mapped TransformDiagonal::forward_and_log_det(const Tensor& x) const {
  const auto [diagonal, log_det] = bijector_.forward_and_log_det(checked_diagonal("x", x));
  return {with_diagonal(x, diagonal), math::sum_last(log_det, 1 - bijector_.input_rank())};
}

Mapped TransformDiagonal::inverse_and_log_det(const Tensor& y) const {
  const auto [diagonal, log_det] = bijector_.inverse_and_log_det(checked_diagonal("y", y));
  return {with_diagonal(y, diagonal), math::sum_last(log_det, 1 - bijector_.input_rank())};
}

}  // namespace credence::bijectors
