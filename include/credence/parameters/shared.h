#pragma once

#include <torch/nn/pimpl.h>

#include <concepts>
#include <memory>

namespace credence {

/// A pointer to a Base, which can also be made from the holder of any subclass.
template <class Base>
struct Shared : std::shared_ptr<Base> {
  using std::shared_ptr<Base>::shared_ptr;
  Shared(std::shared_ptr<Base> pointer) : std::shared_ptr<Base>(std::move(pointer)) {}
  template <std::derived_from<Base> Impl>
  Shared(const torch::nn::ModuleHolder<Impl>& holder) : std::shared_ptr<Base>(holder.ptr()) {}
};

}  // namespace credence
