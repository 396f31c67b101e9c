#include <ATen/ATen.h>
#include <credence/bijectors/scale_matvec.h>
#include <credence/core/error.h>
#include <credence/math/linear_algebra.h>

#include "bijectors/events.h"
#include "bijectors/formulas.h"

namespace credence::bijectors {
namespace {

Tensor unit_lower(const Tensor& lower_upper) { return lower_upper.tril(-1) + math::identity_like(lower_upper); }

}  // namespace

ScaleMatvec::ScaleMatvec(const char* name, const char* scale_name, const Tensor& scale, int64_t rank, Validate validate)
    : PureTransform(name, 1, 1, unify(name, {scale})), rank_(rank) {
  math::vector_size(name, scale_name, scale);
  if (rank == 2) math::square_size(name, scale_name, scale, 0);
  if (validate == Validate::kNo) return;
  require_finite(name, scale_name, parameter(0));
  require_nonzero(name, fmt::format("{}{}", rank == 2 ? "the diagonal of " : "", scale_name), pivots());
}

std::vector<Tensor> ScaleMatvec::operands(std::string_view name, const Tensor& vectors) const {
  const at::IntArrayRef shape = parameter(0).sizes().slice(0, parameter(0).dim() - rank_ + 1);
  if (vectors.dim() == 0 || vectors.sizes().back() != shape.back() || !broadcast_shapes(vectors.sizes(), shape)) {
    refuse("{}: {} has shape {}; it must end in {} and broadcast with {}", this->name(), name, vectors.sizes(),
           shape.back(), shape);
  }
  return unify(this->name(), {parameter(0), vectors});
}

Tensor ScaleMatvec::pivots() const { return rank_ == 1 ? parameter(0) : events::diagonal_of(parameter(0)); }

Tensor ScaleMatvec::log_det_like(const Tensor& vectors) const {
  return pivots().type_as(vectors).abs().log().sum(-1).expand_as(vectors.select(-1, 0));
}

Tensor ScaleMatvec::forward(const Tensor& x) const {
  const std::vector<Tensor> both = operands("x", x);
  return multiply(both[0], both[1]);
}

Tensor ScaleMatvec::inverse(const Tensor& y) const {
  const std::vector<Tensor> both = operands("y", y);
  return solve(both[0], both[1]);
}

Mapped ScaleMatvec::forward_and_log_det(const Tensor& x) const {
  const Tensor y = forward(x);
  return {y, log_det_like(y)};
}

Mapped ScaleMatvec::inverse_and_log_det(const Tensor& y) const {
  const Tensor x = inverse(y);
  return {x, -log_det_like(x)};
}

Tensor ScaleMatvecDiag::multiply(const Tensor& scale, const Tensor& x) const { return x * scale; }

Tensor ScaleMatvecDiag::solve(const Tensor& scale, const Tensor& y) const { return y / scale; }

Tensor ScaleMatvecTriL::multiply(const Tensor& scale, const Tensor& x) const { return math::matvec(scale.tril(), x); }

Tensor ScaleMatvecTriL::solve(const Tensor& scale, const Tensor& y) const { return math::solve_lower(scale, y); }

ScaleMatvecLU::ScaleMatvecLU(const Tensor& lower_upper, const Tensor& permutation, Validate validate)
    : ScaleMatvec("ScaleMatvecLU", "lower_upper", lower_upper, 2, validate), rows_(permutation, validate) {
  require(permutation.numel() == lower_upper.sizes().back(),
          "ScaleMatvecLU: permutation has shape {}; it must have one entry for each row of lower_upper, of shape {}",
          permutation.sizes(), lower_upper.sizes());
}

Tensor ScaleMatvecLU::multiply(const Tensor& scale, const Tensor& x) const {
  return rows_.inverse(math::matvec(unit_lower(scale), math::matvec(scale.triu(), x)));
}

Tensor ScaleMatvecLU::solve(const Tensor& scale, const Tensor& y) const {
  // With its rows and columns reversed, U is lower triangular.
  const Tensor upper_x = math::solve_lower(unit_lower(scale), rows_.forward(y));
  return math::solve_lower(scale.flip({-2, -1}), upper_x.flip(-1)).flip(-1);
}

}  // namespace credence::bijectors
