#include "evidence/warps.h"

#include <ATen/ATen.h>
#include <credence/core/random.h>

#include <algorithm>
#include <numbers>

#include "math/affine_rows.h"

namespace credence::bridging {

Warping::Warping(const em::Normals& normals, bool is_mirrored)
    : normals_(normals), sweep_(normals), is_mirrored_(is_mirrored) {}

Warping::Warped Warping::warp(const Tensor& draws, const Generator& generator) const {
  const auto whitened = [&](const Tensor& rows, int64_t k) {
    Tensor points = at::empty(rows.sizes(), rows.options());
    math::affine_rows(points, rows - normals_.loc[k].t(), sweep_.whitening()[k]);
    return points;
  };
  if (normals_.components() == 1)
    return {whitened(draws, 0), at::zeros({draws.size(0)}, at::kLong), draws.contiguous()};
  const Tensor levels = uniform_noise(draws.narrow(1, 0, 1), generator);
  const Tensor cumulative = sweep_.responsibilities(draws).cumsum(1);
  const Tensor chosen = (cumulative < levels).sum(1).clamp_max_(normals_.components() - 1);
  Tensor points = at::empty(draws.sizes(), draws.options());
  for (int64_t k = 0; k < normals_.components(); ++k) {
    const Tensor own = (chosen == k).nonzero().squeeze(1);
    points.index_copy_(0, own, whitened(draws.index_select(0, own), k));
  }
  return {points, chosen, draws.contiguous()};
}

Warping::Evaluated Warping::evaluate(const BatchLogDensity& log_density, const Warped& warped,
                                     const Tensor& proposals) const {
  constexpr int64_t kBlockElements = 1 << 17;  // stays in the cache
  const Tensor points = at::cat({warped.points, proposals});
  const int64_t width = points.size(1);
  const int64_t draws = warped.draws.size(0);
  const auto* chosen = warped.chosen.const_data_ptr<int64_t>();
  Evaluated result{at::empty({points.size(0)}, at::kDouble), at::empty({draws}, at::kDouble)};
  const int64_t most_rows = std::max<int64_t>(kBlockElements / (images() * width), 1024 / images() + 1);
  for (int64_t first = 0; first < points.size(0); first += most_rows) {
    const Tensor block = points.slice(0, first, first + most_rows);
    const int64_t rows = block.size(0);
    const Tensor mapped = at::empty({images(), rows, width}, at::kDouble);
    for (int64_t k = 0; k < images(); ++k) {
      const bool is_mirror = k == normals_.components();
      math::affine_rows(mapped[k], block, is_mirror ? -normals_.root[0] : normals_.root[k],
                        normals_.loc[is_mirror ? 0 : k]);
    }
    // A draw is its own image. Mapped there and back, one near a bound of the support could round on to or past it.
    const int64_t end = std::min(first + rows, draws);
    const auto own_image = [&](int64_t draw) { return (chosen[draw] * rows) + draw - first; };
    const auto* originals = warped.draws.const_data_ptr<double>();
    auto* coordinates = mapped.data_ptr<double>();
    for (int64_t i = first; i < end; ++i)
      std::copy_n(originals + (i * width), width, coordinates + (own_image(i) * width));

    // The mixture has the same density at an image and at its mirror.
    const Tensor under_mixture = sweep_.log_density(is_mirrored_ ? mapped[0] : mapped.flatten(0, 1)).view({-1, rows});
    const Tensor densities = log_density(mapped.flatten(0, 1)).contiguous().view({-1, rows});
    const auto* at_images = densities.const_data_ptr<double>();
    auto* at_draws = result.log_density.data_ptr<double>();
    for (int64_t i = first; i < end; ++i) at_draws[i] = at_images[own_image(i)];
    result.log_ratio.slice(0, first, first + rows)
        .copy_(is_mirrored_ ? at::logaddexp(densities[0], densities[1]).sub_(under_mixture[0]).sub_(std::numbers::ln2)
                            : (densities - under_mixture).add_(normals_.log_weights.squeeze(-1)).logsumexp(0));
  }
  return result;
}

}  // namespace credence::bridging
