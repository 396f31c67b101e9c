#pragma once

#include <credence/layers/layer.h>

#include <variant>

namespace credence {

/// What passes from one layer to the next.
using Activation = std::variant<Tensor, Distribution>;

/// For a distribution: a draw, unless the layer that made it chose otherwise.
Tensor to_tensor(const Activation& activation);
/// For a tensor, all the mass at it, with the rows as the batch.
Distribution to_distribution(const Activation& activation);

/// Whether to_distribution() made it from a tensor.
bool stands_for_tensor(const Distribution& distribution);

/// Any module in a Sequential, with the way to call it. Its forward() takes one tensor or one Distribution, and gives
/// a tensor or a distribution.
class Stage {
 public:
  template <std::derived_from<torch::nn::Module> M>
  Stage(std::shared_ptr<M> module) : module_(std::move(module)), call_(&call<M>), bytes_(&bytes_of<M>) {}
  template <class M>
  Stage(const torch::nn::ModuleHolder<M>& holder) : Stage(holder.ptr()) {}
  template <class T>
  Stage(const Pure<T>& marked) : Stage(marked.value) {
    is_vouched_for_ = true;
  }

  Activation operator()(const Activation& input) const { return call_(*module_, input); }

  [[nodiscard]] const std::shared_ptr<torch::nn::Module>& module() const { return module_; }
  /// Whether it was wrapped in pure(), which covers all the modules inside it.
  [[nodiscard]] bool is_vouched_for() const { return is_vouched_for_; }
  /// The module's own memory.
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_(*module_); }
  /// The same stage round another module of the same type.
  [[nodiscard]] Stage with(std::shared_ptr<torch::nn::Module> module) const {
    Stage copy = *this;
    copy.module_ = std::move(module);
    return copy;
  }

 private:
  template <class M>
  static Activation call(torch::nn::Module& module, const Activation& input) {
    auto& typed = dynamic_cast<M&>(module);
    if constexpr (requires(Tensor x) { typed.forward(x); }) {
      return typed.forward(to_tensor(input));
    } else {
      static_assert(
          requires(Distribution d) { typed.forward(d); }, "forward() must take one tensor or one Distribution");
      return typed.forward(to_distribution(input));
    }
  }

  template <class M>
  static std::span<const std::byte> bytes_of(const torch::nn::Module& module) {
    return std::as_bytes(std::span(&dynamic_cast<const M&>(module), 1));
  }

  std::shared_ptr<torch::nn::Module> module_;
  Activation (*call_)(torch::nn::Module&, const Activation&);
  std::span<const std::byte> (*bytes_)(const torch::nn::Module&);
  bool is_vouched_for_ = false;
};

}  // namespace credence
