#include "mcmc/fisher_metric.h"

#include <ATen/ATen.h>

#include <cmath>

#include "mcmc/serial_algebra.h"

namespace credence::mcmc {
namespace {

/// Of the draws that go into a Gram matrix.
constexpr int64_t kMostGramRows = 160;

/// A model of cost that reads no clock, so that the draws stay reproducible. Its unit is about a nanosecond.
double leapfrog_cost(int64_t dimension, int64_t rank) {
  return 1000 + static_cast<double>(dimension) * (10 + 0.3 * static_cast<double>(rank));
}

/// Centred draws and their gradients, [2, n, D], in units of the diagonal metric.
Tensor scaled_pairs(const Cloud& window, const std::vector<double>& scales) {
  const int64_t dimension = std::ssize(scales);
  const int64_t size = std::ssize(window.positions);
  Tensor pairs = at::empty({2, window.count, dimension}, at::kDouble);
  double* const numbers = pairs.mutable_data_ptr<double>();
  for (int64_t row = 0; row < size; row += dimension) {
    for (int64_t i = 0; i < dimension; ++i) {
      numbers[row + i] = window.positions[row + i] / scales[i];
      numbers[size + row + i] = window.gradients[row + i] * scales[i];
    }
  }
  return pairs.sub_(pairs.mean(1, true));
}

/// For a normal posterior x_i' g_j is symmetric in i and j, whatever the linear coordinates.
double nonlinearity_of(const Tensor& pairs) {
  const Tensor few = pairs.slice(1, -kMostGramRows);
  const auto n = static_cast<double>(few.size(1));
  const auto d = static_cast<double>(few.size(2));
  // For P = X G', this is |P - P'|^2 / 2 |P|^2 = 1 - tr(P P) / tr(P P'), with the smaller of the products.
  const Tensor cross = d < n ? few[1].t().mm(few[0]) : few[0].mm(few[1].t());
  const Tensor squares = d < n ? few.mT().bmm(few).prod(0) : cross.square();
  const double asymmetry = 1 - ((cross * cross.t()).sum().item<double>() / squares.sum().item<double>());
  return std::max(asymmetry, 0.0) * (d + n) / n;
}

/// The directions of a dense metric, from the one that differs most from the diagonal metric.
struct Spectrum {
  Tensor directions{}, stretches{};
  int64_t clear = 0;  // how many stand out from the noise

  [[nodiscard]] int64_t size() const { return stretches.defined() ? stretches.size(0) : 0; }
  [[nodiscard]] Ellipsoid leading(int64_t rank, const std::vector<double>& scales) const {
    if (std::min(rank, size()) == 0) return {.scales = scales};
    return {scales, directions.slice(0, 0, rank), stretches.slice(0, 0, rank)};
  }
};

/// Empty if the numbers break down.
Spectrum fisher_spectrum(Tensor pairs, double nonlinearity) {
  const int64_t n = pairs.size(1);
  const int64_t dimension = pairs.size(2);
  const double noise = nonlinearity * static_cast<double>(dimension) / static_cast<double>(n);
  if (!std::isfinite(noise)) return {};
  Tensor basis;
  if (2 * n < dimension) {
    basis = std::get<0>(at::linalg_qr(pairs.flatten(0, 1).t()));  // [D, 2 n]
    pairs = pairs.matmul(basis);
  }
  // The ridge is as large as the noise in the covariances, and so all but vanishes for a normal posterior.
  const Tensor covariances = pairs.mT().bmm(pairs).div_(n);
  covariances.diagonal(0, 1, 2).add_(noise + 1e-7);

  // With Cov(gradient) = L L' and L' Cov(position) L = V E V', the metric is R R' for R = L^-T V E^(1/4).
  const auto [lower, failure] = at::linalg_cholesky_ex(covariances[1]);
  const Tensor inner = lower.t().mm(covariances[0]).mm(lower);
  if (failure.item<int>() != 0 || !std::isfinite(inner.sum().item<double>())) return {};
  const auto [values, vectors] = at::linalg_eigh(inner);
  const Tensor root = at::linalg_solve_triangular(lower.t(), vectors * values.clamp_min(1e-14).pow(0.25), true);
  const auto [variances, axes] = at::linalg_eigh(root.mm(root.t()));
  if (!(variances[0].item<double>() > 0)) return {};

  const auto [sizes, order] = variances.log().abs().sort(0, /*descending=*/true);
  return {.directions = (basis.defined() ? basis.mm(axes) : axes).t().index_select(0, order),
          .stretches = variances.index_select(0, order).sqrt(),
          .clear = (sizes > 0.15 + std::sqrt(noise)).sum().item<int64_t>()};
}

/// [2]: of the Gram matrices of the rows. That of the columns has the same norm, and may be far smaller.
Tensor off_diagonal_norms(const Tensor& pairs) {
  const Tensor gram = pairs.size(2) < pairs.size(1) ? pairs.mT().bmm(pairs) : pairs.bmm(pairs.mT());
  return (gram.square_().sum({1, 2}) - pairs.square().sum(2).square_().sum(1)).clamp_min_(0).sqrt_();
}

/// Up to a constant, the time for an effective draw. A trajectory must cross the widest direction, which is sought
/// among the `suspects` [k, D], in steps whose size goes as tr(Cov(gradient)^2)^(-1/4).
double cost_of_draw(const Ellipsoid& metric, Tensor pairs, const Tensor& suspects) {
  if (metric.rank() > 0) {
    const Tensor factors = at::stack({metric.stretches.reciprocal(), metric.stretches}).unsqueeze(1) - 1;
    pairs = pairs.baddbmm(pairs.matmul(metric.directions.t()) * factors, metric.directions.expand({2, -1, -1}));
  }
  // Without its diagonal, the Gram matrix gives tr(Cov^2) free of bias.
  const auto n = static_cast<double>(pairs.size(1));
  const Tensor sizes = off_diagonal_norms(pairs);
  const auto* size = sizes.const_data_ptr<double>();
  const double usual_variance = size[0] / std::sqrt(n * (n - 1) * static_cast<double>(pairs.size(2)));
  const double variance = std::max(usual_variance, pairs[0].mm(suspects.t()).square().mean(0).max().item<double>());
  return std::sqrt(variance * size[1]) * leapfrog_cost(pairs.size(2), metric.rank());
}

/// The rank that makes effective draws cheapest, as `judges` tell. A tie goes to the diagonal metric.
int64_t best_rank(const Spectrum& spectrum, const Tensor& judges, const std::vector<double>& scales) {
  if (spectrum.clear == 0) return 0;
  const Tensor widest = spectrum.directions.index_select(0, std::get<1>(spectrum.stretches.topk(2)));
  int64_t best = 0;
  double least = 0.95 * cost_of_draw({.scales = scales}, judges, widest);
  const int64_t most = padded_size(spectrum.clear, simd::kRankPadding);
  for (int64_t rank = most; rank >= std::min<int64_t>(most, 4); rank /= 3) {
    const double cost = cost_of_draw(spectrum.leading(rank, scales), judges, widest);
    if (!(cost < least)) continue;
    least = cost;
    best = rank;
  }
  // If every clear direction pays, so will those that more draws make clear.
  return best == most ? std::ssize(scales) : best;
}

}  // namespace

std::vector<double> fisher_scales(const Cloud& window, std::vector<double> present) {
  // Over a short walk the gradients rightly show a scale beyond the walk's own; where they are constant, any scale.
  constexpr double kMostExtrapolation = 100;
  const std::vector<double> positions = column_deviations(window.positions, window.count);
  const std::vector<double> gradients = column_deviations(window.gradients, window.count);
  for (size_t i = 0; i < present.size(); ++i) {
    const double most = kMostExtrapolation * positions[i];
    const double scale = gradients[i] > 0 ? std::min(std::sqrt(positions[i] / gradients[i]), most) : positions[i];
    if (std::isnormal(scale)) present[i] = scale;
  }
  return present;
}

FisherFit::FisherFit(const Cloud& window, std::vector<double> scales) : scales_(std::move(scales)) {
  const SerialAlgebra serial;
  pairs_ = scaled_pairs(window, scales_);
  nonlinearity_ = nonlinearity_of(pairs_);
}

Ellipsoid FisherFit::dense() const {
  const SerialAlgebra serial;
  return fisher_spectrum(pairs_, nonlinearity_).leading(pairs_.size(2), scales_);
}

Ellipsoid FisherFit::automatic() const {
  const SerialAlgebra serial;
  const int64_t n = pairs_.size(1);
  // With few draws for each dimension a fit flatters itself, so it is judged on draws that it has not seen.
  const bool has_plenty = n >= 8 * pairs_.size(2);
  const int64_t judges = std::clamp<int64_t>(has_plenty ? n / 2 : n / 4, 3, kMostGramRows);
  Spectrum spectrum = fisher_spectrum(has_plenty ? pairs_ : pairs_.slice(1, 0, -judges), nonlinearity_);
  const int64_t rank = best_rank(spectrum, pairs_.slice(1, -judges), scales_);
  if (rank > 0 && !has_plenty) spectrum = fisher_spectrum(pairs_, nonlinearity_);
  return spectrum.leading(padded_size(std::min(rank, spectrum.clear), simd::kRankPadding), scales_);
}

double FisherFit::cost_in_steps(int64_t draws, int64_t dimension) {
  const auto side = static_cast<double>(std::min(dimension, 2 * draws));
  return (2e5 + side * side * (200 + 2 * static_cast<double>(dimension))) / leapfrog_cost(dimension, 0);
}

}  // namespace credence::mcmc
