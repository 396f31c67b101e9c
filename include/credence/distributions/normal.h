#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// The normal distribution with mean `loc` and standard deviation `scale`.
class Normal final : public Family {
 public:
  Normal(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes);

  [[nodiscard]] const Tensor& loc() const { return parameters()[0]; }
  [[nodiscard]] const Tensor& scale() const { return parameters()[1]; }

  [[nodiscard]] std::string name() const override { return "Normal"; }
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor stddev() const override;
  [[nodiscard]] Tensor mode() const override;
  [[nodiscard]] Tensor entropy() const override;
  [[nodiscard]] Tensor summed_log_density(const Tensor& value, int64_t dims) const override;
  [[nodiscard]] bool is_reparameterized() const override { return true; }
  [[nodiscard]] bool is_pure() const override { return true; }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
  [[nodiscard]] Tensor probability_below(const Tensor& value) const override;
  [[nodiscard]] Tensor value_at(const Tensor& probability) const override;
};

}  // namespace credence::dist
