#pragma once

#include <credence/layers/layer.h>

namespace credence::layers {

/// How a layer's distribution becomes a tensor, when the next module wants one.
class ToTensor {
 public:
  enum Kind : uint8_t { kSample, kMean, kMode, kFunction };
  using Function = std::function<Tensor(const Distribution&)>;

  /* implicit */ ToTensor(Kind kind = kSample);
  /// `fit` replays a function only if it is wrapped in pure().
  template <std::invocable<const Distribution&> F>
  /* implicit */ ToTensor(F function) : ToTensor(std::move(function), false) {}
  template <class F>
  /* implicit */ ToTensor(Pure<F> function) : ToTensor(std::move(function.value), true) {}

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_pure() const { return is_pure_; }
  /// The same distribution, with this choice added to its annotation.
  [[nodiscard]] Distribution attached_to(const Distribution& distribution) const;
  /// What printing shows: `other_options`, and then the choice unless it is the default.
  [[nodiscard]] std::string described_after(const std::string& other_options) const;

 private:
  ToTensor(Function function, bool is_pure);

  Kind kind_;
  Function function_;
  bool is_pure_ = true;
};

}  // namespace credence::layers
