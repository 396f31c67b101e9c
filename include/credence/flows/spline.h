#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::bijectors {

/// An increasing spline of ratios of quadratics, which is the identity outside its bins.
///
/// `bin_widths` and `bin_heights` are positive, [..., K], and have equal sums. The bins start at `range_min` on both
/// axes. `knot_slopes`, [..., K - 1], are the positive slopes where bins meet; at both ends the slope is 1.
class RationalQuadraticSpline final : public Transform {
 public:
  RationalQuadraticSpline(const Tensor& bin_widths, const Tensor& bin_heights, const Tensor& knot_slopes,
                          const Operand& range_min = -1, Validate validate = Validate::kYes);

  [[nodiscard]] std::string name() const override { return "RationalQuadraticSpline"; }
  [[nodiscard]] Tensor forward(const Tensor& x) const override { return forward_and_log_det(x).value; }
  [[nodiscard]] Tensor inverse(const Tensor& y) const override { return inverse_and_log_det(y).value; }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override { return apply(x, false); }
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override { return apply(y, true); }
  [[nodiscard]] std::vector<Tensor> parameters() const override { return parameters_; }
  [[nodiscard]] bool is_pure() const override { return true; }

 private:
  [[nodiscard]] Mapped apply(const Tensor& point, bool invert) const;

  std::vector<Tensor> parameters_;
};

}  // namespace credence::bijectors
