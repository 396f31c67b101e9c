#pragma once

#include <credence/parameters/part.h>
#include <torch/nn/pimpl.h>

namespace credence::means {

/// The base of a GP's prior mean.
class MeanFunction : public Part {
 public:
  /// From x [n, d] to something that broadcasts to [n, outputs].
  [[nodiscard]] virtual Tensor forward(const Tensor& x) = 0;
  /// Checks the sizes, and gives values to the parameters that have none.
  virtual void build(const Tensor& /*x*/, int64_t /*outputs*/, bool /*is_hidden*/) {}
};

struct ZeroImpl : BuiltIn<ZeroImpl, MeanFunction> {
  ZeroImpl();
  void reset() override {}
  [[nodiscard]] Tensor forward(const Tensor& x) override;
};
TORCH_MODULE(Zero);

/// m(x) = x. The GP must have as many outputs as inputs.
struct IdentityImpl : BuiltIn<IdentityImpl, MeanFunction> {
  IdentityImpl();
  void reset() override {}
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;
};
TORCH_MODULE(Identity);

/// m(x) = x weight + bias. In a hidden layer it starts as the identity, padded with zeros, or where there are fewer
/// outputs than inputs as the projection on the leading principal axes. In the last layer it starts at zero.
struct LinearImpl : BuiltIn<LinearImpl, MeanFunction> {
  LinearImpl();
  void reset() override;
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;

  Parameter weight;  ///< [d, outputs]
  Parameter bias;    ///< [outputs]
};
TORCH_MODULE(Linear);

}  // namespace credence::means
