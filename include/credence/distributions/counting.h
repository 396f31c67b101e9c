#pragma once

#include <credence/distributions/guards.h>
#include <credence/distributions/logits.h>
#include <credence/distributions/parametric.h>

namespace credence::dist {

/// P(X <= x) or P(X > x).
enum class TailSide : bool { kBelow, kAbove };

/// The whole numbers from `first` to `last`, or to `total` where that is defined.
struct CountRange {
  double first = 0;
  double last = kInfinity;
  Tensor total{};

  [[nodiscard]] Support support() const;
  [[nodiscard]] Tensor contains(const Tensor& x) const;
  /// formula(x) in the range, and -inf elsewhere.
  [[nodiscard]] Tensor log_mass(const Tensor& x, const std::function<Tensor(const Tensor&)>& formula) const;
  /// A log tail at any real x, from a formula for the whole numbers of the range but the last.
  [[nodiscard]] Tensor log_tail(const Tensor& x, TailSide side,
                                const std::function<Tensor(const Tensor&)>& formula) const;
};

/// Whole, finite and not negative.
void require_count(std::string_view owner, std::string_view name, const Tensor& value);

/// The quantile of a family on whole numbers that are bounded below, by doubling and then bisection.
Tensor count_quantile(const Family& family, const Tensor& probability);

/// The mean of term(k, log P(k)) over such a family, summed outwards from its mean until both tails are negligible.
Tensor count_expectation(const Family& family, const std::function<Tensor(const Tensor&, const Tensor&)>& term);

/// The base of families on a range of whole numbers. Their formulas see only numbers in that range.
template <class Derived>
class Counting : public Parametric<Derived> {
 public:
  Support support() const final { return range().support(); }
  Tensor entropy() const override {
    return count_expectation(*this, [](const Tensor&, const Tensor& log_p) { return -log_p; });
  }

 protected:
  using Parametric<Derived>::Parametric;

  virtual CountRange range() const { return {}; }
  virtual Tensor log_mass(const Tensor& k) const = 0;
  virtual Tensor log_tail(const Tensor& k, TailSide side) const = 0;

  Tensor log_density(const Tensor& x) const final {
    return range().log_mass(x, [this](const Tensor& k) { return log_mass(k); });
  }
  Tensor log_below(const Tensor& x) const final { return tail_at(x, TailSide::kBelow); }
  Tensor log_above(const Tensor& x) const final { return tail_at(x, TailSide::kAbove); }
  Tensor value_at(const Tensor& p) const override { return count_quantile(*this, p); }

 private:
  Tensor tail_at(const Tensor& x, TailSide side) const {
    return range().log_tail(x, side, [this, side](const Tensor& k) { return log_tail(k, side); });
  }
};

}  // namespace credence::dist
