#include "evidence/warps.h"

#include <ATen/ATen.h>
#include <credence/core/random.h>

#include <numbers>

namespace credence::bridging {
namespace {

/// Rows [n, D] through matrices or diagonals [..., D, D or 1].
Tensor mapped(const Tensor& rows, const Tensor& matrices) {
  return em::is_full(matrices) ? rows.matmul(matrices.mT()) : rows * matrices.mT();
}

}  // namespace

Warping::Warping(const em::Normals& normals, bool is_mirrored)
    : normals_(normals), sweep_(normals), is_mirrored_(is_mirrored) {}

Warping::Warped Warping::warp(const Tensor& draws, const Generator& generator) const {
  const Tensor levels = uniform_noise(draws.narrow(1, 0, 1), generator);
  const Tensor cumulative = sweep_.responsibilities(draws).cumsum(1);
  const Tensor chosen = (cumulative < levels).sum(1).clamp_max_(normals_.components() - 1);
  Tensor points = at::empty_like(draws);
  for (int64_t k = 0; k < normals_.components(); ++k) {
    const Tensor own = (chosen == k).nonzero().squeeze(1);
    points.index_copy_(0, own, mapped(draws.index_select(0, own) - normals_.loc[k].t(), sweep_.whitening()[k]));
  }
  return {points, chosen, draws};
}

Warping::Evaluated Warping::evaluate(const BatchLogDensity& log_density, const Warped& warped,
                                     const Tensor& proposals) const {
  constexpr int64_t kBlockElements = 1 << 22;
  const Tensor root = is_mirrored_ ? at::cat({normals_.root, -normals_.root}) : normals_.root;
  const Tensor loc = is_mirrored_ ? at::cat({normals_.loc, normals_.loc}) : normals_.loc;
  const Tensor log_weights = normals_.log_weights.squeeze(-1) - (is_mirrored_ ? std::numbers::ln2 : 0);
  std::vector<Tensor> ratios;
  std::vector<Tensor> densities;
  const Tensor points = at::cat({warped.points, proposals});
  const int64_t rows = std::max<int64_t>(kBlockElements / loc.numel(), 1);
  for (int64_t first = 0; first < points.size(0); first += rows) {
    const auto block = [&](const Tensor& all) { return all.slice(0, first, first + rows); };
    // A draw is its own image. Mapped there and back, one near a bound of the support could round on to or past it.
    const Tensor chosen = block(warped.chosen);
    const Tensor images = mapped(block(points), root)
                              .add_(loc.mT())
                              .index_put_({chosen, at::arange(chosen.size(0))}, block(warped.draws))
                              .flatten(0, 1);
    const Tensor under_mixture = sweep_.log_density(images).view({loc.size(0), -1});
    densities.push_back(log_density(images).view({loc.size(0), -1}));
    ratios.push_back((densities.back() - under_mixture + log_weights).logsumexp(0));
  }
  return {at::cat(ratios), at::cat(densities, 1)};
}

}  // namespace credence::bridging
