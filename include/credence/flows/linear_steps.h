#pragma once

#include <credence/flows/step.h>

// Steps that are affine maps. They ignore the context.
namespace credence::flows {

/// y = shift + exp(log_scale) x. It starts so that the data, mapped back through it, have mean 0 and variance 1.
class ActNormImpl : public BuiltIn<ActNormImpl, Step> {
 public:
  ActNormImpl();

  void build(const Site& site) override;
  [[nodiscard]] FlowMap map() const override;
  void reset() override;

  Parameter shift;      ///< [size]
  Parameter log_scale;  ///< [size]
};
TORCH_MODULE(ActNorm);

/// x = L U y + bias, where L is lower triangular with a unit diagonal and U is upper triangular with a positive one. It
/// starts as the identity.
class LULinearImpl : public BuiltIn<LULinearImpl, Step> {
 public:
  LULinearImpl();

  void build(const Site& site) override;
  [[nodiscard]] FlowMap map() const override;
  void reset() override;

  Parameter triangles;     ///< [size, size]: L below the diagonal, and U above it
  Parameter log_diagonal;  ///< [size], of U
  Parameter bias;          ///< [size]
};
TORCH_MODULE(LULinear);

}  // namespace credence::flows
