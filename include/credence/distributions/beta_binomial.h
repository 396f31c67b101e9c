#pragma once

#include <credence/distributions/binomial.h>
#include <credence/replay/primitives.h>

namespace credence::dist {

/// A binomial whose probability is drawn from Beta(concentration1, concentration0).
class BetaBinomial final : public Counting<BetaBinomial> {
 public:
  BetaBinomial(const Operand& total_count, const Operand& concentration1, const Operand& concentration0,
               Validate validate = Validate::kYes)
      : Counting("BetaBinomial", {total_count, concentration1, concentration0}) {
    if (validate == Validate::kNo) return;
    require_count(name(), "total_count", this->total_count());
    require_positive(name(), "concentration1", this->concentration1());
    require_positive(name(), "concentration0", this->concentration0());
  }

  const Tensor& total_count() const { return parameter(0); }
  const Tensor& concentration1() const { return parameter(1); }
  const Tensor& concentration0() const { return parameter(2); }

  Tensor mean() const override { return total_count() * concentration1() / (concentration1() + concentration0()); }
  Tensor variance() const override {
    const Tensor sum = concentration1() + concentration0();
    return mean() * (concentration0() / sum) * (sum + total_count()) / (sum + 1);
  }

 private:
  CountRange range() const override { return {.total = total_count()}; }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return beta_binomial_noise(total_count(), concentration1(), concentration0(), like(shape), generator);
  }
  Tensor log_mass(const Tensor& k) const override {
    if (!math::is_modest(total_count(), k) || !math::is_modest(concentration1(), k) ||
        !math::is_modest(concentration0(), k)) {
      // Where the count and a concentration are both large these terms still cancel, and need float64.
      const Tensor a = concentration1().to(at::kDouble);
      const Tensor b = concentration0().to(at::kDouble);
      const Tensor n = total_count().to(at::kDouble);
      const Tensor j = k.to(at::kDouble);
      const Tensor wide = math::log_multisets(a, j) + math::log_multisets(b, n - j) - math::log_multisets(a + b, n);
      return wide.to(at::result_type(k, total_count()));
    }
    return log_choose(total_count(), k) + math::log_beta(concentration1() + k, concentration0() + (total_count() - k)) -
           math::log_beta(concentration1(), concentration0());
  }
  // There is no closed form, so the terms are summed, a block at a time.
  Tensor log_tail(const Tensor& k, TailSide side) const override {
    const Tensor start = over_batch(k);
    const bool is_below = side == TailSide::kBelow;
    const Tensor terms = is_below ? start + 1 : total_count() - start;
    const int64_t block = std::clamp<int64_t>((1 << 18) / (start.numel() + 1), 16, 1024);
    Tensor total;
    for (int64_t done = 0; done == 0 || !replay::holds((terms > done).logical_not()); done += block) {
      const Tensor steps = math::unsqueeze_back(at::arange(done, done + block, start.options()), start.dim());
      const Tensor part = math::log_sum_exp(log_density(is_below ? start - steps : start + 1 + steps), 0);
      total = total.defined() ? at::logaddexp(total, part) : part;
    }
    return total.clamp_max(0);
  }
};

}  // namespace credence::dist
