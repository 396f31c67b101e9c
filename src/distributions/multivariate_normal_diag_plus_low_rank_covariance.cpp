#include <credence/distributions/multivariate_normal_diag_plus_low_rank_covariance.h>
#include <credence/math/linear_algebra.h>

#include "distributions/multivariate.h"
#include "math/definite_inverse.h"

namespace credence::dist {
namespace {

constexpr const char* kLowRankName = "MultivariateNormalDiagPlusLowRankCovariance";

std::vector<Tensor> low_rank_parameters(const Operand& loc, const Operand& diagonal, const Tensor& factor) {
  const std::vector<Tensor> given = unify(kLowRankName, {loc, diagonal, factor});
  const at::IntArrayRef shape = given[2].sizes();
  require(shape.size() >= 2 && shape.back() > 0 && shape[shape.size() - 2] > 0,
          "{}: cov_perturb_factor has shape {}; it must be [..., d, k]", kLowRankName, shape);
  const auto vector = [&](const char* name, const Tensor& value) {
    return multivariate::with_event(kLowRankName, name, value, {shape[shape.size() - 2]}, "cov_perturb_factor",
                                    given[2]);
  };
  return {vector("loc", given[0]), vector("cov_diag_factor", given[1]), given[2]};
}

/// Solves with C = D + W W' through the k by k capacitance, I + W' inv(D) W.
class Woodbury {
 public:
  explicit Woodbury(const MultivariateNormalDiagPlusLowRankCovariance& normal)
      : diagonal_(normal.cov_diag_factor()),
        factor_(normal.cov_perturb_factor()),
        scaled_((factor_ / diagonal_.unsqueeze(-1)).mT()),
        capacitance_(scaled_.matmul(factor_) + math::identity_like(factor_)) {}

  [[nodiscard]] Tensor half_log_det() { return solved().half_log_det + 0.5 * diagonal_.log().sum(-1); }

  // x' inv(C) x is the least |z|^2 + (x - W z)' inv(D) (x - W z). Unlike the identity's usual difference, this sum
  // keeps its digits when W dwarfs D.
  [[nodiscard]] Tensor squared_distance(const Tensor& x) {
    const Tensor z = math::matvec(projection(), x);
    const Tensor rest = x - math::matvec(factor_, z);
    return multivariate::sum_of_squares(z, 1) + multivariate::sum_of_squares(rest * diagonal_.rsqrt(), 1);
  }
  [[nodiscard]] Tensor summed_squared_distance(const Tensor& columns) {
    const Tensor z = projection().matmul(columns);
    const Tensor rest = columns - factor_.matmul(z);
    return multivariate::sum_of_squares(z, 2) + multivariate::sum_of_squares(rest * diagonal_.rsqrt().unsqueeze(-1), 2);
  }

  // This difference would magnify the inverse's rounding, so it takes the factor.
  [[nodiscard]] Tensor precision_diagonal() const {
    const Tensor lower = std::get<0>(at::linalg_cholesky_ex(capacitance_));
    const Tensor whitened = at::linalg_solve_triangular(lower, scaled_, /*upper=*/false);
    return diagonal_.reciprocal() - multivariate::sum_of_squares(whitened.mT(), 1);
  }

 private:
  const math::DefiniteInverse& solved() {
    if (!solved_) solved_ = math::invert_definite(capacitance_);
    return *solved_;
  }
  /// [..., k, d], from x to the best z.
  [[nodiscard]] Tensor projection() { return solved().inverse.matmul(scaled_); }

  Tensor diagonal_;
  Tensor factor_;
  Tensor scaled_;  // W' inv(D)
  Tensor capacitance_;
  std::optional<math::DefiniteInverse> solved_;
};

}  // namespace

MultivariateNormalDiagPlusLowRankCovariance::MultivariateNormalDiagPlusLowRankCovariance(
    const Operand& loc, const Operand& cov_diag_factor, const Tensor& cov_perturb_factor, Validate validate)
    : Parametric(kLowRankName, low_rank_parameters(loc, cov_diag_factor, cov_perturb_factor), {1, 1, 2}) {
  if (validate == Validate::kNo) return;
  require_finite(kLowRankName, "loc", this->loc());
  require_positive(kLowRankName, "cov_diag_factor", this->cov_diag_factor());
  require_finite(kLowRankName, "cov_perturb_factor", this->cov_perturb_factor());
}

MultivariateNormal::Parts MultivariateNormalDiagPlusLowRankCovariance::covariance_parts() const {
  return {cov_diag_factor(), cov_perturb_factor()};
}

Tensor MultivariateNormalDiagPlusLowRankCovariance::half_log_det() const { return Woodbury(*this).half_log_det(); }

Tensor MultivariateNormalDiagPlusLowRankCovariance::squared_distance(const Tensor& x) const {
  return Woodbury(*this).squared_distance(x);
}

Tensor MultivariateNormalDiagPlusLowRankCovariance::summed_squared_distance(const Tensor& columns) const {
  return Woodbury(*this).summed_squared_distance(columns);
}

Tensor MultivariateNormalDiagPlusLowRankCovariance::precision_diagonal() const {
  return Woodbury(*this).precision_diagonal();
}

Tensor MultivariateNormalDiagPlusLowRankCovariance::log_density(const Tensor& value) const {
  Woodbury solver(*this);
  return log_density_from(solver.squared_distance(value - loc()), solver.half_log_det());
}

Tensor MultivariateNormalDiagPlusLowRankCovariance::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor own = normal_noise(math::expand_front(mean(), shape), generator);
  const Tensor shared =
      normal_noise(math::expand_front(over_batch(cov_perturb_factor().select(-2, 0), 1), shape), generator);
  return at::addcmul(loc(), cov_diag_factor().sqrt(), own) + math::matvec(cov_perturb_factor(), shared);
}

}  // namespace credence::dist
