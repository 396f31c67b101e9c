#include "prediction/moments.h"

#include <ATen/ATen.h>

namespace credence {
namespace {

Tensor split_draws(const Predictor& predictor, const Tensor& each) {
  return predictor.is_random() ? each.unflatten(0, {predictor.samples(), -1}) : each.unsqueeze(0);
}

/// The epistemic variance that the head has integrated out, and that no draw shows. Undefined if there is none.
Tensor doubt_within(const Distribution& head) {
  const Annotation& annotation = head.annotation();
  if (annotation.is_epistemic) return head.variance();
  const bool is_in_doubt = annotation.function && annotation.function->annotation().is_epistemic;
  return is_in_doubt && annotation.explained_variance ? annotation.explained_variance() : Tensor();
}

struct Spread {
  Tensor means;  // of each draw
  Tensor mean;
  Tensor between;  // the variance of the means
  Tensor variance;
};

Spread spread_of(const Predictor& predictor, const Distribution& head) {
  const Tensor means = split_draws(predictor, head.mean());
  const Tensor mean = means.mean(0);
  const Tensor between = (means - mean).square().mean(0);
  return {means, mean, between, between + split_draws(predictor, head.variance()).mean(0)};
}

}  // namespace

std::pair<Tensor, Tensor> mean_and_variance(const Predictor& predictor, const Distribution& head) {
  if (!predictor.is_random()) return {head.mean(), head.variance()};
  const Spread spread = spread_of(predictor, head);
  return {spread.mean, spread.variance};
}

Moments moments_of(Predictor& predictor, const TensorGroup& x, size_t index) {
  const Distribution head = predictor.run(x)[index];
  const Spread spread = spread_of(predictor, head);
  Tensor epistemic = spread.between;
  if (!predictor.has_epistemic_draws()) {
    epistemic = at::zeros_like(epistemic);
  } else if (predictor.has_aleatoric_draws()) {  // half the mean squared gap between two draws of t at one w
    const Tensor others = split_draws(predictor, predictor.run(x, /*other_weights=*/true)[index].mean());
    epistemic = at::minimum(0.5 * (spread.means - others).square().mean(0), spread.between);
  }
  if (const Tensor within = doubt_within(head); within.defined())
    epistemic = epistemic + split_draws(predictor, within).mean(0);
  return {spread.mean, spread.variance, epistemic, (spread.variance - epistemic).clamp_min(0)};
}

}  // namespace credence
