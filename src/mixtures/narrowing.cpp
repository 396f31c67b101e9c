#include "mixtures/narrowing.h"

#include <ATen/ATen.h>

namespace credence::em {
namespace {

/// Symmetric matrices, as axes' diag(values) axes. Diagonal ones need no axes.
struct Spectrum {
  explicit Spectrum(const Tensor& matrices) : values(matrices) {
    if (!is_full(matrices)) return;
    const auto [lengths, columns] = at::linalg_eigh(matrices);
    values = lengths.unsqueeze(-1);
    axes = columns.mT();
  }
  [[nodiscard]] Tensor turn(const Tensor& vectors) const { return axes.defined() ? axes.matmul(vectors) : vectors; }
  [[nodiscard]] Tensor with(const Tensor& others) const {
    return axes.defined() ? axes.mT().matmul(others * axes) : others;
  }

  Tensor values;
  Tensor axes;
};

Tensor whitened(const Tensor& root, const Tensor& vectors) {
  return is_full(root) ? at::linalg_solve_triangular(root, vectors, /*upper=*/false) : vectors / root;
}

}  // namespace

std::optional<Conjugate> narrowed(const Problem& problem, const Conjugate& prior, const GaussianMixturePrior& given,
                                  const Statistics& statistics) {
  const Tensor& root = prior.root;
  const bool full = is_full(root);
  const auto size = static_cast<double>(root.size(-1));
  const Tensor& counts = statistics.counts;

  // Each component's own covariance, in the prior's units. This divisor makes its inverse unbiased.
  Tensor own = statistics.scatter / (counts - (size + 2)).clamp_min(1);
  own = whitened(root, own.add(with_diagonal(diagonal_of(own), own), problem.options.regularization()));
  const Spectrum spectrum(whitened(root, full ? own.mT() : own));
  // Too few rows, or repeated values, say nothing of how wide components are.
  const Tensor rounding = 1e-14 * (full ? spectrum.values.amax(-2, true) : spectrum.values).clamp_min(1);
  const Tensor speaks = counts >= 2 * (size + 3);
  const Tensor precisions = at::where(speaks.logical_and(spectrum.values > rounding), spectrum.values.reciprocal(), 0);
  Tensor distances = spectrum.turn(whitened(root, statistics.mean - prior.loc)).square() * precisions;
  if (full) distances = distances.sum(-2, true);

  // The prior adds scale and mean_precision gap gap' to a scatter. Each may be worth this many of the component's rows.
  const Tensor allowed = (counts / 8).clamp(6, 12);
  const auto exceeds = [&](const Tensor& worth) { return (worth > allowed).any().item<bool>(); };
  const bool is_wide = !given.scale().defined() && exceeds(precisions);
  const bool is_tight = !given.mean_precision() && (is_wide || exceeds(prior.mean_precision * distances));
  if (!is_wide && !is_tight) return std::nullopt;

  Conjugate next = prior;
  if (is_tight) next.mean_precision = at::minimum(prior.mean_precision, distances.max().reciprocal());
  if (is_wide) {
    // Precisions are averaged, so the narrowest component decides. The inverse Wishart's heavy tail lets the others be
    // wide. The divisor is bounded, so that the new scale is within what is allowed.
    const Spectrum mean(spectrum.with(precisions).sum(0, true) / speaks.sum().clamp_max(4));
    const Tensor half = mean.values.clamp_min(1).rsqrt() * mean.turn(full ? root.mT() : root);
    next.scale = full ? half.mT().matmul(half) : half.square();
    next.root = root_of(next.scale);
  }
  return next;
}

}  // namespace credence::em
