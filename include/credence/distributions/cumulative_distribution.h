#pragma once

#include <credence/bijectors/bijector.h>
#include <credence/distributions/distribution.h>

namespace credence::bijectors {

/// y = distribution.cdf(x), for a continuous distribution of single numbers. Beyond its support y is 0 or 1, with a
/// log-determinant of -inf.
class CumulativeDistribution final : public Transform {
 public:
  explicit CumulativeDistribution(Distribution distribution);

  [[nodiscard]] std::string name() const override { return "CumulativeDistribution(" + distribution_.name() + ")"; }
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] std::vector<Tensor> parameters() const override { return distribution_.parameters(); }
  [[nodiscard]] bool is_pure() const override { return distribution_.is_pure(); }
  [[nodiscard]] const Distribution& distribution() const { return distribution_; }

 private:
  Distribution distribution_;
};

}  // namespace credence::bijectors
