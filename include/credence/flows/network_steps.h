#pragma once

#include <credence/flows/step.h>

// Steps that move each coordinate by a map whose parameters a network computes from other coordinates and from the
// context. They start as the identity.
namespace credence::flows {

struct NetworkOptions {
  /// The widths of the network's ReLU layers.
  TORCH_ARG(Shape, hidden) = { 64, 64 };
  /// A permutation of the coordinates. Each depends on those before it; a coupling keeps the first half, rounded down,
  /// and moves the rest. By default every second step of a flow reverses the order of the one before.
  TORCH_ARG(std::optional<Shape>, order);
  /// A spline has this many bins on [-bound, bound], and is the identity outside.
  TORCH_ARG(int64_t, bins) = 8;
  TORCH_ARG(double, bound) = 5;
};

/// What the steps below have in common.
class NetworkStep : public Step {
 public:
  enum class Structure : uint8_t { kCoupling, kAutoregressive, kInverseAutoregressive };
  enum class Curve : uint8_t { kAffine, kSpline };

  NetworkStep(NetworkOptions options, Structure structure, Curve curve);

  void build(const Site& site) override;
  [[nodiscard]] FlowMap map() const override;
  [[nodiscard]] bool orders_coordinates() const override { return true; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] const NetworkOptions& options() const { return options_; }

 protected:
  void declare_network();

 private:
  struct MaskedLinear {
    Parameter weight;
    Parameter bias;
    Tensor mask;
  };

  /// The order of the coordinates, int64 [size].
  [[nodiscard]] Tensor choose_order(const Site& site) const;

  NetworkOptions options_;
  Structure structure_;
  Curve curve_;
  std::vector<MaskedLinear> linears_;  // the hidden layers, then one head for each parameter of the curve
  Tensor order_;
  Tensor merge_;  // for a coupling: each result's place among the input followed by the moved coordinates
  uint64_t seed_ = new_seed();
};

/// An affine coupling. Both directions take one pass of the network.
struct RealNVPImpl : BuiltIn<RealNVPImpl, NetworkStep> {
  explicit RealNVPImpl(const NetworkOptions& options = {});
  void reset() override { declare_network(); }
};
TORCH_MODULE(RealNVP);

/// Affine. A density takes one pass of the network, and a draw one for each coordinate.
struct MaskedAutoregressiveImpl : BuiltIn<MaskedAutoregressiveImpl, NetworkStep> {
  explicit MaskedAutoregressiveImpl(const NetworkOptions& options = {});
  void reset() override { declare_network(); }
};
TORCH_MODULE(MaskedAutoregressive);

/// Affine. A draw with its density takes one pass, and the density of a given point one for each coordinate.
struct InverseAutoregressiveImpl : BuiltIn<InverseAutoregressiveImpl, NetworkStep> {
  explicit InverseAutoregressiveImpl(const NetworkOptions& options = {});
  void reset() override { declare_network(); }
};
TORCH_MODULE(InverseAutoregressive);

// The same three with rational-quadratic splines.
struct SplineCouplingImpl : BuiltIn<SplineCouplingImpl, NetworkStep> {
  explicit SplineCouplingImpl(const NetworkOptions& options = {});
  void reset() override { declare_network(); }
};
TORCH_MODULE(SplineCoupling);

struct SplineAutoregressiveImpl : BuiltIn<SplineAutoregressiveImpl, NetworkStep> {
  explicit SplineAutoregressiveImpl(const NetworkOptions& options = {});
  void reset() override { declare_network(); }
};
TORCH_MODULE(SplineAutoregressive);

struct SplineInverseAutoregressiveImpl : BuiltIn<SplineInverseAutoregressiveImpl, NetworkStep> {
  explicit SplineInverseAutoregressiveImpl(const NetworkOptions& options = {});
  void reset() override { declare_network(); }
};
TORCH_MODULE(SplineInverseAutoregressive);

}  // namespace credence::flows
