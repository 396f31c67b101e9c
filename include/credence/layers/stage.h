#pragma once

#include <credence/layers/module_handle.h>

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
class Stage : public ModuleHandle {
 public:
  template <std::derived_from<torch::nn::Module> M>
  Stage(std::shared_ptr<M> module) : ModuleHandle(std::move(module)), call_(&call<M>) {}
  template <class M>
  Stage(const torch::nn::ModuleHolder<M>& holder) : Stage(holder.ptr()) {}
  template <class T>
  Stage(const Pure<T>& marked) : Stage(marked.value) {
    vouch();
  }

  Activation operator()(const Activation& input) const { return call_(*module(), input); }

  /// The same stage round another module of the same type.
  [[nodiscard]] Stage with(std::shared_ptr<torch::nn::Module> module) const {
    Stage copy = *this;
    copy.replace(std::move(module));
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

  Activation (*call_)(torch::nn::Module&, const Activation&);
};

}  // namespace credence
