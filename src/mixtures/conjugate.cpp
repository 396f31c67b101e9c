#include "mixtures/conjugate.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>

namespace credence::em {
namespace {

/// The degrees of freedom [K, d, 1] of Bartlett's chi-squared variables, halved. A diagonal is d Wisharts of size 1.
Tensor half_degrees(const Tensor& df, const Tensor& scale) {
  const int64_t columns = scale.size(-2);
  return (is_full(scale) ? df - at::arange(columns, df.options()).unsqueeze(-1) : df.expand({-1, columns, 1})) / 2;
}

Tensor prior_loc(const Problem& problem, const Tensor& given) {
  if (!given.defined()) return problem.mean;
  const int64_t columns = problem.mean.size(1);
  require(given.sizes() == at::IntArrayRef(columns), "{}: the prior's loc has shape {}; it must be [{}]",
          problem.caller, given.sizes(), columns);
  require_finite(problem.caller, "the prior's loc", given);
  return given.detach().to(problem.mean.options()).reshape({1, columns, 1});
}

Tensor prior_scale(const Problem& problem, const Tensor& given) {
  const int64_t columns = problem.mean.size(1);
  if (!given.defined()) return problem.covariance / std::pow(problem.components, 2.0 / static_cast<double>(columns));
  const Tensor scale = given.detach().to(problem.mean.options());
  require(scale.sizes() == at::IntArrayRef(columns) || scale.sizes() == at::IntArrayRef({columns, columns}),
          "{0}: the prior's scale has shape {1}; it must be [{2}] or [{2}, {2}]", problem.caller, scale.sizes(),
          columns);
  const Tensor matrix = scale.dim() == 1 ? scale.diag() : scale;
  require(matrix.isfinite().all().item<bool>() && matrix.allclose(matrix.t(), 1e-5, 0) &&
              std::get<1>(at::linalg_cholesky_ex(matrix)).item<int>() == 0,
          "{}: the prior's scale must be symmetric and positive definite", problem.caller);
  return (is_full(problem.ridge) ? matrix : matrix.diagonal().unsqueeze(1)).unsqueeze(0);
}

}  // namespace

Conjugate Conjugate::prior(const Problem& problem, const GaussianMixturePrior& given) {
  const auto size = static_cast<double>(problem.ridge.size(-1));
  const double concentration = given.concentration().value_or(1.0 / static_cast<double>(problem.components));
  const double mean_precision = given.mean_precision().value_or(0.01);
  const double df = given.df().value_or(size + 2);
  require_positive(problem.caller, "the prior's concentration", concentration);
  require_positive(problem.caller, "the prior's mean_precision", mean_precision);
  require(df > size - 1 && std::isfinite(df), "{}: the prior's df is {}; it must be finite and above {}",
          problem.caller, df, size - 1);
  const auto for_each = [&](double value) { return at::full({problem.components, 1, 1}, value, at::kDouble); };
  const Tensor scale = prior_scale(problem, given.scale());
  return {
      .concentration = for_each(concentration),
      .loc = prior_loc(problem, given.loc()),
      .mean_precision = for_each(mean_precision),
      .df = for_each(df),
      .scale = scale,
      .root = root_of(scale),
      .jitter = problem.is_constant.any().item<bool>() ? diagonal_of(problem.ridge) * problem.is_constant : Tensor()};
}

Conjugate Conjugate::given(const Statistics& statistics) const {
  const Tensor& counts = statistics.counts;
  const Tensor precision = mean_precision + counts;
  const Tensor share = counts / precision;
  const Tensor gap = statistics.mean - loc;
  const Tensor updated = at::addcmul(scale + statistics.scatter, mean_precision * share, self_outer(gap, scale));
  if (jitter.defined()) updated.addcmul_(counts, with_diagonal(jitter, scale));
  return {.concentration = concentration + counts,
          .loc = at::addcmul(loc, share, gap),
          .mean_precision = precision,
          .df = df + counts,
          .scale = updated,
          .root = root_of(updated),
          .jitter = jitter};
}

double Conjugate::log_normalizer() const {
  // For each column: Gamma((df - i) / 2) / (sqrt(mean_precision) root[i, i]^df).
  const Tensor columns =
      half_degrees(df, scale).lgamma_().sub_(mean_precision.log(), 0.5).addcmul_(df, diagonal_of(root).log(), -1);
  return columns.sum().item<double>() + concentration.lgamma().sum().item<double>() -
         std::lgamma(concentration.sum().item<double>());
}

Normals Conjugate::mean() const { return {(concentration / concentration.sum()).log(), loc, root * df.rsqrt()}; }

Normals Conjugate::expected_scores() const {
  // For each column, E[log det precision] exceeds log det E[precision] by digamma((df - i) / 2) - log(df / 2), and the
  // mean's uncertainty adds 1 / mean_precision to the squared distance.
  const Tensor excess = half_degrees(df, scale).digamma_().sub_((df / 2).log_()).sub_(mean_precision.reciprocal());
  if (jitter.defined()) excess.addcdiv_(jitter * df, diagonal_of(scale), -1);
  const Tensor log_weights = concentration.digamma().sub_(concentration.sum().digamma_());
  return {log_weights.add(excess.sum(-2, true), 0.5), loc, root * df.rsqrt()};
}

}  // namespace credence::em
