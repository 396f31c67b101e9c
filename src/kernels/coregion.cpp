#include <credence/kernels/coregion.h>

#include "kernels/pieces.h"

namespace credence::kernels {

CoregionImpl::CoregionImpl(CoregionOptions given) : options(std::move(given)) {
  require(options.output_dim() > 0, "Coregion: output_dim is {}; it must be positive", options.output_dim());
  require(options.rank() > 0, "Coregion: rank is {}; it must be positive", options.rank());
  CoregionImpl::reset();
}

void CoregionImpl::reset() {
  w = declare("w");
  kappa = declare("kappa", bijectors::Exp());
}

void CoregionImpl::initialize(const Tensor& rows, double function_variance) {
  // Half of each task's variance is shared. Equal columns would stay equal, so they are ever faster, smaller cosines.
  const Tensor place = (at::arange(options.output_dim(), rows.options()).unsqueeze(1) + 0.5) / options.output_dim();
  const Tensor order = at::arange(options.rank(), rows.options());
  const Tensor columns = (std::numbers::pi * place * order).cos() / (1 + order);
  w.initialize_if_empty(columns * (0.5 * function_variance / columns.square().sum(1, true)).sqrt());
  kappa.initialize_if_empty(at::full({options.output_dim()}, 0.5 * function_variance, rows.options()));
}

void CoregionImpl::check_columns(int64_t columns) const {
  require(columns == 1, "Coregion: it was given {} columns; name the one that holds the task in active_dims", columns);
}

Tensor CoregionImpl::output_covariance() const {
  const Tensor factor = w.value();
  return factor.mm(factor.t()) + kappa.value() * at::eye(options.output_dim(), factor.options());
}

Tensor CoregionImpl::tasks(const Tensor& x) const { return indicators("Coregion", x, options.output_dim()); }

Tensor CoregionImpl::covariances(const Tensor& a, const Tensor& b) const {
  const Tensor left = tasks(a);
  return left.matmul(output_covariance()).matmul((a.is_same(b) ? left : tasks(b)).mT());
}

Tensor CoregionImpl::variances(const Tensor& x) const {
  return (tasks(x) * (w.value().square().sum(1) + kappa.value())).sum(-1);
}

int64_t CoregionImpl::noise_count(int64_t /*columns*/) const { return options.rank() + options.output_dim(); }

Tensor CoregionImpl::random_features(const Tensor& x, const Tensor& noise) const {
  const Tensor draws = signs(noise);
  const Tensor shared = draws.narrow(-1, 0, options.rank()).matmul(w.value().t());
  return tasks(x).matmul((shared + draws.narrow(-1, options.rank(), options.output_dim()) * kappa.value().sqrt()).mT());
}

Tensor CoregionImpl::rounded(const Tensor& points) const {
  return (points.detach() + 0.5).floor().clamp(0, options.output_dim() - 1);
}

std::string CoregionImpl::describe() const {
  return describe_with(fmt::format("output_dim={}, rank={}", options.output_dim(), options.rank()),
                       Formula::describe());
}

}  // namespace credence::kernels
