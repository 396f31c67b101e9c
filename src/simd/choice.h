#pragma once

#include <cstdint>

namespace credence::simd {

/// For each of `count` columns of `scores` [rows, step], chooses a row with odds exp(score), given the greatest score
/// and a uniform number. The row's index replaces that number, and the scores are lost.
void choose_rows(double* scores, int64_t rows, int64_t step, int64_t count, const double* greatest, double* uniform);

}  // namespace credence::simd
