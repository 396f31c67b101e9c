#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// The normal distribution with mean `loc` and standard deviation `scale`.
class Normal final : public Parametric<Normal> {
 public:
  Normal(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("Normal", {loc, scale}) {
    if (validate == Validate::kNo) return;
    require_finite(name(), "loc", this->loc());
    require_positive(name(), "scale", this->scale());
  }

  const Tensor& loc() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }

  Support support() const override { return Support::real(); }
  bool is_reparameterized() const override { return true; }
  Tensor mean() const override { return over_batch(loc()); }
  Tensor mode() const override { return mean(); }
  Tensor stddev() const override { return over_batch(scale()); }
  Tensor variance() const override { return over_batch(scale().square()); }
  Tensor entropy() const override { return over_batch(scale().log() + 0.5 * (1 + math::kLogTwoPi)); }

  Tensor summed_log_density(const Tensor& x, int64_t dims) const override {
    // The normaliser is summed on its own, since it is often far smaller than the value.
    const Tensor z = (x - loc()) * scale().reciprocal();
    const Tensor log_normalizer = (dims == 0 ? scale() : stddev()).log() + 0.5 * math::kLogTwoPi;
    return math::sum_last(z * z, dims) * -0.5 - math::sum_last(log_normalizer, dims);
  }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return at::addcmul(loc(), scale(), normal_noise(like(shape), generator));
  }
  Tensor log_density(const Tensor& x) const override { return summed_log_density(x, 0); }
  Tensor probability_below(const Tensor& x) const override {
    return 0.5 * at::erfc((loc() - x) / (scale() * std::numbers::sqrt2));
  }
  Tensor log_below(const Tensor& x) const override { return at::special_log_ndtr((x - loc()) / scale()); }
  Tensor log_above(const Tensor& x) const override { return at::special_log_ndtr((loc() - x) / scale()); }
  Tensor value_at(const Tensor& p) const override { return loc() + scale() * at::special_ndtri(p); }
};

}  // namespace credence::dist
