#pragma once

#include <credence/distributions/normal.h>

namespace credence::dist {

/// y ~ given(f, parameters), where f is a normal that has been integrated out. Nothing is computed until it is asked
/// for. Densities and tails are found by quadrature that follows the integrand, so they stay right when the
/// conditional is far narrower than f, or y is far out.
class NormalCompound final : public Parametric<NormalCompound> {
 public:
  using Parameters = std::vector<Tensor>;
  /// It gives a distribution of single numbers and treats all elements alike, since it is called with any shape, and
  /// in float64. Whatever differs between elements must be among the parameters, which broadcast with f.
  using Given = std::function<Distribution(const Tensor& f, const Parameters&)>;

  struct Moments {
    Tensor mean;
    Tensor explained;    ///< the variance of E[y | f]
    Tensor unexplained;  ///< the mean of Var[y | f]
  };
  using MomentFormula = std::function<Moments(const Normal& f, const Parameters&)>;

  /// Without a formula, the moments are found by quadrature too.
  NormalCompound(const Normal& f, Given given, const Parameters& parameters = {}, MomentFormula moments = {});

  [[nodiscard]] Normal function() const { return {parameter(0), parameter(1), Validate::kNo}; }
  [[nodiscard]] Tensor explained_variance() const;

  /// That of the conditional at the mean of f.
  [[nodiscard]] Support support() const override { return given(parameter(0)).support(); }
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] bool is_reparameterized() const override { return given(parameter(0)).is_reparameterized(); }
  [[nodiscard]] bool is_pure() const override { return false; }

 private:
  using LogProbability = Tensor (Distribution::*)(const Operand&) const;

  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& y) const override { return log_mean(&Distribution::log_prob, y); }
  [[nodiscard]] Tensor log_below(const Tensor& y) const override;
  [[nodiscard]] Tensor log_above(const Tensor& y) const override;
  [[nodiscard]] Tensor value_at(const Tensor& probability) const override;

  [[nodiscard]] Parameters others() const { return {parameters().begin() + 2, parameters().end()}; }
  [[nodiscard]] Distribution given(const Tensor& f) const { return given_(f, others()); }
  /// The mean over f of statistic(conditional, value).
  [[nodiscard]] Tensor average(const std::function<Tensor(const Distribution&, const Tensor&)>& statistic,
                               const Tensor& value) const;
  /// The log of the mean over f of a density or tail at y.
  [[nodiscard]] Tensor log_mean(LogProbability method, const Tensor& y) const;
  /// Undefined if it fails.
  [[nodiscard]] Tensor newton_quantile(const Tensor& p) const;

  Given given_;
  MomentFormula moments_;
};

}  // namespace credence::dist
