#pragma once

#include <credence/core/tensor.h>

namespace credence::math {

struct DefiniteInverse {
  Tensor inverse;
  Tensor half_log_det;
};

/// Of symmetric, positive definite matrices [..., d, d]. Their gradient takes only products, where autograd would make
/// three triangular solves, which for many small matrices cost far more.
DefiniteInverse invert_definite(const Tensor& matrix);

}  // namespace credence::math
