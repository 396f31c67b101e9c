#include "smc/proposal.h"

#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/math/clustering.h>
#include <credence/replay/primitives.h>

#include "math/affine_rows.h"
#include "smc/columns.h"

namespace credence::particles {
namespace {

using Clusters = Proposal::Clusters;

/// Each point goes to the nearest of the centres [count, D], in units of `spread`. `distinct` is how many of the points
/// are not copies.
Clusters fit_clusters(const Tensor& points, const Tensor& centres, const Tensor& spread, double distinct) {
  constexpr double kSharpness = 1e-3;
  const auto width = static_cast<double>(points.size(1));
  const int64_t count = centres.size(0);
  const em::Sweep nearest({at::zeros({count, 1, 1}, at::kDouble), centres.unsqueeze(2),
                           (kSharpness * spread).diag().expand({count, -1, -1})});
  const em::Statistics found = nearest.statistics({points});
  const Tensor kept = (found.counts.view(-1) > 0.5).nonzero().squeeze(1);
  const Tensor sizes = found.counts.index_select(0, kept);
  const Tensor weights = sizes.view(-1) / sizes.sum();
  const Tensor means = found.mean.index_select(0, kept).squeeze(2);
  const Tensor own = found.scatter.index_select(0, kept) / sizes;
  Tensor pooled = (weights.view({-1, 1, 1}) * own).sum(0);
  // Few points cannot fix the correlations, and those of a small cluster lean on the others'.
  const double doubt = std::clamp((2 * width / distinct) - 0.2, 1e-10, 1.0);
  const Tensor floor = (1e-16 * means.abs().amax(0)).square() + 1e-280;
  pooled = pooled.lerp(pooled.diagonal().diag(), doubt) + floor.diag();
  const Tensor pooled_tril = at::linalg_cholesky(pooled);
  if (means.size(0) == 1) return {weights, means, pooled_tril.unsqueeze(0), pooled_tril};
  const Tensor trust = (weights * distinct / (weights * distinct + 2 * width + 2)).view({-1, 1, 1});
  return {weights, means, at::linalg_cholesky(at::lerp(pooled, own, trust)), pooled_tril};
}

/// Half of the tails' weight goes to copies of the clusters, and half to one normal over them all.
Clusters widened(const Clusters& clusters, const Clusters& whole, Breadth breadth) {
  return {
      at::cat({(1 - breadth.tails) * clusters.weights, breadth.tails / 2 * at::cat({clusters.weights, whole.weights})}),
      at::cat({clusters.means, clusters.means, whole.means}),
      at::cat({clusters.scale_trils, 2 * clusters.scale_trils, 2 * whole.scale_trils}) * std::sqrt(breadth.widening),
      clusters.pooled_tril};
}

em::Sweep sweep_of(const Clusters& clusters) {
  return em::Sweep({clusters.weights.log().view({-1, 1, 1}), clusters.means.unsqueeze(2), clusters.scale_trils});
}

/// Copies lie side by side.
double count_distinct(const Tensor& points) {
  const Tensor rows = points.contiguous();
  const int64_t width = rows.size(1);
  const double* first = rows.const_data_ptr<double>();
  double count = 1;
  for (const double* row = first + width; row < first + rows.numel(); row += width)
    count += std::equal(row, row + width, row - width) ? 0 : 1;
  return count;
}

Tensor thinned(const Tensor& points) {
  constexpr int64_t kEnough = 400;
  return points.slice(0, 0, {}, std::max<int64_t>(points.size(0) / kEnough, 1)).contiguous();
}

Clusters best_clusters(const Tensor& raw, const Tensor& held_out, Breadth breadth, const Generator& generator) {
  constexpr double kLeastGain = 0.1;  // in the mean log density, for a larger mixture to be taken
  const at::AutoDispatchBelowADInplaceOrView quick_dispatch;
  const double distinct = count_distinct(raw);
  const Tensor points = winsorized(raw);
  const Tensor few = thinned(points);
  const Tensor spread = math::column_spread(few);
  const Tensor trial = thinned(held_out);
  const Clusters whole = fit_clusters(points, few.mean(0, /*keepdim=*/true), spread, distinct);
  // A few far points must not decide.
  const auto score = [&](const Clusters& clusters) {
    return winsorized(sweep_of(clusters).log_density(trial).unsqueeze(1)).mean().item<double>();
  };
  Clusters best = whole;
  double best_score = score(best);
  for (const int64_t size : {2, 5, 12}) {
    if (distinct < static_cast<double>(size * 8 * (points.size(1) + 1))) break;
    const Clusters clusters =
        fit_clusters(points, math::k_means(few, size, replay::draw_seed(generator)), spread, distinct);
    const double found = score(clusters);
    if (found > best_score + kLeastGain) best = clusters, best_score = found;
    if (found < best_score - (2 * kLeastGain)) break;  // it overfits, and a larger one would do so more
  }
  return widened(best, whole, breadth);
}

}  // namespace

Proposal::Proposal(const Tensor& points, const Tensor& held_out, Breadth breadth, const Generator& generator)
    : clusters_(best_clusters(points, held_out, breadth, generator)), sweep_(sweep_of(clusters_)) {}

Tensor Proposal::sample(int64_t count, const Generator& generator) const {
  const at::AutoDispatchBelowADInplaceOrView quick_dispatch;
  const Tensor noise = normal_noise(clusters_.means[0].expand({count, -1}), generator);
  Tensor points = at::empty(noise.sizes(), noise.options());
  // One random offset rounds every component's share, so that each is right on average.
  const Tensor shares = clusters_.weights.cumsum(0) * count + uniform_noise(clusters_.weights[0], generator);
  int64_t start = 0;
  for (int64_t k = 0; k < shares.size(0); ++k) {
    const auto rounded = static_cast<int64_t>(shares.const_data_ptr<double>()[k]);
    const int64_t end = k + 1 == shares.size(0) ? count : std::min(rounded, count);
    math::affine_rows(points.slice(0, start, end), noise.slice(0, start, end), clusters_.scale_trils[k],
                      clusters_.means[k]);
    start = end;
  }
  return points;
}

}  // namespace credence::particles
