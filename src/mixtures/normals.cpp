#include "mixtures/normals.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>

namespace credence::em {

Tensor self_outer(const Tensor& vectors, const Tensor& like) {
  return vectors * (is_full(like) ? vectors.mT() : vectors);
}

Tensor diagonal_of(const Tensor& matrices) {
  return is_full(matrices) ? matrices.diagonal(0, -2, -1).unsqueeze(-1) : matrices;
}

Tensor with_diagonal(const Tensor& vectors, const Tensor& like) {
  return is_full(like) ? vectors.squeeze(-1).diag_embed() : vectors;
}

Tensor root_of(const Tensor& covariance) {
  if (!is_full(covariance)) return covariance.sqrt();
  const auto [root, error] = at::linalg_cholesky_ex(covariance);
  if (!error.any().item<bool>()) return root;
  // A component that spans far groups may lose its narrowest direction to rounding.
  constexpr double kRounding = 1e-12;
  const Tensor slack = with_diagonal(diagonal_of(covariance), covariance) * (error != 0).view({-1, 1, 1});
  const auto [wider, failed] = at::linalg_cholesky_ex(covariance.add(slack, kRounding));
  if (failed.any().item<bool>()) {
    throw NumericalError("a component's covariance is not positive definite; raise the regularization");
  }
  return wider;
}

Tensor log_det(const Tensor& root) { return diagonal_of(root).log().sum(-2, true); }

Normals Normals::matching(std::string_view caller, std::string_view name, const Distribution& mixture, int64_t columns,
                          std::optional<bool> full) {
  const bool is_scalar = columns == 1 && mixture.event_shape().empty();
  if (!mixture.is<dist::MixtureSameFamily>() || !mixture.batch_shape().empty() ||
      !(is_scalar || mixture.event_shape() == Shape{columns})) {
    refuse("{}: {} is {}; it must be one MixtureSameFamily with the event shape [{}]", caller, name, mixture, columns);
  }
  const at::NoGradGuard no_grad;
  const auto given = mixture.to(at::device(at::kCPU).dtype(at::kDouble)).as<dist::MixtureSameFamily>();
  const Distribution components = given.components().expand({given.weights().categories()});
  const auto as_columns = [&](const Tensor& values) { return values.detach().reshape({-1, columns, 1}).clone(); };
  const bool is_diagonal = columns == 1 || (full ? !*full : components.is<dist::Independent>());
  const Tensor variance = as_columns(components.variance());
  require_positive(caller, fmt::format("the variance of {}", name), variance.squeeze(-1));
  return {.log_weights = given.weights().log_probs().reshape({-1, 1, 1}),
          .loc = as_columns(components.mean()),
          .root = root_of(is_diagonal ? variance : components.covariance())};
}

Distribution Normals::distribution() const {
  const dist::Categorical weights(log_weights.flatten());
  if (is_full(root)) return dist::MixtureSameFamily(weights, dist::MultivariateNormalTriL(loc.squeeze(-1), root));
  return dist::MixtureSameFamily(weights, dist::Independent(dist::Normal(loc.squeeze(-1), root.squeeze(-1)), 1));
}

}  // namespace credence::em
