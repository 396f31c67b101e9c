#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/math/clustering.h>

namespace credence::math {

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

Tensor nearest(const Tensor& points, const Tensor& centres) {
  return at::addmm(centres.square().sum(1), points, centres.t(), 1, -2).argmin(1);
}

Tensor k_means(const Tensor& points, int64_t count, uint64_t seed) {
  constexpr int kRounds = 10;
  const at::Generator generator = make_generator(seed);
  const Tensor data = points.detach().to(at::kCPU, at::kDouble);
  const Tensor mean = data.mean(0);
  const Tensor spread = column_spread(data);
  const Tensor x = (data - mean) / spread;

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

  for (int round = 0; round < kRounds; ++round) {
    const Tensor labels = nearest(x, centres);
    const Tensor members = labels.bincount({}, count).unsqueeze(1);
    centres = at::where(members > 0, at::zeros_like(centres).index_add_(0, labels, x) / members, centres);
  }
  return (centres * spread + mean).to(points.options());
}

}  // namespace credence::math
