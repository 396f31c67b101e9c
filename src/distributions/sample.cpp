#include <credence/distributions/parametric.h>
#include <credence/distributions/sample.h>

namespace credence::dist {

Sample::Sample(Distribution base, Shape shape)
    : Family(base.batch_shape(), concatenate(shape, base.event_shape()), base.parameters()),
      base_(std::move(base)),
      shape_(std::move(shape)) {
  require(std::ranges::all_of(shape_, [](int64_t size) { return size >= 0; }),
          "Sample: shape is {}; no size may be negative", shape_);
}

int64_t Sample::count() const { return c10::multiply_integers(shape_); }

Tensor Sample::covariance() const {
  if (event_shape().size() != 1) lacks("covariance");
  return shape_.empty() ? base_.covariance() : at::diag_embed(variance());
}

Tensor Sample::repeated(const Tensor& statistic) const {
  Tensor all = math::expand_front(statistic, shape_);
  for (size_t i = 0; i < shape_.size(); ++i) all = all.movedim(0, std::ssize(shape_) + std::ssize(batch_shape()) - 1);
  return all;
}

Distribution Sample::copies() const {
  return base_.map_batch([this](const Tensor& parameter) { return repeated(parameter); });
}

Tensor Sample::gathered(Tensor draws) const {
  for (size_t i = 0; i < shape_.size(); ++i) draws = draws.movedim(0, -1 - std::ssize(base_.event_shape()));
  return draws.contiguous();
}

Tensor Sample::summed(const Tensor& log_prob) const {
  return shape_.empty() ? log_prob : log_prob.flatten(0, std::ssize(shape_) - 1).sum(0);
}

Tensor Sample::draw(at::IntArrayRef shape, const Generator& generator) const {
  return gathered(base_.sample(concatenate(shape_, shape), generator));
}

Draw Sample::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const auto [value, log_prob] = base_.sample_and_log_prob(concatenate(shape_, shape), generator);
  return {gathered(value), summed(log_prob)};
}

// The draws go in front of the batch, so the base's parameters are never repeated.
Tensor Sample::log_density(const Tensor& value) const {
  if (batch_shape().empty()) return math::sum_last(base_.log_prob(value), std::ssize(shape_));
  Tensor x = value;
  while (x.dim() < std::ssize(batch_shape()) + std::ssize(event_shape())) x = x.unsqueeze(0);
  for (size_t i = 0; i < shape_.size(); ++i) x = x.movedim(-1 - std::ssize(base_.event_shape()), 0);
  return summed(base_.log_prob(x));
}

}  // namespace credence::dist
