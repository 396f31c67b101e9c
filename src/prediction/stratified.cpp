#include "prediction/stratified.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>

#include "simd/calls.h"

namespace credence {
namespace {

/// Turns independent uniform values [samples, width] into stratified ones, at least `margin` from 0 and 1.
void stratify(double* values, int64_t samples, int64_t width, double margin) {
  const double interval = 1 / static_cast<double>(samples);
  for (int64_t s = 0; s < samples; ++s) {
    double* const row = values + (s * width);
    const auto places = static_cast<double>(s + 1);
    for (int64_t i = 0; i < width; ++i) {
      // The whole part gives interval s its place in a growing shuffle, and the fraction the point within it.
      const double draw = row[i] * places;
      const int64_t place = std::min(static_cast<int64_t>(draw), s);
      double& other = values[(place * width) + i];
      row[i] = other;
      other = std::min(std::max((draw + static_cast<double>(s - place)) * interval, margin), 1 - margin);
    }
  }
}

}  // namespace

void fill_stratified(NoiseSource::Kind kind, const Tensor& noise, ScalarRandom& random) {
  constexpr int64_t kColumns = 128;  // in a block, which has its own seed, so that threads do not matter
  const int64_t samples = noise.sizes().front();
  const int64_t width = noise.numel() / samples;
  const int64_t blocks = (width + kColumns - 1) / kColumns;
  const bool is_single = noise.scalar_type() == at::kFloat;
  const double margin = noise.scalar_type() == at::kDouble ? 1e-16 : 1e-7;
  const at::ScalarType dtype = is_single ? at::kFloat : at::kDouble;
  const bool is_direct = noise.is_cpu() && noise.is_contiguous() && noise.scalar_type() == dtype;
  const Tensor filled = is_direct ? noise : at::empty(noise.sizes(), dtype);
  char* const first = static_cast<char*>(filled.data_ptr());
  const int64_t element = filled.element_size();
  const simd::Type type = is_single ? simd::Type::kFloat : simd::Type::kDouble;
  const simd::Kernel quantile = simd::map_kernel(type, simd::Map::kNormalQuantile, 0);
  const simd::Kernel copy = simd::copy_kernel(type, simd::Type::kDouble);
  const uint64_t seed = blocks > 1 ? random.bits() : 0;
  at::parallel_for(0, blocks, 1, [&](int64_t begin, int64_t end) {
    std::vector<double> values;
    for (int64_t block = begin; block < end; ++block) {
      const int64_t columns = std::min(kColumns, width - (block * kColumns));
      values.resize(samples * columns);
      if (blocks > 1) {
        simd::fill_uniform(simd::Type::kDouble, values.data(), samples * columns, seed + block);
      } else {
        for (double& value : values) value = random.uniform();
      }
      stratify(values.data(), samples, columns, margin);
      char* const part = first + (block * kColumns * element);
      // A single block is one long row, which fills the vectors.
      const int64_t rows = blocks > 1 ? samples : 1;
      const int64_t cols = samples * columns / rows;
      const simd::Strides in_part{.row = width, .col = 1};
      simd::run_kernel(copy, {.rows = rows, .cols = cols, .strides = {in_part, {.row = cols, .col = 1}}}, false, part,
                       values.data());
      if (kind != NoiseSource::Kind::kNormal) continue;
      simd::run_kernel(quantile, {.rows = rows, .cols = cols, .strides = {in_part, in_part}}, false, part, part);
    }
  });
  if (!is_direct) noise.copy_(filled);
}

}  // namespace credence
