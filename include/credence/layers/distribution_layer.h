#pragma once

#include <credence/layers/to_tensor.h>

namespace credence::layers {

/// The base of layers that read a distribution off the last dimension of their input. The other dimensions become its
/// batch.
class DistributionLayer : public Layer {
 public:
  Distribution forward(const Tensor& x);
  /// The last size of the input.
  [[nodiscard]] virtual int64_t params_size() const = 0;

 protected:
  /// `x` is real, and has passed check_input().
  [[nodiscard]] virtual Distribution distribution(const Tensor& x) const = 0;
  [[nodiscard]] virtual ToTensor conversion() const { return {}; }
  virtual void check_input(const Tensor& x) const { check_width(x, params_size()); }
};

/// A distribution layer that is pure, unless it becomes a tensor through a function that is not.
template <class Derived, class Base>
class BuiltInHead : public BuiltIn<Derived, Base> {
 public:
  using BuiltIn<Derived, Base>::BuiltIn;

  [[nodiscard]] bool is_pure() const override {
    return BuiltIn<Derived, Base>::is_pure() && this->conversion().is_pure();
  }
  void reset() override {}
};

struct EventOptions {
  /* implicit */ EventOptions(int64_t event_size) : event_shape_{event_size} {}
  /* implicit */ EventOptions(Shape event_shape) : event_shape_(std::move(event_shape)) {}
  TORCH_ARG(Shape, event_shape);
  TORCH_ARG(ToTensor, to_tensor);
};

/// A distribution layer that is given by the shape of its event.
class EventLayer : public DistributionLayer {
 public:
  explicit EventLayer(EventOptions options);

  [[nodiscard]] std::string describe() const override;

  EventOptions options;

 protected:
  [[nodiscard]] ToTensor conversion() const override { return options.to_tensor(); }
  [[nodiscard]] int64_t event_size() const;
  [[nodiscard]] int64_t event_rank() const { return std::ssize(options.event_shape()); }
  /// The block of the last dimension that starts at index `block` event_size(), in the event's shape.
  [[nodiscard]] Tensor event_block(const Tensor& x, int64_t block) const;
  [[nodiscard]] Distribution independent(Distribution base) const;
  void require_vector_event() const;
};

}  // namespace credence::layers
