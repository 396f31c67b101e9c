#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/kl.h>
#include <credence/distributions/normal.h>
#include <credence/layers/layer.h>
#include <credence/math/functions.h>
#include <credence/parameters/modules.h>

namespace credence {

void Layer::check_width(const Tensor& x, std::optional<int64_t> width) const {
  if (x.dim() > 0 && x.sizes().back() > 0 && x.sizes().back() == width.value_or(x.sizes().back())) return;
  refuse("{}: the input has shape {}; its last size must be {}", type_name(module()), x.sizes(),
         width ? std::to_string(*width) : "at least 1");
}

Distribution Layer::as_own(const Distribution& output, const Annotation& input) const {
  Annotation annotation = output.annotation();
  annotation.maker = &module();
  annotation.sources = input.sources;
  if (input.maker != nullptr) annotation.sources.insert(annotation.sources.begin(), input.maker);
  return output.annotated(std::move(annotation));
}

Tensor Layer::as_real(const Tensor& x) const {
  if (x.is_floating_point()) return x;
  return x.to(constrained_parameters().empty() ? at::kFloat : constrained_parameters().front().raw().scalar_type());
}

Distribution match_prior(const std::optional<Distribution>& given, const Shape& event_shape,
                         const at::TensorOptions& options) {
  const Distribution prior = given ? *given : dist::Normal(at::zeros({}, options), 1, Validate::kNo);
  const at::IntArrayRef event = event_shape;
  const int64_t missing = std::ssize(event) - std::ssize(prior.event_shape());
  const Shape repeats = event.slice(0, std::max<int64_t>(missing, 0)).vec();
  if (missing < 0 || event.slice(missing) != at::IntArrayRef(prior.event_shape()) ||
      broadcast_shapes(prior.batch_shape(), repeats) != repeats) {
    refuse("the prior is {}; its draws must broadcast to the event shape {}", prior, event);
  }
  Distribution converted = prior.to(options);
  if (missing == 0) return converted;
  return dist::Independent(converted.expand(repeats), missing);
}

Distribution for_each_row(const Distribution& distribution, const Tensor& x) {
  const Tensor column = math::sum_last(x, x.dim() - 1);
  return distribution.map_batch(
      [&](const Tensor& t) { return at::broadcast_tensors({t, math::unsqueeze_back(column, t.dim())})[0]; });
}

Distribution one_event_for_each_row(const Distribution& distribution) {
  const int64_t loose = std::ssize(distribution.batch_shape()) - 1;
  return loose > 0 ? dist::Independent(distribution, loose) : distribution;
}

}  // namespace credence
