#include "prediction/moments.h"

#include <ATen/ATen.h>
#include <credence/distributions/bernoulli.h>
#include <credence/distributions/independent.h>
#include <credence/math/functions.h>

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

/// A mixture of Bernoulli distributions is another, so the mean gives the variance. To keep its digits, the mean is
/// taken of the outcome that the first draw makes the rarer.
std::pair<Tensor, Tensor> binary_moments(const Tensor& logits) {
  const Tensor flips = (logits.select(0, 0) > 0).type_as(logits);
  const Tensor sign = 1 - 2 * flips;
  const Tensor rarer = (logits * sign).sigmoid().mean(0);
  return {flips + sign * rarer, rarer * (1 - rarer)};
}

}  // namespace

std::pair<Tensor, Tensor> mean_and_variance(const Predictor& predictor, const Distribution& head) {
  if (!predictor.is_random()) return {head.mean(), head.variance()};
  Distribution base = head;
  while (base.is<dist::Independent>()) base = base.as<dist::Independent>().base();
  if (base.is<dist::Bernoulli>()) return binary_moments(split_draws(predictor, base.as<dist::Bernoulli>().logits()));
  const Spread spread = spread_of(predictor, head);
  return {spread.mean, spread.variance};
}

Tensor joint_log_prob(const Predictor& predictor, const std::vector<Distribution>& heads, const TensorGroup& targets) {
  Tensor joint;
  for (size_t i = 0; i < heads.size(); ++i) {
    const Tensor each = one_event_for_each_row(heads[i]).log_prob(math::repeat_rows(targets[i], predictor.samples()));
    joint = i == 0 ? each : joint + each;
  }
  return predictor.mix_log_prob(joint);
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
