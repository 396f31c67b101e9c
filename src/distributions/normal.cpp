#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/distributions/normal.h>
#include <credence/math/functions.h>

namespace credence::dist {

Normal::Normal(const Operand& loc, const Operand& scale, Validate validate)
    : Family("Normal", unify("Normal", {loc, scale})) {
  if (validate == Validate::kNo) return;
  require_finite("Normal", "loc", this->loc());
  require_positive("Normal", "scale", this->scale());
}

Tensor Normal::mean() const { return at::broadcast_tensors(parameters())[0]; }
Tensor Normal::stddev() const { return at::broadcast_tensors(parameters())[1]; }
Tensor Normal::variance() const { return stddev().square(); }
Tensor Normal::mode() const { return mean(); }
Tensor Normal::entropy() const { return stddev().log() + (0.5 * (1 + math::kLogTwoPi)); }

Distribution Normal::map_batch(const BatchMap& map) const {
  const Tensor loc = map(mean());
  return Normal(loc, map(stddev()), Validate::kNo);
}

Tensor Normal::draw(at::IntArrayRef shape, const Generator& generator) const {
  return loc() + scale() * normal_noise(math::expand_front(mean(), shape), generator);
}

Tensor Normal::log_density(const Tensor& value) const { return summed_log_density(value, 0); }

Tensor Normal::summed_log_density(const Tensor& value, int64_t dims) const {
  // The normaliser is summed on its own, since it is often far smaller than the value.
  const Tensor z = (value - loc()) * scale().reciprocal();
  const Tensor log_normalizer = (dims == 0 ? scale() : stddev()).log() + (0.5 * math::kLogTwoPi);
  return math::sum_last(z * z, dims) * -0.5 - math::sum_last(log_normalizer, dims);
}

Tensor Normal::probability_below(const Tensor& value) const {
  return 0.5 * at::erfc((loc() - value) / (scale() * std::numbers::sqrt2));
}

Tensor Normal::value_at(const Tensor& probability) const { return loc() + scale() * at::special_ndtri(probability); }

}  // namespace credence::dist
