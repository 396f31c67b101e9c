#pragma once

#include <credence/distributions/normal_compound.h>
#include <credence/layers/layer.h>

namespace credence::layers {

/// p(y | f) at the present values of a likelihood's parameters. Outputs keep these functions and outlive the layer, so
/// they must not refer to it. Only `given` is needed.
struct Conditional {
  using Parameters = dist::NormalCompound::Parameters;

  dist::NormalCompound::Given given;
  /// The values that the functions get. They broadcast with f.
  Parameters parameters{};
  /// Whether each element of y depends on its own element of f alone. If not, f is sampled.
  bool is_elementwise = true;
  /// Of the Gauss-Hermite rule for E log p(y | f).
  int64_t points = 20;
  /// Whether making `given` or `predictive` calls functions that a replay cannot drop. In a loss, which seldom looks at
  /// it, the output is then a dist::NormalCompound, which is made for nothing.
  bool is_costly = false;

  /// A quicker log p(y | f), for targets that have been checked.
  std::function<Tensor(const Tensor& f, const Tensor& y, const Parameters&)> log_density{};
  // Closed forms for a normal f, element by element, in place of quadrature.
  std::function<Tensor(const dist::Normal& f, const Tensor& y, const Parameters&)> expected_log_density{};
  std::function<Distribution(const dist::Normal& f, const Parameters&)> predictive{};
  dist::NormalCompound::MomentFormula moments{};
};

/// The base of likelihoods. From f, a tensor or a distribution, it gives the predictive distribution p(y) = E p(y | f),
/// and gives the loss E log p(y | f). A normal f is integrated out, and any other is sampled once.
class Likelihood : public Layer {
 public:
  Distribution forward(const Distribution& f);
  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& /*targets*/) const override { return Tensor(); }

 protected:
  using Parameters = Conditional::Parameters;

  [[nodiscard]] virtual Conditional conditional() const = 0;
  /// Gives the parameters their first values. `targets` is [rows, columns] in f's dtype, or undefined.
  virtual void start(const Distribution& /*f*/, const Tensor& /*targets*/) {}
  /// The output, with its annotation.
  [[nodiscard]] virtual Distribution explain(const Distribution& f, const Conditional& conditional) const;

  /// The elements of f, if they are normal.
  static std::optional<dist::Normal> normal_elements(const Distribution& f);
  /// f without any Independent round it.
  static Distribution unwrapped(const Distribution& f);
  /// `output` with the batch shape of f.
  static Distribution with_batch_of(const Distribution& f, const Distribution& output);
  /// E log p(y | f) for normal elements, summed over the last `rank` dimensions.
  static std::function<Tensor(const Tensor&)> expectation(const Conditional& conditional, const dist::Normal& f,
                                                          int64_t rank);
  /// Targets of any dtype as float64 [rows, columns].
  static Tensor as_columns(const Tensor& targets);
  /// The first value of a noise parameter, from one for each column: their mean, or one for each element of a row.
  static Tensor for_outputs(const Distribution& f, const Tensor& by_column, bool per_output);

  /// Refuses the first target that is not `ok`.
  void require_targets(const Tensor& ok, const Tensor& targets, std::string_view rule) const;
  /// Refuses any but whole numbers from 0 to `last`.
  void require_whole_targets(const Tensor& targets, double last, std::string_view rule) const;

 private:
  void check_support(const Distribution& output, const Tensor& targets) const;
};

}  // namespace credence::layers
