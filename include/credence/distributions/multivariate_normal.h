#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// The base of the normal distributions of vectors, which differ in how they hold the covariance C.
class MultivariateNormal : public ParametricFamily {
 public:
  /// C = diag(diagonal) + factor factor'. One of the two may be undefined, and then stands for zero.
  struct Parts {
    Tensor diagonal;  ///< [..., d]
    Tensor factor;    ///< [..., d, k]
  };

  [[nodiscard]] const Tensor& loc() const { return parameter(0); }

  [[nodiscard]] Support support() const override { return Support::real(); }
  [[nodiscard]] bool is_reparameterized() const override { return true; }
  [[nodiscard]] Tensor mean() const override { return over_batch(loc(), 1); }
  [[nodiscard]] Tensor mode() const override { return mean(); }
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor covariance() const override;
  [[nodiscard]] Tensor entropy() const override;
  [[nodiscard]] Distribution marginals() const override;

  // The view of C that densities and divergences use. The results broadcast with the batch shape.
  [[nodiscard]] virtual Parts covariance_parts() const = 0;
  /// log det C / 2
  [[nodiscard]] virtual Tensor half_log_det() const = 0;
  /// x' inv(C) x, for x [..., d].
  [[nodiscard]] virtual Tensor squared_distance(const Tensor& x) const = 0;
  /// The sum of squared_distance() over the columns of [..., d, k].
  [[nodiscard]] virtual Tensor summed_squared_distance(const Tensor& columns) const = 0;
  /// The diagonal [..., d] of inv(C).
  [[nodiscard]] virtual Tensor precision_diagonal() const = 0;

 protected:
  /// The first parameter is loc.
  MultivariateNormal(const char* name, const std::vector<Tensor>& parameters, Shape ranks)
      : ParametricFamily(name, parameters, std::move(ranks), {parameters.front().sizes().back()}) {}

  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
  [[nodiscard]] Tensor log_density_from(const Tensor& squared_distance, const Tensor& half_log_det) const;
};

}  // namespace credence::dist
