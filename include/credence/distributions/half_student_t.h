#pragma once

#include <credence/distributions/student_t.h>

namespace credence::dist {

/// The law of loc + scale |Z|, where Z is a standard t variable with `df` degrees of freedom.
class HalfStudentT final : public Parametric<HalfStudentT, StudentFamily> {
 public:
  HalfStudentT(const Operand& df, const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("HalfStudentT", {df, loc, scale}, {positive("df"), finite("loc"), positive("scale")}, validate) {}

  Tensor mean() const override {
    return moment(df() > 1, df(), 2, [&](const Tensor& v) { return located(mean_magnitude(v)); });
  }
  Tensor variance() const override {
    return moment(df() > 2, df(), 3,
                  [&](const Tensor& v) { return scaled_variance(v / (v - 2) - mean_magnitude(v).square()); });
  }
  Tensor entropy() const override { return scaled_entropy(t_entropy() - std::numbers::ln2); }

 private:
  static Tensor mean_magnitude(const Tensor& df) {
    return 2 * (df / std::numbers::pi).sqrt() * math::lgamma_half_step(df / 2).exp() / (df - 1);
  }

  Interval interval() const override { return {loc(), kInfinity, loc() + scale(), true}; }
  Operand log_normalizer() const override { return t_log_normalizer() - std::numbers::ln2; }
  Tensor standard_tail(const Tensor& z, bool upper) const override { return magnitude_tail(z, upper); }
  Tensor standard_quantile(const Tensor& p) const override {
    return ((df().log() + math::beta_inc_inverse_logit(one_half(), half(), p)) / 2).exp();
  }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    return t_draw(like, generator).abs();
  }
};

}  // namespace credence::dist
