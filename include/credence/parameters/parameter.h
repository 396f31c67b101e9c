#pragma once

#include <credence/bijectors/bijector.h>
#include <credence/distributions/distribution.h>

namespace credence {

/// A constrained parameter: value() = transform(raw()). Optimizers see the raw tensor. Copies refer to the same one.
///
/// It starts empty and gets its shape from initialize(), always in the same tensor, so an optimizer made before that
/// still trains it.
class Parameter {
 public:
  Parameter() = default;
  Parameter(std::string name, Bijector transform);

  [[nodiscard]] const std::string& name() const { return state_->name; }
  [[nodiscard]] const Bijector& transform() const { return state_->transform; }
  [[nodiscard]] const Tensor& raw() const { return state_->raw; }
  [[nodiscard]] bool is_initialized() const { return raw().numel() > 0; }
  [[nodiscard]] Tensor value() const;

  /// Sets the value, with its shape, dtype and device.
  void initialize(const Tensor& value);
  void initialize_if_empty(const Tensor& value) {
    if (!is_initialized()) initialize(value);
  }
  /// Sets the value, which broadcasts to the present shape.
  void assign(const Operand& value);

  [[nodiscard]] bool trainable() const { return raw().requires_grad(); }
  Parameter& trainable(bool trainable);

  /// A prior on the value. `loss` adds -log p(value) / N, summed over the elements.
  [[nodiscard]] const std::optional<Distribution>& prior() const { return state_->prior; }
  Parameter& prior(std::optional<Distribution> prior);
  [[nodiscard]] Tensor log_prior() const;

 private:
  struct State {
    std::string name;
    Bijector transform;
    Tensor raw;
    std::optional<Distribution> prior;
  };

  [[nodiscard]] Tensor to_raw(const Tensor& value) const;

  std::shared_ptr<State> state_;
};

}  // namespace credence
