#include "gp_posterior.h"

#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/math/linear_algebra.h>

#include <cmath>
#include <numeric>

namespace credence::layers {
namespace {

/// inv(L) b
Tensor whitened_by(const Tensor& lower, const Tensor& b) {
  return at::linalg_solve_triangular(lower, b, /*upper=*/false);
}

/// inv(L') b
Tensor solved_by_transpose(const Tensor& lower, const Tensor& b) {
  return at::linalg_solve_triangular(lower.mT(), b, /*upper=*/true);
}

Tensor inner_products_of_rows(const Tensor& rows) { return rows.matmul(rows.mT()); }

/// The noise of one path: for the features, for their weights, for q, and for what the features miss at Z.
Shape path_noise_parts(const SparsePosterior& posterior, int64_t features) {
  const int64_t values = posterior.q_mu.numel();
  return {features * posterior.kernel->noise_width(posterior.z.sizes().back()),
          features * posterior.q_mu.sizes().back(), values, values};
}

}  // namespace

Tensor SparsePosterior::prior_factor() const { return math::jittered_cholesky(kernel->matrix(z, z), jitter); }

Tensor SparsePosterior::kl() const {
  Tensor m = q_mu;
  Tensor s = q_sqrt;
  Tensor log_det = (is_diagonal() ? s : s.diagonal(0, -2, -1).abs()).log().sum();
  if (!is_whitened) {
    const Tensor lower = prior_factor();
    const Tensor inverse = whitened_by(lower, at::eye(lower.sizes().back(), lower.options()));
    m = inverse.mm(m);
    s = is_diagonal() ? s * (inverse * inverse).sum(0).sqrt() : inverse.matmul(s);
    log_det = log_det - math::triangular_log_det(lower) * m.sizes().back();
  }
  return ((m * m).sum() + (s * s).sum() - m.numel()) * 0.5 - log_det;
}

int64_t SparsePosterior::path_noise_size(int64_t features) const {
  const Shape parts = path_noise_parts(*this, features);
  return std::reduce(parts.begin(), parts.end());
}

// Matheron's rule: g(x) = prior(x) + K(x, Z) inv(K(Z, Z)) (u - prior(Z)), with u drawn from q.
Tensor SparsePosterior::paths(const Tensor& x, const Tensor& noise, int64_t features) const {
  constexpr int64_t kFeaturesAtOnce = 128;  // bounds the memory for each row
  const int64_t functions = q_mu.sizes().back();
  const std::vector<Tensor> parts = noise.split_with_sizes(path_noise_parts(*this, features), 1);
  const auto shapes = parts[0].unflatten(1, {features, parts[0].sizes().back() / features}).split(kFeaturesAtOnce, 1);
  const auto weights = (parts[1] / std::sqrt(features)).unflatten(1, {features, functions}).split(kFeaturesAtOnce, 1);
  const auto prior = [&](const Tensor& points) {
    Tensor sum = kernel->features(points, shapes[0]).matmul(weights[0]);
    for (size_t i = 1; i < shapes.size(); ++i) sum = sum + kernel->features(points, shapes[i]).matmul(weights[i]);
    return sum;
  };

  const Tensor own = kernel->matrix(z, z);
  const Tensor lower = math::jittered_cholesky(own, jitter);
  // The features leave out the jitter and any white noise, which only the same points have in common.
  const Tensor missed = (own - kernel->matrix(z, z.alias())).diagonal().detach().clamp_min(0) + jitter;
  const Tensor at_z = prior(z.unsqueeze(0)) + missed.sqrt().unsqueeze(1) * parts[3].unflatten(1, {-1, functions});
  const Tensor standard = parts[2].unflatten(1, {functions, -1});
  const Tensor drawn = q_mu + (is_diagonal() ? q_sqrt * standard : math::matvec(q_sqrt, standard)).mT();
  const Tensor update = is_whitened ? drawn - whitened_by(lower, at_z) : whitened_by(lower, drawn - at_z);
  return prior(x) + kernel->matrix(z.unsqueeze(0), x).mT().matmul(solved_by_transpose(lower, update));
}

Tensor RowSets::gather(const Tensor& rows) const {
  return rows.unflatten(0, {copies, members, sets}).transpose(1, 2).flatten(0, 1);
}

Tensor RowSets::scatter(const Tensor& gathered) const {
  return gathered.unflatten(0, {copies, -1}).transpose(1, 2).flatten(0, 2);
}

SparseConditional::SparseConditional(SparsePosterior posterior, Tensor x)
    : posterior_(std::move(posterior)), x_(std::move(x)) {
  const Tensor lower = posterior_.prior_factor();
  white_ = whitened_by(lower, posterior_.kernel->matrix(posterior_.z, x_));
  weights_ = posterior_.is_whitened ? white_ : solved_by_transpose(lower, white_);
  if (!posterior_.is_diagonal()) spread_ = posterior_.q_sqrt.mT().matmul(weights_);
}

Tensor SparseConditional::mean() const { return posterior_.q_mu.t().mm(weights_); }

Tensor SparseConditional::variance() const {
  // Rounding can make the first term negative, and the gradient of a standard deviation needs it positive.
  const Tensor unexplained = (posterior_.kernel->diagonal(x_) - (white_ * white_).sum(0)).clamp_min(1e-30);
  const Tensor& s = posterior_.q_sqrt;
  return unexplained + (spread_.defined() ? (spread_ * spread_).sum(1) : (s * s).mm(weights_ * weights_));
}

Tensor SparseConditional::prior_variance() const { return posterior_.kernel->diagonal(x_).expand_as(mean()); }

Tensor SparseConditional::covariance(const RowSets& sets) const {
  const Tensor points = sets.gather(x_);
  const Tensor unexplained =
      posterior_.kernel->matrix(points, points) - inner_products_of_rows(sets.gather(white_.t()));
  const Tensor spread = spread_.defined() ? spread_ : posterior_.q_sqrt.unsqueeze(2) * weights_;
  return unexplained.unsqueeze(1) + inner_products_of_rows(sets.gather(spread.permute({2, 0, 1})).transpose(1, 2));
}

Tensor SparseConditional::deviation(const RowSets& sets, const Generator& generator) const {
  // The members may be the same point, so the jitter is all that keeps their covariance positive definite.
  const Tensor lower = math::jittered_cholesky(covariance(sets), posterior_.jitter);
  const Tensor noise = sets.gather(normal_noise(mean().t(), generator)).mT();
  return sets.scatter((lower * noise.unsqueeze(2)).sum(3).mT()).t();
}

}  // namespace credence::layers
