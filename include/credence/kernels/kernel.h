#pragma once

#include <credence/parameters/part.h>

namespace credence::kernels {

/// The base of covariance functions.
class Kernel : public Part {
 public:
  /// Covariances [n, m] between the rows of a [n, d] and b [m, d].
  [[nodiscard]] virtual Tensor matrix(const Tensor& a, const Tensor& b) = 0;
  /// The variance at each row of x; it broadcasts to [n].
  [[nodiscard]] virtual Tensor diagonal(const Tensor& x) = 0;
  /// Gives values to the parameters that have none, for inputs like `x` and a function of about this variance.
  virtual void build(const Tensor& /*x*/, double /*variance*/) {}
};

}  // namespace credence::kernels
