#pragma once

#include <credence/distributions/location_scale.h>
#include <credence/math/special.h>

namespace credence::dist {

/// What StudentT and HalfStudentT share: the formulas of a standard t variable Z. The first parameter is `df`.
class StudentFamily : public LocationScaleFamily {
 public:
  const Tensor& df() const { return parameter(0); }
  Tensor mode() const override { return over_batch(loc()); }

 protected:
  using LocationScaleFamily::LocationScaleFamily;

  Tensor half() const { return df() / 2; }
  Tensor one_half() const { return Operand(0.5).to(options()); }
  Tensor t_log_normalizer() const { return (std::numbers::pi * df()).log() / 2 - math::lgamma_half_step(half()); }
  Tensor t_entropy() const { return (half() + 0.5) * math::digamma_half_step(half()) + t_log_normalizer(); }
  /// Of |Z|. The logit of a Beta(1/2, df/2) variable is log(Z^2 / df).
  Tensor magnitude_tail(const Tensor& m, bool upper) const {
    return math::logit_beta_tail(one_half(), half(), 2 * m.log() - df().log(), upper);
  }
  Tensor t_draw(const Tensor& like, const Generator& generator) const {
    const Tensor gamma = math::gamma_noise(half(), like, generator);
    return normal_noise(like, generator) * half().sqrt() / gamma.sqrt();
  }

 private:
  Tensor energy(const Tensor& z) const final { return (half() + 0.5) * math::log1p_square(z * df().rsqrt()); }
};

/// Student's t distribution with `df` degrees of freedom. Draws carry implicit gradients.
class StudentT final : public Parametric<StudentT, StudentFamily> {
 public:
  StudentT(const Operand& df, const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("StudentT", {df, loc, scale}, {positive("df"), finite("loc"), positive("scale")}, validate) {}

  Tensor mean() const override { return over_batch(at::where(df() > 1, loc(), kNaN)); }
  Tensor variance() const override {
    return moment(
        df() > 2, df(), 3, [&](const Tensor& v) { return scale().square() * v / (v - 2); },
        at::where(df() > 1, kInfinity, at::full_like(df(), kNaN)));
  }
  Tensor entropy() const override { return scaled_entropy(t_entropy()); }

 private:
  Tensor peak() const { return (-t_log_normalizer()).exp(); }

  Operand log_normalizer() const override { return t_log_normalizer(); }
  Tensor standard_tail(const Tensor& z, bool upper) const override {
    return math::symmetric_tail(z, upper, peak(), [&](const Tensor& m) { return magnitude_tail(m, true); });
  }
  Tensor standard_quantile(const Tensor& p) const override {
    return math::symmetric_quantile(p, peak(), [&](const Tensor& q) {
      return ((df().log() - math::beta_inc_inverse_logit(half(), one_half(), q)) / 2).exp();
    });
  }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    return t_draw(like, generator);
  }
};

}  // namespace credence::dist
