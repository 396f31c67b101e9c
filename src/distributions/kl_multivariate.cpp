#include <credence/distributions/all_multivariate.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/kl.h>
#include <credence/distributions/normal.h>

#include "distributions/multivariate.h"
#include "distributions/widening.h"

namespace credence::dist {
namespace {

/// formula(q, p) in the wider of their dtypes, since products and solves do not promote.
template <class F>
Tensor in_common_dtype(Tensor (*formula)(const F&, const F&), const F& q, const F& p) {
  if (q.options().dtype() == p.options().dtype() && q.options().device() == p.options().device()) return formula(q, p);
  const at::TensorOptions options = unify("kl_divergence", {q.loc(), p.loc()}).front().options();
  const auto convert = [&](const Tensor& parameter) { return parameter.to(options); };
  const Distribution wide_q = q.map_batch(convert);
  const Distribution wide_p = p.map_batch(convert);
  return formula(static_cast<const F&>(wide_q.family()), static_cast<const F&>(wide_p.family()));
}

/// The trace is taken part by part, so diagonal and low-rank pairs cost time and memory linear in d.
Tensor vector_normal_formula(const MultivariateNormal& q, const MultivariateNormal& p) {
  const auto [diagonal, factor] = q.covariance_parts();
  Tensor sum = p.squared_distance(q.loc() - p.loc()) - q.event_shape().front();
  if (diagonal.defined()) sum = sum + (diagonal * p.precision_diagonal()).sum(-1);
  if (factor.defined()) sum = sum + p.summed_squared_distance(factor);
  return 0.5 * sum + (p.half_log_det() - q.half_log_det());
}

Tensor vector_normal_kl(const MultivariateNormal& q, const MultivariateNormal& p) {
  return in_common_dtype(vector_normal_formula, q, p);
}

std::optional<Tensor> vector_normal_to_independent_kl(const MultivariateNormal& q, const Independent& p) {
  if (!p.base().is<Normal>()) return std::nullopt;
  return vector_normal_kl(q, MultivariateNormalDiag(p.mean(), p.stddev(), Validate::kNo));
}

std::optional<Tensor> independent_to_vector_normal_kl(const Independent& q, const MultivariateNormal& p) {
  if (!q.base().is<Normal>()) return std::nullopt;
  return vector_normal_kl(MultivariateNormalDiag(q.mean(), q.stddev(), Validate::kNo), p);
}

template <class Q, class... Normals>
void register_vector_normal() {
  (register_kl<Q, Normals>(vector_normal_kl), ...);
  register_kl<Q, Independent>(vector_normal_to_independent_kl);
  register_kl<Independent, Q>(independent_to_vector_normal_kl);
}

template <class... Normals>
void register_vector_normals() {
  (register_vector_normal<Normals, Normals...>(), ...);
}

Tensor matrix_normal_formula(const MatrixNormal& q, const MatrixNormal& p) {
  const auto trace = [](const Tensor& of_q, const Tensor& of_p) {
    return multivariate::sum_of_squares(at::linalg_solve_triangular(of_p, of_q, /*upper=*/false), 2);
  };
  return 0.5 * trace(q.scale_row(), p.scale_row()) * trace(q.scale_column(), p.scale_column()) - p.log_prob(q.loc()) -
         q.entropy();
}

Tensor matrix_normal_kl(const MatrixNormal& q, const MatrixNormal& p) {
  return in_common_dtype(matrix_normal_formula, q, p);
}

Tensor dirichlet_kl(const Dirichlet& q, const Dirichlet& p) {
  if (const auto wide = kl_if_widened(q, p)) return *wide;
  return p.log_normalizer() - q.log_normalizer() + ((q.concentration() - p.concentration()) * q.mean_log()).sum(-1);
}

/// log p is linear in log|X| and in X, so E_q[log p] is its value at q's mean plus the gap between E log|X| and log|E
/// X|.
Tensor wishart_kl(const WishartTriL& q, const WishartTriL& p) {
  if (const auto wide = kl_if_widened(q, p)) return *wide;
  const int64_t size = q.event_shape().front();
  const Tensor half_df = 0.5 * q.df().unsqueeze(-1);
  const Tensor gap = (at::digamma(half_df - 0.5 * at::arange(size, q.options())) - half_df.log()).sum(-1);
  return -q.entropy() - p.log_prob(q.mean()) - 0.5 * (p.df() - (size + 1)) * gap;
}

Tensor sphere_to_uniform_kl(const Family& q, const SphericalUniform& p) { return p.entropy() - q.entropy(); }

/// The log density of p is linear in the point, so only q's mean matters.
Tensor sphere_to_fisher_kl(const Family& q, const VonMisesFisher& p) {
  const Tensor gap = 1 - (q.mean() * p.mean_direction()).sum(-1);
  return p.concentration() * gap - p.log_prob(p.mean_direction()) - q.entropy();
}

template <class... Spherical>
void register_spherical() {
  (register_kl<Spherical, SphericalUniform>(sphere_to_uniform_kl), ...);
  (register_kl<Spherical, VonMisesFisher>(sphere_to_fisher_kl), ...);
}

[[maybe_unused]] const bool kMultivariateFormulasRegistered = [] {
  register_vector_normals<MultivariateNormalTriL, MultivariateNormalDiag, MultivariateNormalFullCovariance,
                          MultivariateNormalDiagPlusLowRankCovariance, GaussianProcess,
                          GaussianProcessRegressionModel>();
  register_kl<MatrixNormal, MatrixNormal>(matrix_normal_kl);
  register_kl<Dirichlet, Dirichlet>(dirichlet_kl);
  register_kl<WishartTriL, WishartTriL>(wishart_kl);
  register_spherical<SphericalUniform, VonMisesFisher, PowerSpherical>();
  return true;
}();

}  // namespace

}  // namespace credence::dist
