#pragma once

#include <credence/save/field.h>
#include <torch/nn/modules/container/any.h>

#include <typeindex>

namespace credence {
namespace saving {

using ModulePointer = std::shared_ptr<torch::nn::Module>;

/// How one type of module goes into a file and comes back.
struct Kind {
  std::string name;
  std::type_index type;
  std::function<void(Field&, const torch::nn::Module&)> write;
  std::function<ModulePointer(Field&)> read;
  // Each is null unless such a module can stand in a credence::Sequential, or in a torch::nn::Sequential.
  Stage (*as_stage)(const ModulePointer&) = nullptr;
  torch::nn::AnyModule (*as_any)(const ModulePointer&) = nullptr;
};

template <class M, class Input>
concept MapsToActivation = requires(M& module, Input input) {
  { module.forward(input) } -> std::convertible_to<Activation>;
};

/// Only declared: it matches the kind of forward() that an AnyModule can call.
template <class Result, class M, class... Arguments>
  requires(!std::is_void_v<Result> && (std::is_convertible_v<std::decay_t<Arguments>, Arguments> && ...))
void callable_as_any(Result (M::*)(Arguments...));

/// get(module) gives its options, visit(field, options) describes them, and make(options) gives a shared pointer.
/// Loading starts from `defaults`.
template <class M, class Options, class Visit, class Get, class Make>
Kind kind_of(std::string name, Options defaults, Visit visit, Get get, Make make) {
  Kind kind{std::move(name), typeid(M),
            [visit, get = std::move(get)](Field& field, const torch::nn::Module& module) {
              auto options = get(dynamic_cast<const M&>(module));
              visit(field, options);
            },
            [defaults = std::move(defaults), visit, make = std::move(make)](Field& field) -> ModulePointer {
              Options options = defaults;
              visit(field, options);
              return make(options);
            }};
  if constexpr (MapsToActivation<M, Tensor> || MapsToActivation<M, Distribution>)
    kind.as_stage = [](const ModulePointer& module) { return Stage(std::dynamic_pointer_cast<M>(module)); };
  if constexpr (requires { callable_as_any(&M::forward); } &&
                (!std::derived_from<M, Part> || std::derived_from<M, Layer>))
    kind.as_any = [](const ModulePointer& m) { return torch::nn::AnyModule(std::dynamic_pointer_cast<M>(m)); };
  return kind;
}

/// For a module that is made from its `options` or options().
template <class M, class Options, class Visit>
Kind kind_of(std::string name, Options defaults, Visit visit) {
  const auto get = [](const M& module) {
    if constexpr (requires { module.options(); }) {
      return module.options();
    } else {
      return module.options;
    }
  };
  return kind_of<M>(std::move(name), std::move(defaults), visit, get,
                    [](const Options& options) { return std::make_shared<M>(options); });
}

/// For a module that is made from nothing.
template <class M>
Kind kind_of(std::string name) {
  return kind_of<M>(
      std::move(name), 0, [](Field&, int) {}, [](const M&) { return 0; }, [](int) { return std::make_shared<M>(); });
}

void add_kind(Kind kind);

}  // namespace saving

/// Lets `load` rebuild modules of exactly the type M: layers, kernels, means, flow steps or any other. Call it before
/// saving and before loading. The arguments are those of a kind_of().
template <std::derived_from<torch::nn::Module> M, class... Description>
void register_type(std::string name, Description... description) {
  saving::add_kind(saving::kind_of<M>(std::move(name), std::move(description)...));
}

}  // namespace credence
