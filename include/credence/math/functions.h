#pragma once

#include <credence/core/tensor.h>

#include <numbers>

namespace credence::math {

inline constexpr double kLogTwoPi = 1.8378770664093454836;

/// log(1 + exp(x)), to full precision in float64 too.
Tensor softplus(const Tensor& x);
Tensor inverse_softplus(const Tensor& y);

/// log(1 - exp(x)) for x <= 0, to full precision at both ends.
Tensor log1m_exp(const Tensor& x);

/// log(1 + x^2), which is finite even where the square overflows.
Tensor log1p_square(const Tensor& x);

/// log(sum(exp(x))) along `dim`. Unlike ATen's, its gradient reuses the exponentials.
Tensor log_sum_exp(const Tensor& x, int64_t dim);

/// The sum over the last `count` dimensions, which may be none.
Tensor sum_last(const Tensor& x, int64_t count);

/// `x` repeated along new leading dimensions, without copying. No size of `x` enters a TorchScript trace.
Tensor expand_front(const Tensor& x, at::IntArrayRef sizes);

/// `x` with `count` more dimensions of size 1 at the end.
Tensor unsqueeze_back(Tensor x, int64_t count);

/// The rows of `x`, all over again, `copies` times.
Tensor repeat_rows(const Tensor& x, int64_t copies);

}  // namespace credence::math
