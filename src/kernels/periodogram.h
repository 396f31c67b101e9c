#pragma once

#include <credence/core/tensor.h>

namespace credence::kernels {

/// For each column of `rows` [n, d], a period so long that the data do not wrap round: twice its range.
Tensor long_periods(const Tensor& rows);

/// For each column, the period of the strongest cycle in `targets` [n, outputs], or the long one if none stands out.
Tensor strongest_periods(const Tensor& rows, const Tensor& targets);

}  // namespace credence::kernels
