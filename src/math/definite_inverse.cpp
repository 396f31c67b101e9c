#include "math/definite_inverse.h"

#include <ATen/ATen.h>
#include <credence/math/functions.h>
#include <credence/math/linear_algebra.h>
#include <torch/csrc/autograd/custom_function.h>

namespace credence::math {
namespace {

std::vector<Tensor> inverse_and_half_log_det(const Tensor& matrix) {
  const Tensor lower = std::get<0>(at::linalg_cholesky_ex(matrix));
  const Tensor root = at::linalg_solve_triangular(lower, identity_like(lower), /*upper=*/false);
  return {root.mT().matmul(root), triangular_log_det(lower)};
}

struct InvertDefinite : torch::autograd::Function<InvertDefinite> {
  static std::vector<Tensor> forward(torch::autograd::AutogradContext* context, const Tensor& matrix) {
    std::vector<Tensor> results = inverse_and_half_log_det(matrix);
    context->save_for_backward({results.front()});
    return results;
  }
  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context, const std::vector<Tensor>& slopes) {
    const Tensor inverse = context->get_saved_variables().front();
    return {0.5 * unsqueeze_back(slopes[1], 2) * inverse - inverse.matmul(slopes[0]).matmul(inverse)};
  }
};

}  // namespace

DefiniteInverse invert_definite(const Tensor& matrix) {
  const std::vector<Tensor> results =
      matrix.requires_grad() ? InvertDefinite::apply(matrix) : inverse_and_half_log_det(matrix);
  return {results[0], results[1]};
}

}  // namespace credence::math
