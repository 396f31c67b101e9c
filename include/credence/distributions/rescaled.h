#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// A density in other units: shift + scale x, for x from `base`. The positive `scale` and `shift` have one shape,
/// which broadcasts to that of a draw.
class Rescaled final : public Family {
 public:
  Rescaled(Distribution base, Tensor shift, Tensor scale, Validate validate = Validate::kYes);

  [[nodiscard]] const Distribution& base() const { return base_; }

  [[nodiscard]] std::string name() const override { return "Rescaled(" + base_.name() + ")"; }
  [[nodiscard]] Support support() const override;
  [[nodiscard]] Tensor mean() const override { return outward(base_.mean()); }
  [[nodiscard]] Tensor variance() const override { return base_.variance() * (scale_ * scale_); }
  [[nodiscard]] Tensor covariance() const override;
  [[nodiscard]] Tensor mode() const override { return outward(base_.mode()); }
  [[nodiscard]] Tensor entropy() const override { return base_.entropy() + log_volume(); }
  [[nodiscard]] Distribution marginals() const override;
  [[nodiscard]] bool is_reparameterized() const override { return base_.is_reparameterized(); }
  [[nodiscard]] bool is_pure() const override { return base_.is_pure(); }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override;

  /// A value in the units of the base.
  [[nodiscard]] Tensor inward(const Tensor& value) const { return (value - shift_) * scale_.reciprocal(); }
  /// The sum of log scale over an event.
  [[nodiscard]] Tensor log_volume() const;

 private:
  [[nodiscard]] Tensor outward(const Tensor& x) const { return x * scale_ + shift_; }

  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return outward(base_.sample(shape, generator));
  }
  [[nodiscard]] Tensor log_density(const Tensor& value) const override {
    return base_.log_prob(inward(value)) - log_volume();
  }
  [[nodiscard]] Tensor log_below(const Tensor& value) const override { return base_.log_cdf(inward(value)); }
  [[nodiscard]] Tensor log_above(const Tensor& value) const override { return base_.log_survival(inward(value)); }
  [[nodiscard]] Tensor probability_below(const Tensor& value) const override { return base_.cdf(inward(value)); }
  [[nodiscard]] Tensor value_at(const Tensor& probability) const override {
    return outward(base_.quantile(probability));
  }

  Distribution base_;
  Tensor shift_;
  Tensor scale_;
};

}  // namespace credence::dist
