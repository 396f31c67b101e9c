#pragma once

#include <credence/layers/stage.h>

// What the dense and convolutional layers with a posterior over their weights have in common.
namespace credence::layers {

/// How a loss draws the weights' noise. All have the same expected loss and gradient.
enum class Estimator : uint8_t {
  kAuto,                     ///< local reparameterisation wherever it applies, and otherwise reparameterisation
  kReparameterization,       ///< one draw of the weights for all rows
  kLocalReparameterization,  ///< each row's output is drawn from its own normal marginal; dense layers only
  kFlipout,                  ///< one draw, whose signs each row flips in its own way; mean-field only
};

enum class WeightPosterior : uint8_t { kMeanField, kFullCovariance };

/// A layer's weights are one matrix [inputs, units], with one more row at the end for the bias. A distribution over
/// them has that event shape, or is over the vector of all of them, row by row.
struct WeightOptions {
  TORCH_ARG(bool, bias) = true;
  TORCH_ARG(Estimator, estimator) = Estimator::kAuto;
  TORCH_ARG(WeightPosterior, posterior) = WeightPosterior::kMeanField;
  /// The posterior's standard deviation at the start.
  TORCH_ARG(double, initial_scale) = 0.01;
  /// In place of `posterior`: a module that gives a reparameterised distribution over the weights. Its input is the
  /// starting weights, as one row; the first time it is many rows, drawn round those with `initial_scale`.
  TORCH_ARG(std::optional<Stage>, posterior_model);
  /// Of each weight and bias, of each row of the matrix, or of all; N(0, 1) by default.
  TORCH_ARG(std::optional<Distribution>, prior);
  /// In place of `prior`: a module that gives it and is trained, such as a NormalPrior. Its input is the starting
  /// matrix.
  TORCH_ARG(std::optional<Stage>, prior_model);
};

/// WeightOptions whose setters give the layer's own Options, so that they chain in any order.
template <class Options>
struct ChainedWeightOptions : WeightOptions {
#define CREDENCE_CHAINED_ARG(T, name)                                                             \
  Options& name(T value) { return static_cast<Options&>(WeightOptions::name(std::move(value))); } \
  const auto& name() const { return WeightOptions::name(); }                                      \
  auto& name() { return WeightOptions::name(); }
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  CREDENCE_CHAINED_ARG(bool, bias)
  CREDENCE_CHAINED_ARG(Estimator, estimator)
  CREDENCE_CHAINED_ARG(WeightPosterior, posterior)
  CREDENCE_CHAINED_ARG(double, initial_scale)
  CREDENCE_CHAINED_ARG(std::optional<Stage>, posterior_model)
  CREDENCE_CHAINED_ARG(std::optional<Distribution>, prior)
  CREDENCE_CHAINED_ARG(std::optional<Stage>, prior_model)
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
#undef CREDENCE_CHAINED_ARG
};

/// A map that is linear in weights which have a posterior. Outside a loss, each pass and each copy of the rows in it
/// draws one set of weights for all rows.
class VariationalLayer : public Layer {
 public:
  /// A full covariance has the square of this many parameters.
  static constexpr int64_t kMaxFullCovarianceWeights = 2048;

  /// Over the matrix of weights if it is mean-field, and over their vector if it has a full covariance.
  [[nodiscard]] Distribution posterior() const;
  /// Over the matrix of weights, unless it was given over their vector.
  [[nodiscard]] Distribution prior() const;
  [[nodiscard]] Tensor global_kl() const override;

  // A layer with a posterior_model has none of these.
  Parameter loc;
  Parameter scale;
  /// For a full covariance only. Its Cholesky factor is diag(scale) (I + the part of `lower` below the diagonal), so
  /// that an optimizer's steps are relative to the scales.
  Parameter lower;

 protected:
  /// Checks the options, and registers what they call for. Call it in reset().
  void declare_weights(std::string_view name, WeightOptions& options);
  /// Gives values to whatever has none, for `inputs` numbers to each of `units`.
  void build_weights(int64_t inputs, int64_t units, const Tensor& x);
  /// The rows of the matrix without the bias.
  [[nodiscard]] int64_t input_count() const { return matrix().sizes().front() - (weight_options().bias() ? 1 : 0); }
  /// Empty until built.
  [[nodiscard]] const Tensor& matrix() const { return start_.defined() ? start_ : loc.raw(); }
  /// The output for `x`, whose channels are dimension `channels`, by the estimator that suits the pass.
  [[nodiscard]] Tensor draw_output(const Tensor& x, int64_t channels) const;
  [[nodiscard]] std::string describe_weights() const;

 private:
  [[nodiscard]] virtual const WeightOptions& weight_options() const = 0;
  /// The map itself. `weights` is [copies, inputs + bias, units], for as many equal blocks of the rows of `x`.
  /// Local reparameterisation, which only a dense layer has, gives one matrix.
  [[nodiscard]] virtual Tensor apply_weights(const Tensor& x, const Tensor& weights) const = 0;

  void check_options(std::string_view name, const WeightOptions& options) const;
  [[nodiscard]] bool has_local_form() const;
  [[nodiscard]] Estimator estimator_for(const Tensor& x) const;
  [[nodiscard]] Tensor scale_tril() const;
  [[nodiscard]] Tensor drawn_weights() const;
  [[nodiscard]] Tensor output_covariance(const Tensor& a, const Tensor& b) const;
  [[nodiscard]] Tensor local_output(const Tensor& x) const;
  [[nodiscard]] Tensor flipout_output(const Tensor& x, int64_t channels) const;

  /// Their addresses name what a pass keeps for a layer that runs more than once in it.
  struct {
    char first_input, noise, stddev, input_signs, output_signs;
  } kept_{};
  /// The starting weights, if there is a module to give them to.
  Tensor start_;
  bool is_full_ = false;
  uint64_t seed_ = new_seed();
};

}  // namespace credence::layers
