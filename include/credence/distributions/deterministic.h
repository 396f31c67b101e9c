#pragma once

#include <credence/distributions/guards.h>
#include <credence/distributions/parametric.h>

namespace credence::dist {

/// All mass at `loc`.
class Deterministic final : public Parametric<Deterministic> {
 public:
  explicit Deterministic(const Operand& loc, Validate validate = Validate::kYes) : Parametric("Deterministic", {loc}) {
    if (validate == Validate::kYes) require_finite(name(), "loc", this->loc());
  }

  const Tensor& loc() const { return parameter(0); }

  Support support() const override { return {"point", std::nullopt, loc(), loc()}; }
  bool is_reparameterized() const override { return true; }
  Tensor mean() const override { return loc(); }
  Tensor variance() const override { return at::zeros_like(loc()); }
  Tensor mode() const override { return loc(); }
  Tensor entropy() const override { return at::zeros_like(loc()); }

 private:
  static Tensor log_of(const Tensor& is_sure, const Tensor& x) { return at::where(is_sure, 0, log_impossible(x)); }

  Tensor draw(at::IntArrayRef shape, const Generator& /*generator*/) const override {
    return like(shape).clone(at::MemoryFormat::Contiguous);
  }
  Tensor log_density(const Tensor& x) const override { return log_of(x == loc(), x); }
  Tensor log_below(const Tensor& x) const override { return log_of(x >= loc(), x); }
  Tensor log_above(const Tensor& x) const override { return log_of(x < loc(), x); }
  Tensor value_at(const Tensor& p) const override { return loc() + at::zeros_like(p); }
};

}  // namespace credence::dist
