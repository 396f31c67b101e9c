#pragma once

#include <credence/distributions/parametric.h>
#include <credence/math/series.h>
#include <credence/math/tails.h>

namespace credence::dist {

/// A family of single numbers with a density on an interval. Its formulas see only points of that interval; this class
/// answers for the bounds, for what lies beyond them, and for NaN. Derive from Parametric<Derived, ContinuousFamily>.
class ContinuousFamily : public ParametricFamily {
 public:
  [[nodiscard]] Support support() const override;
  [[nodiscard]] bool is_reparameterized() const override { return true; }

  struct Interval {
    Operand low = -kInfinity;
    Operand high = kInfinity;
    /// Any point between them.
    Operand inner = 0;
    /// Whether inner_log_density() holds at the bound too.
    bool closed_low = false;
    bool closed_high = false;
  };

 protected:
  /// A parameter's name, and what its values must be.
  struct Rule {
    const char* name;
    enum : uint8_t { kFinite, kPositive, kAny } kind;
  };
  static Rule finite(const char* name) { return {name, Rule::kFinite}; }
  static Rule positive(const char* name) { return {name, Rule::kPositive}; }
  static Rule unchecked(const char* name) { return {name, Rule::kAny}; }

  ContinuousFamily(const char* name, std::initializer_list<Operand> parameters, std::initializer_list<Rule> rules,
                   Validate validate);

  [[nodiscard]] virtual Interval interval() const { return {}; }
  [[nodiscard]] virtual Tensor inner_log_density(const Tensor& x) const = 0;
  /// The limits at bounds that are not closed.
  [[nodiscard]] virtual Operand log_density_at_low() const { return -kInfinity; }
  [[nodiscard]] virtual Operand log_density_at_high() const { return -kInfinity; }
  /// log P(X > x) if `upper`, and else log P(X <= x).
  [[nodiscard]] virtual Tensor log_tail(const Tensor& x, bool upper) const = 0;
  /// For 0 < p < 1. The default is a search.
  [[nodiscard]] virtual Tensor inner_quantile(const Tensor& p) const;
  /// The default is the quantile of uniform noise.
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;

  /// The log of the limit of exp(log_factor) d^exponent as d falls to zero.
  static Tensor power_limit(const Tensor& exponent, const Tensor& log_factor);
  /// Draws that rounded onto 0, or onto 0 or 1, moved inside, where the density is finite.
  static Tensor above_zero(const Tensor& x);
  static Tensor inside_unit(const Tensor& x);
  /// formula(parameter) over the batch where the moment `exists`, as it does at `stand_in`.
  [[nodiscard]] Tensor moment(const Tensor& exists, const Tensor& parameter, double stand_in,
                              const math::Formula& formula, const Operand& otherwise = kInfinity) const;

 private:
  [[nodiscard]] Tensor log_density(const Tensor& x) const final;
  [[nodiscard]] Tensor log_below(const Tensor& x) const final { return whole_tail(x, false); }
  [[nodiscard]] Tensor log_above(const Tensor& x) const final { return whole_tail(x, true); }
  [[nodiscard]] Tensor value_at(const Tensor& p) const final;
  [[nodiscard]] Tensor whole_tail(const Tensor& x, bool upper) const;
};

}  // namespace credence::dist
