#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/math/clustering.h>

#include <algorithm>
#include <functional>

namespace credence::math {
namespace {

/// [points, centres]: the squared distances, less the point's own square.
Tensor distance_scores(const Tensor& points, const Tensor& centres) {
  return at::addmm((centres * centres).sum(1), points, centres.t(), 1, -2);
}

/// Moves each centre to the mean of the rows that are nearest to it, if any. Both are contiguous float64 on the CPU.
void move_centres(const Tensor& rows, const Tensor& centres) {
  const int64_t count = centres.size(0);
  const int64_t width = centres.size(1);
  const Tensor scores = distance_scores(rows, centres).contiguous();
  std::vector<double> sums(count * width);
  std::vector<double> members(count);
  const double* row = rows.const_data_ptr<double>();
  const double* own = scores.const_data_ptr<double>();
  for (int64_t left = rows.size(0); left > 0; --left, row += width, own += count) {
    const int64_t label = std::min_element(own, own + count) - own;
    double* sum = sums.data() + (label * width);
    std::transform(row, row + width, sum, sum, std::plus());
    ++members[label];
  }
  auto* centre = centres.data_ptr<double>();
  for (int64_t k = 0; k < count; ++k) {
    for (int64_t i = k * width; members[k] > 0 && i < (k + 1) * width; ++i) centre[i] = sums[i] / members[k];
  }
}

}  // namespace

Tensor column_spread(const Tensor& points) {
  const Tensor spread = points.std(0, /*unbiased=*/false);
  return at::where(points.amax(0) > points.amin(0), spread, 1);
}

Tensor principal_scores(const Tensor& points, const Tensor& sample, int64_t count) {
  const Tensor data = sample.to(at::kDouble);
  const Tensor mean = data.mean(0);
  const Tensor spread = column_spread(data);
  const auto [unused, lengths, axes] = at::linalg_svd((data - mean) / spread, /*full_matrices=*/false);
  const Tensor whitening = at::where(lengths > 1e-6 * lengths[0], std::sqrt(data.size(0)) / lengths, 0);
  const Tensor projection = (axes.t() * whitening / spread.unsqueeze(1)).slice(1, 0, count);
  std::vector<Tensor> scores;
  for (const Tensor& part : points.split(4096)) scores.push_back((part.to(data.options()) - mean).mm(projection));
  return at::constant_pad_nd(at::cat(scores), {0, count - projection.size(1)});
}

Tensor nearest(const Tensor& points, const Tensor& centres) { return distance_scores(points, centres).argmin(1); }

Tensor k_means(const Tensor& points, int64_t count, uint64_t seed) {
  constexpr int kRounds = 10;
  const at::Generator generator = make_generator(seed);
  const Tensor data = points.detach().to(at::kCPU, at::kDouble);
  const Tensor mean = data.mean(0);
  const Tensor spread = column_spread(data);
  const Tensor x = ((data - mean) / spread).contiguous();

  Tensor centres = at::randn({count, x.size(1)}, generator, x.options());
  Tensor gap = at::ones({x.size(0)}, x.options());  // squared distance to the nearest centre
  for (int64_t k = 0; k < count && gap.max().item<double>() > 0; ++k) {
    const Tensor cumulative = gap.cumsum(0);
    const Tensor level = at::rand({1}, generator, x.options()) * cumulative[-1];
    const auto chosen = at::searchsorted(cumulative, level, false, /*right=*/true).item<int64_t>();
    centres[k] = x[std::min(chosen, x.size(0) - 1)];
    const Tensor distance = (x - centres[k]).square().sum(1);
    gap = k == 0 ? distance : at::minimum(gap, distance);
  }

  for (int round = 0; round < kRounds; ++round) move_centres(x, centres);
  return (centres * spread + mean).to(points.options());
}

}  // namespace credence::math
