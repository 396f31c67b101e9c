#include "mcmc/fisher_metric.h"

#include <ATen/ATen.h>

#include <cmath>

#include "mcmc/tuning.h"

namespace credence::mcmc {
namespace {

// A model of cost that reads no clock, so that the draws stay reproducible. Its unit is about a nanosecond.
double leapfrog_cost(int64_t dimension, int64_t rank) {
  return 1000 + static_cast<double>(dimension) * (10 + 0.4 * static_cast<double>(rank));
}

/// Centred draws and their gradients, [2, n, D], in units of the diagonal metric.
Tensor scaled_pairs(const Windows& window, const std::vector<double>& scales) {
  const int64_t dimension = std::ssize(scales);
  const int64_t size = std::ssize(window.positions());
  Tensor pairs = at::empty({2, window.draws(), dimension}, at::kDouble);
  double* const numbers = pairs.mutable_data_ptr<double>();
  for (int64_t row = 0; row < size; row += dimension) {
    for (int64_t i = 0; i < dimension; ++i) {
      numbers[row + i] = window.positions()[row + i] / scales[i];
      numbers[size + row + i] = window.gradients()[row + i] * scales[i];
    }
  }
  return pairs.sub_(pairs.mean(1, true));
}

/// The variance of the part of the gradient that is not linear in the position, in units of the posterior's.
/// For a normal posterior x_i' g_j is symmetric in i and j.
double nonlinearity(const Tensor& x, const Tensor& g) {
  const auto n = static_cast<double>(x.size(0));
  const auto d = static_cast<double>(x.size(1));
  const Tensor products = x.mm(g.t());  // [n, n]
  const double asymmetry = (products - products.t()).norm().item<double>() / products.norm().item<double>();
  return asymmetry * asymmetry * (d + n) / (2 * n);
}

/// Every direction's stretch, and the standard error of its logarithm.
struct Spectrum {
  Tensor directions, stretches;
  double noise = 0;
};

std::optional<Spectrum> fisher_spectrum(Tensor pairs) {
  const int64_t n = pairs.size(1);
  const int64_t dimension = pairs.size(2);
  // The ridge is as large as the noise in the covariances, and so vanishes for a normal posterior.
  const double noise = nonlinearity(pairs[0], pairs[1]) * static_cast<double>(dimension) / static_cast<double>(n);
  if (!std::isfinite(noise)) return std::nullopt;
  Tensor basis;
  if (2 * n < dimension) {
    basis = std::get<0>(at::linalg_qr(pairs.flatten(0, 1).t()));  // [D, 2 n]
    pairs = pairs.matmul(basis);
  }
  const Tensor covariances = pairs.mT().bmm(pairs).div_(n);
  covariances.diagonal(0, 1, 2).add_(knob("RIDGE", 1) * noise + 1e-7);

  // With Cov(gradient) = L L' and L' Cov(position) L = V E V', the metric is R R' for R = L^-T V E^(1/4).
  const auto [lower, failure] = at::linalg_cholesky_ex(covariances[1]);
  const Tensor inner = lower.t().mm(covariances[0]).mm(lower);
  if (failure.item<int>() != 0 || !std::isfinite(inner.sum().item<double>())) return std::nullopt;
  const auto [values, vectors] = at::linalg_eigh(inner);
  const Tensor root = at::linalg_solve_triangular(lower.t(), vectors * values.clamp_min(1e-14).pow(0.25), true);
  const auto [variances, axes] = at::linalg_eigh(root.mm(root.t()));
  if (!(variances[0].item<double>() > 0)) return std::nullopt;
  return Spectrum{(basis.defined() ? basis.mm(axes) : axes).t(), variances.sqrt(), std::sqrt(noise) / 2};
}

/// Keeps the directions that differ most from the diagonal metric, up to a rank that triples a step's cost.
Ellipsoid low_rank_metric(const Tensor& pairs, const std::vector<double>& scales) {
  const std::optional<Spectrum> spectrum = fisher_spectrum(pairs);
  if (!spectrum) return {.scales = scales};
  const Tensor sizes = spectrum->stretches.log().abs();
  const int64_t clear = (sizes > knob("THR", 0.1) + knob("NOISE", 1) * spectrum->noise).sum().item<int64_t>();
  const int64_t rank =
      std::min(padded_size(clear, simd::kRankPadding), std::min(sizes.size(0), 48 + 5000 / std::ssize(scales)));
  if (rank == 0) return {.scales = scales};
  const Tensor kept = std::get<1>(sizes.topk(rank));
  return {scales, spectrum->directions.index_select(0, kept), spectrum->stretches.index_select(0, kept)};
}

/// Up to a constant, the time for an effective draw. A trajectory must cross the widest direction, in steps whose size
/// goes as tr(Cov(gradient)^2)^(-1/4); tr(Cov(position)^2)^(1/4) stands for that width.
double cost_of_draw(const Ellipsoid& metric, Tensor pairs) {
  if (metric.rank() > 0) {
    const Tensor factors = at::stack({metric.stretches.reciprocal(), metric.stretches}).unsqueeze(1) - 1;
    pairs = pairs + (pairs.matmul(metric.directions.t()) * factors).matmul(metric.directions);
  }
  // Without its diagonal, the Gram matrix gives tr(Cov^2) free of bias.
  const Tensor gram = pairs.bmm(pairs.mT());
  gram.diagonal(0, 1, 2).zero_();
  return std::sqrt(gram[0].norm().item<double>() * gram[1].norm().item<double>()) *
         leapfrog_cost(pairs.size(2), metric.rank());
}

}  // namespace

std::vector<double> fisher_scales(const Windows& window, std::vector<double> present) {
  // Over a short walk the gradients rightly show a scale beyond the walk's own, but where they are constant, any.
  constexpr double kMostExtrapolation = 100;
  const std::vector<double> positions = column_deviations(window.positions(), window.draws());
  const std::vector<double> gradients = column_deviations(window.gradients(), window.draws());
  for (size_t i = 0; i < present.size(); ++i) {
    const double scale = gradients[i] > 0
                             ? std::min(std::sqrt(positions[i] / gradients[i]), kMostExtrapolation * positions[i])
                             : positions[i];
    if (std::isnormal(scale)) present[i] = scale;
  }
  return present;
}

Ellipsoid dense_metric(const Windows& window, const std::vector<double>& scales) {
  const c10::InferenceMode no_autograd;
  const std::optional<Spectrum> spectrum = fisher_spectrum(scaled_pairs(window, scales));
  return spectrum ? Ellipsoid{scales, spectrum->directions, spectrum->stretches} : Ellipsoid{.scales = scales};
}

Ellipsoid automatic_metric(const Windows& window, const std::vector<double>& scales) {
  const c10::InferenceMode no_autograd;
  const Ellipsoid diagonal{.scales = scales};
  const Tensor pairs = scaled_pairs(window, scales);
  const auto pays = [&](const Ellipsoid& metric, const Tensor& judges) {
    return metric.rank() > 0 && cost_of_draw(metric, judges) < knob("PAYS", 0.95) * cost_of_draw(diagonal, judges);
  };
  // With few draws for each dimension a fit flatters itself, so it is judged on draws that it has not seen.
  const int64_t n = window.draws();
  const int64_t seen = n - std::max<int64_t>(n / 4, 3);
  const bool has_plenty = n >= 8 * std::ssize(scales);
  if (!has_plenty && !pays(low_rank_metric(pairs.slice(1, 0, seen), scales), pairs.slice(1, seen))) return diagonal;
  const Ellipsoid metric = low_rank_metric(pairs, scales);
  return !has_plenty || pays(metric, pairs) ? metric : diagonal;
}

double steps_per_estimate(int64_t draws, int64_t dimension) {
  const auto side = static_cast<double>(std::min(dimension, 2 * draws));
  return (2e5 + side * side * (200 + 2 * static_cast<double>(dimension))) / leapfrog_cost(dimension, 0);
}

}  // namespace credence::mcmc
