#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// `base`, with its last `dims` batch dimensions moved into the event.
class Independent final : public Family {
 public:
  Independent(Distribution base, int64_t dims);

  [[nodiscard]] const Distribution& base() const { return base_; }
  [[nodiscard]] int64_t dims() const { return dims_; }

  [[nodiscard]] std::string name() const override { return "Independent(" + base_.name() + ")"; }
  [[nodiscard]] Support support() const override { return base_.support(); }
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor stddev() const override;
  [[nodiscard]] Tensor covariance() const override;
  [[nodiscard]] Tensor mode() const override;
  [[nodiscard]] Tensor entropy() const override;
  [[nodiscard]] Distribution marginals() const override;
  [[nodiscard]] bool is_reparameterized() const override { return base_.is_reparameterized(); }
  [[nodiscard]] bool is_pure() const override { return base_.is_pure(); }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
  [[nodiscard]] Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override;
  // These are reached only if the event is a scalar, as with no dims.
  [[nodiscard]] Tensor log_below(const Tensor& value) const override { return base_.log_cdf(value); }
  [[nodiscard]] Tensor log_above(const Tensor& value) const override { return base_.log_survival(value); }
  [[nodiscard]] Tensor probability_below(const Tensor& value) const override { return base_.cdf(value); }
  [[nodiscard]] Tensor value_at(const Tensor& probability) const override { return base_.quantile(probability); }

  Distribution base_;
  int64_t dims_;
};

}  // namespace credence::dist
