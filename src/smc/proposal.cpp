#include "smc/proposal.h"

#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/math/clustering.h>
#include <credence/replay/primitives.h>

namespace credence::particles {
namespace {

using Clusters = Proposal::Clusters;

/// `distinct` is how many of the points are not copies.
Clusters fit_clusters(const Tensor& points, const Tensor& labels, int64_t count, double distinct) {
  const auto width = static_cast<double>(points.size(1));
  Tensor members = (labels == at::arange(count).unsqueeze(1)).to(at::kDouble);  // [count, n]
  members = members.index({members.any(1)});
  const Tensor sizes = members.sum(1);
  const Tensor weights = sizes / points.size(0);
  const Tensor means = members.mm(points) / sizes.unsqueeze(1);
  const Tensor centred = points - members.t().mm(means);
  const Tensor own = (members.unsqueeze(1) * centred.t()).matmul(centred) / sizes.view({-1, 1, 1});
  Tensor pooled = (weights.view({-1, 1, 1}) * own).sum(0);
  // Few points cannot fix the correlations, and those of a small cluster lean on the others'.
  const double doubt = std::clamp((2 * width / distinct) - 0.2, 1e-10, 1.0);
  const Tensor floor = (1e-16 * means.abs().amax(0)).square() + 1e-280;
  pooled = pooled.lerp(pooled.diagonal().diag(), doubt) + floor.diag();
  const Tensor trust = (weights * distinct / (weights * distinct + 2 * width + 2)).view({-1, 1, 1});
  const Tensor covariances = means.size(0) == 1 ? pooled.unsqueeze(0) : trust * own + (1 - trust) * pooled;
  return {weights, means, at::linalg_cholesky(covariances), at::linalg_cholesky(pooled)};
}

/// Half of the tails' weight goes to copies of the clusters, and half to one normal over them all.
Clusters widened(const Clusters& clusters, const Clusters& whole, Breadth breadth) {
  return {
      at::cat({(1 - breadth.tails) * clusters.weights, breadth.tails / 2 * at::cat({clusters.weights, whole.weights})}),
      at::cat({clusters.means, clusters.means, whole.means}),
      at::cat({clusters.scale_trils, 2 * clusters.scale_trils, 2 * whole.scale_trils}) * std::sqrt(breadth.widening),
      clusters.pooled_tril};
}

Distribution as_mixture(const Clusters& clusters) {
  return dist::MixtureSameFamily(dist::Categorical(clusters.weights.log(), Validate::kNo),
                                 dist::MultivariateNormalTriL(clusters.means, clusters.scale_trils, Validate::kNo));
}

Tensor thinned(const Tensor& points) {
  constexpr int64_t kEnough = 400;
  return points.slice(0, 0, {}, std::max<int64_t>(points.size(0) / kEnough, 1)).contiguous();
}

Clusters best_clusters(const Tensor& raw, const Tensor& held_out, Breadth breadth, const Generator& generator) {
  constexpr double kLeastGain = 0.1;  // in the mean log density, for a larger mixture to be taken
  const int64_t count = raw.size(0);
  // Copies lie side by side.
  const double distinct = 1 + (raw.slice(0, 1) != raw.slice(0, 0, count - 1)).any(1).sum().item<double>();
  const Tensor points = winsorized(raw);
  const Tensor few = thinned(points);
  const Tensor spread = math::column_spread(few);
  const Tensor centre = few.mean(0);
  const Tensor standard = (points - centre) / spread;
  const Tensor trial = thinned(held_out);
  const Clusters whole = fit_clusters(points, at::zeros({count}, at::kLong), 1, distinct);
  // A few far points must not decide.
  const auto score = [&](const Clusters& clusters) {
    return winsorized(as_mixture(clusters).log_prob(trial).unsqueeze(1)).mean().item<double>();
  };
  Clusters best = whole;
  double best_score = score(best);
  for (const int64_t size : {2, 5, 12}) {
    if (distinct < static_cast<double>(size * 8 * (points.size(1) + 1))) break;
    const Tensor centres = (math::k_means(few, size, replay::draw_seed(generator)) - centre) / spread;
    const Clusters clusters = fit_clusters(points, math::nearest(standard, centres), size, distinct);
    const double found = score(clusters);
    if (found > best_score + kLeastGain) best = clusters, best_score = found;
    if (found < best_score - (2 * kLeastGain)) break;  // it overfits, and a larger one would do so more
  }
  return widened(best, whole, breadth);
}

}  // namespace

Tensor winsorized(const Tensor& points) {
  const int64_t rank = 1 + (points.size(0) / 200);
  const auto edge = [&](bool is_upper) { return std::get<0>(points.topk(rank, 0, is_upper))[-1]; };
  return points.clamp(edge(false), edge(true));
}

Proposal::Proposal(const Tensor& points, const Tensor& held_out, Breadth breadth, const Generator& generator)
    : clusters_(best_clusters(points, held_out, breadth, generator)), mixture_(as_mixture(clusters_)) {}

Tensor Proposal::sample(int64_t count, const Generator& generator) const {
  const Tensor noise = normal_noise(clusters_.means[0].expand({count, -1}), generator);
  Tensor points = at::empty_like(noise);
  // One random offset rounds every component's share, so that each is right on average.
  const Tensor shares = clusters_.weights.cumsum(0) * count + uniform_noise(clusters_.weights[0], generator);
  int64_t start = 0;
  for (int64_t k = 0; k < shares.size(0); ++k) {
    const auto rounded = static_cast<int64_t>(shares.const_data_ptr<double>()[k]);
    const int64_t end = k + 1 == shares.size(0) ? count : std::min(rounded, count);
    Tensor rows = points.slice(0, start, end);
    at::addmm_out(rows, clusters_.means[k], noise.slice(0, start, end), clusters_.scale_trils[k].t());
    start = end;
  }
  return points;
}

}  // namespace credence::particles
