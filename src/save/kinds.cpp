#include "save/kinds.h"

#include <credence/core/error.h>

#include <deque>
#include <mutex>

namespace credence::saving {
namespace {

/// Later kinds of a type come first, so that one that has been renamed is written by its new name and read by both.
struct KindRegistry {
  KindRegistry() {
    for (const auto& table : {layer_kinds(), part_kinds(), stock_kinds(), sts_kinds()})
      kinds.insert(kinds.end(), table.begin(), table.end());
  }

  template <class Key>
  const Kind* find(const Key& key, Key Kind::* member) {
    const std::scoped_lock lock(mutex);
    const auto found = std::ranges::find(kinds, key, member);
    return found == kinds.end() ? nullptr : &*found;
  }

  std::recursive_mutex mutex;
  std::deque<Kind> kinds;
};

KindRegistry& kind_registry() {
  static KindRegistry registry;
  return registry;
}

}  // namespace

const Kind* find_kind(const std::string& name) { return kind_registry().find(name, &Kind::name); }

const Kind* find_kind(const torch::nn::Module& module) {
  return kind_registry().find(std::type_index(typeid(module)), &Kind::type);
}

void add_kind(Kind kind) {
  require(!kind.name.empty(), "register_type: the name is empty");
  for (const char* prefix : {"layers.", "kernels.", "means.", "flows.", "sts.", "torch."}) {
    require(!kind.name.starts_with(prefix), "register_type: the name is {}; those that start with {} are built in",
            kind.name, prefix);
  }
  const std::scoped_lock lock(kind_registry().mutex);
  const Kind* taken = find_kind(kind.name);
  if (taken != nullptr && taken->type != kind.type)
    refuse("register_type: the name {} already belongs to {}", kind.name, c10::demangle(taken->type.name()));
  kind_registry().kinds.push_front(std::move(kind));
}

}  // namespace credence::saving
