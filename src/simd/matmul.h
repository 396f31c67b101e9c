#pragma once

#include "simd/kernels.h"

namespace credence::simd {

/// The columns that matmul_kernel() and solve_kernel() take at a time.
int64_t panel_width(Type type);

/// Does the work of matmul_kernel(), but for its triangles, if a factor has so many zeros that skipping them pays.
/// Otherwise it does nothing and gives false.
bool try_sparse_matmul(Type type, const Loop& loop, void* const* data, bool accumulate);

}  // namespace credence::simd
