#include "prediction/stratified.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>

#include "simd/kernels.h"

namespace credence {
namespace {

/// Uniform values [samples, width], at least `margin` from 0 and 1.
void fill_hypercube(std::span<double> values, int64_t samples, double margin, ScalarRandom& random) {
  const int64_t width = std::ssize(values) / samples;
  const double interval = 1 / static_cast<double>(samples);
  for (int64_t s = 0; s < samples; ++s) {
    const std::span<double> row = values.subspan(s * width, width);
    for (double& value : row) value = random.uniform() * static_cast<double>(s + 1);
    for (int64_t i = 0; i < width; ++i) {
      // The whole part gives interval s its place in a growing shuffle, and the fraction the point within it.
      const double draw = row[i];
      const int64_t place = std::min(static_cast<int64_t>(draw), s);
      row[i] = values[(place * width) + i];
      values[(place * width) + i] = std::clamp((draw + static_cast<double>(s - place)) * interval, margin, 1 - margin);
    }
  }
}

}  // namespace

void fill_stratified(NoiseSource::Kind kind, const Tensor& noise, ScalarRandom& random) {
  constexpr int64_t kColumns = 128;  // in a block, which has its own generator, so that threads do not matter
  const int64_t samples = noise.sizes().front();
  const int64_t width = noise.numel() / samples;
  const int64_t blocks = (width + kColumns - 1) / kColumns;
  const bool is_single = noise.scalar_type() == at::kFloat;
  const double margin = noise.scalar_type() == at::kDouble ? 1e-16 : 1e-7;
  const Tensor filled = at::empty(noise.sizes(), is_single ? at::kFloat : at::kDouble);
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
      std::optional<ScalarRandom> own;
      fill_hypercube(values, samples, margin, blocks > 1 ? own.emplace(seed + block) : random);
      void* const part = first + (block * kColumns * element);
      const simd::Strides in_part{.row = width, .col = 1};
      copy({.rows = samples, .cols = columns, .strides = {in_part, {.row = columns, .col = 1}}},
           std::array<void*, 2>{part, values.data()}.data(), false);
      if (kind != NoiseSource::Kind::kNormal) continue;
      quantile({.rows = samples, .cols = columns, .strides = {in_part, in_part}}, std::array{part, part}.data(), false);
    }
  });
  noise.copy_(filled);
}

}  // namespace credence
