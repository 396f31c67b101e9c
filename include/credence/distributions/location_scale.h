#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The law of loc + scale Z, given by the formulas of Z. One parameter is named "loc", and the next is the scale.
class LocationScaleFamily : public ContinuousFamily {
 public:
  [[nodiscard]] const Tensor& loc() const { return parameter(loc_index_); }
  [[nodiscard]] const Tensor& scale() const { return parameter(loc_index_ + 1); }

 protected:
  LocationScaleFamily(const char* name, std::initializer_list<Operand> parameters, std::initializer_list<Rule> rules,
                      Validate validate);

  /// The density of Z is exp(-energy(z) - log_normalizer()).
  [[nodiscard]] virtual Tensor energy(const Tensor& z) const = 0;
  [[nodiscard]] virtual Operand log_normalizer() const { return 0; }
  [[nodiscard]] virtual Tensor standard_tail(const Tensor& z, bool upper) const = 0;
  [[nodiscard]] virtual Tensor standard_quantile(const Tensor& p) const = 0;
  /// The default is the quantile of uniform noise.
  [[nodiscard]] virtual Tensor standard_draw(const Tensor& like, const Generator& generator) const;

  // A location, variance or entropy over the batch, from that of Z.
  [[nodiscard]] Tensor located(const Operand& z) const;
  [[nodiscard]] Tensor scaled_variance(const Operand& variance) const;
  [[nodiscard]] Tensor scaled_entropy(const Operand& entropy) const;

 private:
  [[nodiscard]] Tensor standardized(const Tensor& x) const { return (x - loc()) * scale().reciprocal(); }
  [[nodiscard]] Tensor inner_log_density(const Tensor& x) const final;
  [[nodiscard]] Tensor log_tail(const Tensor& x, bool upper) const final;
  [[nodiscard]] Tensor inner_quantile(const Tensor& p) const final;
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const final;

  size_t loc_index_;
};

}  // namespace credence::dist
