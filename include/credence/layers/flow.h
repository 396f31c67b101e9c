#pragma once

#include <credence/flows/step.h>
#include <credence/layers/layer.h>

namespace credence::layers {

/// A holder of a flow's step, such as flows::RealNVP.
template <class T>
concept FlowStep = std::derived_from<typename T::ContainedType, flows::Step>;

struct FlowOptions {
  FlowOptions() = default;
  template <FlowStep... Steps>
  explicit FlowOptions(const Steps&... steps) : steps_{steps.ptr()...} {}
  template <FlowStep Step>
  FlowOptions& add(const Step& step) {
    steps_.push_back(step.ptr());
    return *this;
  }

  /// In order from the base to the data. Without any, each layer has its own default.
  TORCH_ARG(std::vector<std::shared_ptr<flows::Step>>, steps);
  /// Whether the steps see the layer's input.
  TORCH_ARG(bool, conditional) = false;
  /// The size of a draw. A conditional Flow that is not the last layer needs it; others take it from the data.
  TORCH_ARG(std::optional<int64_t>, size);
};

/// What the two layers below have in common.
class FlowLayer : public Layer {
 public:
  explicit FlowLayer(FlowOptions options);

  [[nodiscard]] const FlowOptions& options() const { return options_; }
  [[nodiscard]] std::string describe() const override;

 protected:
  void adopt_steps();
  /// Builds the steps that are new, from the last to the first. `site.points` are the last one's.
  void build_steps(flows::Site site, const Tensor& context);
  /// For prediction the weights are copies, so that a result stays as it is when the model trains on.
  [[nodiscard]] std::vector<flows::FlowMap> maps(const std::optional<flows::FlowMap>& last = {}) const;

 private:
  FlowOptions options_;
};

/// A normalising flow from N(0, I), over targets [rows, size]: one density for all rows or, if conditional, one for
/// each row of its input. The steps work on standardised targets and inputs, so the data may have any units. The
/// default is four flows::SplineAutoregressive steps.
class FlowImpl : public BuiltIn<FlowImpl, FlowLayer> {
 public:
  explicit FlowImpl(const FlowOptions& options = {});
  template <FlowStep... Steps>
    requires(sizeof...(Steps) > 0)
  explicit FlowImpl(const Steps&... steps) : FlowImpl(FlowOptions(steps...)) {}

  /// A dist::NormalizingFlow.
  Distribution forward(const Tensor& x);
  /// The same once it is built. Only a conditional flow needs `x`.
  [[nodiscard]] Distribution distribution(const Tensor& x = {}) const;
  void reset() override;

 private:
  void build(const Tensor& x);
  [[nodiscard]] Tensor as_columns(const Tensor& x) const;
  [[nodiscard]] Tensor context_for(const Tensor& x) const;

  Tensor shift_;
  Tensor log_scale_;
  Tensor input_shift_;
  Tensor input_scale_;
};
TORCH_MODULE(Flow);

/// Moves the distribution over vectors that comes before it, to make a richer posterior. If conditional, the steps see
/// that distribution's means and standard deviations. The default is two flows::InverseAutoregressive steps.
class PosteriorFlowImpl : public BuiltIn<PosteriorFlowImpl, FlowLayer> {
 public:
  explicit PosteriorFlowImpl(const FlowOptions& options = {});
  template <FlowStep... Steps>
    requires(sizeof...(Steps) > 0)
  explicit PosteriorFlowImpl(const Steps&... steps) : PosteriorFlowImpl(FlowOptions(steps...)) {}

  /// A dist::NormalizingFlow.
  Distribution forward(const Distribution& input);
  void reset() override { adopt_steps(); }
};
TORCH_MODULE(PosteriorFlow);

}  // namespace credence::layers
