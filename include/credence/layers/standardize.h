#pragma once

#include <credence/layers/layer.h>

// Layers that let a model work at unit scale while its user stays in the data's units.
namespace credence::layers {

struct StandardizeOptions {
  /// Each index of this dimension has its own mean and spread: -1 for columns, 1 for the channels of images.
  TORCH_ARG(int64_t, dim) = -1;
};

/// Holds the mean and the standard deviation of some data, from the first build. A constant feature has a spread of 1.
class UnitsLayer : public Layer {
 public:
  explicit UnitsLayer(const StandardizeOptions& options) : options(options) {}

  [[nodiscard]] std::string describe() const override;

  StandardizeOptions options;
  Tensor shift;  ///< broadcasts against a row
  Tensor scale;

 protected:
  void declare_units();
  [[nodiscard]] bool has_units() const { return shift.numel() > 0; }
  void take_units(const Tensor& data, const at::TensorOptions& like);
  /// The mean and the spread of the features of `data`, in float64.
  [[nodiscard]] std::pair<Tensor, Tensor> units_of(const Tensor& data) const;
};

/// (x - mean) / spread, by the training rows as they reach it.
class StandardizeImpl : public BuiltIn<StandardizeImpl, UnitsLayer> {
 public:
  explicit StandardizeImpl(const StandardizeOptions& options = {});

  Tensor forward(const Tensor& x);
  void reset() override { declare_units(); }
};
TORCH_MODULE(Standardize);

/// As a model's last layer, takes a distribution over standardised targets to their own units, as a dist::Transformed.
/// The loss and all predictions are then in those units.
class DestandardizeImpl : public BuiltIn<DestandardizeImpl, UnitsLayer> {
 public:
  explicit DestandardizeImpl(const StandardizeOptions& options = {});

  Distribution forward(const Distribution& input);
  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override;
  void reset() override { declare_units(); }

 private:
  void build(const Distribution& standard, const Tensor& targets);
};
TORCH_MODULE(Destandardize);

}  // namespace credence::layers
