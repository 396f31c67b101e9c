#include <ATen/ATen.h>
#include <credence/flows/linear_steps.h>
#include <credence/math/clustering.h>

namespace credence::flows {

ActNormImpl::ActNormImpl() { ActNormImpl::reset(); }

void ActNormImpl::reset() {
  shift = declare("shift");
  log_scale = declare("log_scale");
}

void ActNormImpl::build(const Site& site) {
  const Tensor zeros = at::zeros({site.size}, site.options);
  shift.initialize_if_empty(site.points.defined() ? site.points.mean(0) : zeros);
  log_scale.initialize_if_empty(site.points.defined() ? math::column_spread(site.points).log() : zeros);
}

FlowMap ActNormImpl::map() const { return affine_map("ActNorm", shift.value(), log_scale.value()); }

LULinearImpl::LULinearImpl() { LULinearImpl::reset(); }

void LULinearImpl::reset() {
  triangles = declare("triangles");
  log_diagonal = declare("log_diagonal");
  bias = declare("bias");
}

void LULinearImpl::build(const Site& site) {
  triangles.initialize_if_empty(at::zeros({site.size, site.size}, site.options));
  log_diagonal.initialize_if_empty(at::zeros({site.size}, site.options));
  bias.initialize_if_empty(at::zeros({site.size}, site.options));
}

FlowMap LULinearImpl::map() const {
  const auto formula = [](const FlowMap::Weights& w, const Tensor& point, const Tensor&, Direction direction) {
    const Tensor identity = at::eye(point.sizes().back(), point.options());
    const Tensor lower = w[0].tril(-1) + identity;
    const Tensor upper = w[0].triu(1) + identity * w[1].exp();
    if (direction == Direction::kInverse) return Mapped{at::linear(point, lower.mm(upper), w[2]), w[1].sum()};
    const Tensor inverse =
        at::linalg_solve_triangular(upper, at::linalg_solve_triangular(lower, identity, false), true);
    return Mapped{at::linear(point - w[2], inverse), -w[1].sum()};
  };
  return {"LULinear", bias.raw().sizes().back(), {triangles.value(), log_diagonal.value(), bias.value()}, formula};
}

}  // namespace credence::flows
