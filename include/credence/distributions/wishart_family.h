#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// The base of the Wishart and inverse Wishart distributions, whose formulas work on a matrix's Cholesky factor.
class WishartFamily : public ParametricFamily {
 public:
  [[nodiscard]] const Tensor& df() const { return parameter(0); }
  /// Zero above the diagonal.
  [[nodiscard]] const Tensor& scale_tril() const { return parameter(1); }

  [[nodiscard]] Support support() const override;
  [[nodiscard]] bool is_reparameterized() const override { return true; }

 protected:
  WishartFamily(const char* name, const Operand& df, const Tensor& scale_tril, Validate validate);

  [[nodiscard]] double size() const { return static_cast<double>(event_shape().front()); }
  /// (df - i) / 2 for i < d, as [..., d].
  [[nodiscard]] Tensor half_dfs() const;
  /// The log of the multivariate gamma function at df / 2.
  [[nodiscard]] Tensor log_multivariate_gamma() const;
  /// Bartlett's triangles for these halved degrees of freedom.
  [[nodiscard]] Tensor triangle_noise(const Tensor& half_df, at::IntArrayRef shape, const Generator& generator) const;

  [[nodiscard]] virtual Tensor draw_factor(at::IntArrayRef shape, const Generator& generator) const = 0;
  /// The log density of the matrix factor factor'.
  [[nodiscard]] virtual Tensor log_density_at_factor(const Tensor& factor) const = 0;

 private:
  WishartFamily(const char* name, const std::vector<Tensor>& parameters);

  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
};

}  // namespace credence::dist
