#include "mixtures/sweep.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/math/functions.h>

#include <algorithm>
#include <bit>

namespace credence::em {
namespace {

Tensor inverse_of(const Tensor& root) {
  if (!is_full(root)) return root.reciprocal();
  return at::linalg_solve_triangular(root, at::eye(root.size(-1), root.options()), /*upper=*/false);
}

/// How many stretches of rows get sums of their own. The threads play no part, so that they do not change the rounding.
int64_t stretch_count(int64_t rows, int64_t work_per_row, int64_t sums) {
  constexpr int64_t kLeastWork = 1 << 17;
  constexpr int64_t kLeastRows = 256;
  constexpr int64_t kMostSums = 1 << 21;
  const int64_t most = std::clamp<int64_t>(kMostSums / sums, 4, 64);
  const int64_t wanted = std::clamp<int64_t>(std::min(rows * work_per_row / kLeastWork, rows / kLeastRows), 1, most);
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(wanted)));
}

}  // namespace

Sweep::Sweep(const Normals& normals)
    : offset_((normals.log_weights - log_det(normals.root))
                  .sub_(0.5 * math::kLogTwoPi * static_cast<double>(normals.columns()))),
      loc_(normals.loc.contiguous()),
      whitening_(inverse_of(normals.root).contiguous()) {}

simd::MixtureScores Sweep::scores() const {
  return {.components = loc_.size(0),
          .columns = loc_.size(1),
          .is_full = is_full(whitening_),
          .offset = offset_.const_data_ptr<double>(),
          .loc = loc_.const_data_ptr<double>(),
          .whitening = whitening_.const_data_ptr<double>()};
}

Tensor Sweep::run(const Rows& rows, bool wants_moments, double* log_density, double* responsibilities) const {
  const simd::MixtureScores mixture = scores();
  const Tensor& x = rows.values;
  const simd::MixtureRows data{.type = x.scalar_type() == at::kFloat ? simd::Type::kFloat : simd::Type::kDouble,
                               .values = x.const_data_ptr(),
                               .strides = {.row = x.stride(0), .col = x.stride(1)},
                               .weights = rows.weights.defined() ? rows.weights.const_data_ptr<double>() : nullptr};
  constexpr int64_t kWorkOfExp = 20;
  const int64_t count = x.size(0);
  const int64_t size = 2 + (wants_moments ? mixture.components + loc_.numel() + whitening_.numel() : 0);
  const int64_t stretches = stretch_count(count, whitening_.numel() + kWorkOfExp * mixture.components, size);
  Tensor sums = at::zeros({stretches, size}, at::kDouble);
  double* const all_sums = sums.data_ptr<double>();
  at::parallel_for(0, stretches, 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      double* const own = all_sums + i * size;
      simd::MixtureResults results{own, nullptr, nullptr, nullptr, log_density, responsibilities};
      if (wants_moments) {
        results.counts = own + 2;
        results.first = results.counts + mixture.components;
        results.second = results.first + loc_.numel();
      }
      simd::sweep_mixture(mixture, data, count * i / stretches, count * (i + 1) / stretches, results);
    }
  });
  for (int64_t i = 1; i < stretches; ++i)
    std::transform(all_sums, all_sums + size, all_sums + i * size, all_sums, std::plus());
  return sums[0];
}

Statistics Sweep::statistics(const Rows& rows) const {
  const Tensor sums = run(rows, true, nullptr, nullptr);
  const auto parts = sums.split_with_sizes({2, loc_.size(0), loc_.numel(), whitening_.numel()});
  // The moments are about the present means, so little cancels however far the data lie from zero.
  const Tensor counts = parts[1].view({-1, 1, 1});
  const Tensor shift = parts[2].view(loc_.sizes()) / counts.clamp_min(std::numeric_limits<double>::min());
  return {.log_likelihood = sums.const_data_ptr<double>()[0],
          .entropy = sums.const_data_ptr<double>()[1],
          .counts = counts,
          .mean = loc_ + shift,
          .scatter = parts[3].view(whitening_.sizes()).addcmul_(counts, self_outer(shift, whitening_), -1)};
}

double Sweep::log_likelihood(const Rows& rows) const { return run(rows, false, nullptr, nullptr)[0].item<double>(); }

Tensor Sweep::log_density(const Tensor& values) const {
  Tensor result = at::empty({values.size(0)}, at::kDouble);
  run({values}, false, result.data_ptr<double>(), nullptr);
  return result;
}

Tensor Sweep::responsibilities(const Tensor& values) const {
  Tensor result = at::empty({values.size(0), loc_.size(0)}, at::kDouble);
  run({values}, false, nullptr, result.data_ptr<double>());
  return result;
}

}  // namespace credence::em
