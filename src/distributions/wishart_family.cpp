#include <credence/bijectors/chain.h>
#include <credence/bijectors/cholesky_outer_product.h>
#include <credence/bijectors/fill_scale_tril.h>
#include <credence/distributions/wishart_family.h>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

std::vector<Tensor> df_and_triangle(const char* name, const Operand& df, const Tensor& scale_tril) {
  const std::vector<Tensor> given = unify(name, {df, scale_tril});
  math::square_size(name, "scale_tril", given[1]);
  return {given[0], given[1].tril()};
}

}  // namespace

WishartFamily::WishartFamily(const char* name, const std::vector<Tensor>& parameters)
    : ParametricFamily(name, parameters, {0, 2}, Shape(2, parameters[1].sizes().back())) {}

WishartFamily::WishartFamily(const char* name, const Operand& df, const Tensor& scale_tril, Validate validate)
    : WishartFamily(name, df_and_triangle(name, df, scale_tril)) {
  if (validate == Validate::kNo) return;
  require_all((this->df() > size() - 1).logical_and(this->df() < kInfinity), name, "df", this->df(),
              fmt::format("it must be finite and above d - 1 = {}", size() - 1));
  multivariate::require_invertible(name, "scale_tril", this->scale_tril());
}

Support WishartFamily::support() const {
  return {"positive definite", bijectors::Chain({bijectors::CholeskyOuterProduct(), bijectors::FillScaleTriL(0)})};
}

Tensor WishartFamily::half_dfs() const { return 0.5 * (df().unsqueeze(-1) - at::arange(size(), options())); }

Tensor WishartFamily::log_multivariate_gamma() const {
  return half_dfs().lgamma().sum(-1) + 0.25 * size() * (size() - 1) * multivariate::kLogPi;
}

Tensor WishartFamily::triangle_noise(const Tensor& half_df, at::IntArrayRef shape, const Generator& generator) const {
  return multivariate::bartlett_noise(half_df, math::expand_front(over_batch(half_df, 1), shape), generator);
}

Tensor WishartFamily::draw(at::IntArrayRef shape, const Generator& generator) const {
  return multivariate::gram(draw_factor(shape, generator));
}

// With df near d - 1 a draw can round to a singular matrix, while its factor still gives the density.
Draw WishartFamily::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor factor = draw_factor(shape, generator);
  return {multivariate::gram(factor), log_density_at_factor(factor)};
}

Tensor WishartFamily::log_density(const Tensor& value) const {
  return multivariate::where_positive_definite(value, {},
                                               [&](const Tensor& factor) { return log_density_at_factor(factor); });
}

}  // namespace credence::dist
