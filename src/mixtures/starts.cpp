#include "mixtures/starts.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/math/clustering.h>

#include <numbers>

#include "model/data.h"

namespace credence::em {
namespace {

/// Rows drawn by weight, few enough that k-means takes no longer on more data.
Tensor rows_for_k_means(const Problem& problem, const at::Generator& generator) {
  const auto& [values, weights] = problem.rows;
  const int64_t count = std::min(values.size(0), std::max(kBuildRows, 64 * problem.components));
  if (!weights.defined() && count == values.size(0)) return values;
  const Tensor levels = (at::arange(count, at::kDouble) + at::rand({count}, generator, at::kDouble)) *
                        (problem.total / static_cast<double>(count));
  const Tensor chosen =
      weights.defined() ? at::searchsorted(weights.cumsum(0), levels, false, /*right=*/true) : levels.to(at::kLong);
  return values.index_select(0, chosen.clamp_max(values.size(0) - 1));
}

/// Two centres, from the best of a few tries: k-means may settle on a cut through both of two clusters.
Tensor best_halves(const Tensor& rows, uint64_t seed) {
  constexpr uint64_t kTries = 4;
  const Tensor spread = math::column_spread(rows);
  Tensor best;
  double least = 0;
  for (uint64_t i = 0; i < kTries; ++i) {
    const Tensor centres = math::k_means(rows, 2, seed + i);
    const auto squares = ((rows.unsqueeze(1) - centres) / spread).square().sum(2).amin(1).sum().item<double>();
    if (i > 0 && squares >= least) continue;
    best = centres;
    least = squares;
  }
  return best;
}

}  // namespace

Normals k_means_start(const Problem& problem, uint64_t seed) {
  constexpr double kSharpness = 1e-6;  // so narrow that each row goes to its nearest centre
  const int64_t count = problem.components;
  if (count == 1) return {at::zeros({1, 1, 1}, at::kDouble), problem.mean, root_of(problem.covariance)};
  const Tensor sample = rows_for_k_means(problem, make_generator(seed)).to(at::kDouble);
  const Tensor centres = math::k_means(sample, count, seed).unsqueeze(-1);
  const Tensor narrow = with_diagonal(kSharpness * problem.spread, problem.ridge).expand({count, -1, -1});
  const Statistics clusters = Sweep({at::zeros({count, 1, 1}, at::kDouble), centres, narrow}).statistics(problem.rows);
  // Each cluster gets one more row, of the average kind, so that small ones start neither empty nor sharp.
  const double one_row = problem.total / static_cast<double>(problem.rows.values.size(0));
  const Tensor counts = clusters.counts + one_row;
  const Tensor scatter = clusters.scatter + clusters.scatter.sum(0, true) * (one_row / problem.total);
  return {(counts / counts.sum()).log(), clusters.mean, root_of(scatter / counts + problem.ridge)};
}

Normals given_start(const Problem& problem) {
  Normals start = Normals::matching(problem.caller, "start", *problem.options.start(), problem.mean.size(1),
                                    is_full(problem.ridge));
  require(start.components() == problem.components, "{}: start has {} components and the layer has {}; they must match",
          problem.caller, start.components(), problem.components);
  return start;
}

Normals split_start(const Problem& problem, const Normals& normals, int64_t whole, int64_t spare, uint64_t seed) {
  const Tensor sample = rows_for_k_means(problem, make_generator(seed)).to(at::kDouble);
  const Tensor members = sample.index({Sweep(normals).responsibilities(sample).argmax(1) == whole});
  if (members.size(0) < 2) return normals;
  const Tensor both = at::tensor({whole, spare});
  const auto for_both = [&](const Tensor& all, const Tensor& values) { return all.index_put({both}, values); };
  return {for_both(normals.log_weights, normals.log_weights[whole] - std::numbers::ln2),
          for_both(normals.loc, best_halves(members, seed).unsqueeze(-1)),
          for_both(normals.root, normals.root[whole] / 2)};
}

}  // namespace credence::em
