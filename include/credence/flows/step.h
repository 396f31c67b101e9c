#pragma once

#include <credence/flows/flow_map.h>
#include <credence/parameters/part.h>
#include <torch/arg.h>
#include <torch/nn/pimpl.h>

namespace credence::flows {

/// What a step learns about its place in a flow when it is built.
struct Site {
  int64_t size;
  at::TensorOptions options;
  int64_t context_size = 0;
  /// How many steps before it, from the base, order the coordinates. Such steps alternate their order by this.
  int64_t turn = 0;
  /// [n, size]: the data, mapped back as far as this step's output. Undefined if the flow is not built on data.
  Tensor points{};
};

/// One trainable step of a flow. Derive from Copyable<YourImpl, flows::Step>.
class Step : public Part {
 public:
  /// Gives its empty parameters their first values.
  virtual void build(const Site& site) = 0;
  /// Short-lived: it refers to the parameters.
  [[nodiscard]] virtual FlowMap map() const = 0;
  [[nodiscard]] virtual bool orders_coordinates() const { return false; }

  [[nodiscard]] Bijector bijector(const Tensor& context = {}) const { return map().bijector(context); }
};

}  // namespace credence::flows
