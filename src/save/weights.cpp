#include "save/weights.h"

#include <credence/core/error.h>
#include <credence/parameters/part.h>

#include <ranges>

#include "save/json.h"

namespace credence::saving {
namespace {

constexpr const char* kWeightsKey = "credence.weights";

struct HeldTensor {
  Tensor tensor;
  bool is_buffer;
};

/// A model's tensors by their first paths, and the later paths that lead to a tensor or a module again.
struct Inventory {
  explicit Inventory(const torch::nn::Module& model) : modules(distinct_modules(model)) {
    std::unordered_map<const void*, std::string> first;
    const auto is_first = [&](const void* address, const std::string& path) {
      const std::string& earliest = first.try_emplace(address, path).first->second;
      if (earliest != path) ties[path] = earliest;
      return earliest == path;
    };
    for (const auto& [path, module] : modules) first[module] = path;
    for (const auto& [path, module] : modules) {
      for (const bool is_buffer : {false, true}) {
        for (const auto& entry : is_buffer ? module->named_buffers(false) : module->named_parameters(false)) {
          const std::string name = below(path, entry.key());
          if (is_first(entry.value().unsafeGetTensorImpl(), name)) tensors[name] = {entry.value(), is_buffer};
        }
      }
      for (const auto& child : module->named_children()) {
        const torch::nn::Module& inner = *child.value();
        const bool is_bare = inner.children().empty() && inner.parameters().empty() && inner.buffers().empty();
        if (!is_bare) is_first(&inner, below(path, child.key()));
      }
    }
  }

  std::vector<NamedModule> modules;
  std::map<std::string, HeldTensor> tensors;
  std::map<std::string, std::string> ties;
};

bool is_unbuilt(const Tensor& tensor) { return tensor.dim() == 1 && tensor.numel() == 0; }

std::optional<std::string> tensor_mismatch(const HeldTensor& held, const Json& role, const Tensor& saved) {
  if (role != "trainable" && role != "frozen" && role != "buffer") return "has the unknown role " + excerpt(role);
  if (held.is_buffer != (role == "buffer")) return "is a buffer in one and a parameter in the other";
  const Tensor& own = held.tensor;
  if (own.scalar_type() != saved.scalar_type() && !(own.is_floating_point() && saved.is_floating_point()))
    return fmt::format("has dtype {} in the file and {} in the model", c10::toString(saved.scalar_type()),
                       c10::toString(own.scalar_type()));
  if (role == "trainable" && !saved.is_floating_point() && !saved.is_complex()) return "is trainable but not floating";
  if (own.sizes() == saved.sizes() || is_unbuilt(own)) return std::nullopt;
  if (is_unbuilt(saved)) return "has values in the model, but was saved before it was built";
  return fmt::format("has shape {} in the file and {} in the model", saved.sizes(), own.sizes());
}

void check_weights(const Inventory& own, const Json& roles, const Json& ties, const Archive& archive) {
  std::vector<std::string> mismatches;
  for (const auto& [name, held] : own.tensors) {
    if (!roles.contains(name)) {
      if (!ties.contains(name)) mismatches.push_back(name + " is not in the file");
    } else if (const auto mismatch = tensor_mismatch(held, roles[name], archive.tensor(name))) {
      mismatches.push_back(name + " " + *mismatch);
    }
  }
  for (const auto& entry : roles.items()) {
    if (!own.tensors.contains(entry.key())) mismatches.push_back(entry.key() + " is not in the model");
  }
  for (const auto& [path, first] : own.ties) {
    if (!ties.contains(path) || ties[path] != first)
      mismatches.push_back(fmt::format("{} is tied to {} only in the model", path, first));
  }
  for (const auto& [path, first] : ties.items()) {
    if (!own.ties.contains(path))
      mismatches.push_back(fmt::format("{} is tied to {} only in the file", path, excerpt(first)));
  }
  refuse_mismatches(mismatches);
}

/// Whether the tensor may as well take the value's memory: nothing else holds its own, which is of the same kind.
bool can_trade_memory(const Tensor& own, const Tensor& value) {
  const c10::Storage& storage = own.storage();
  return own.is_cpu() && own.strides() == value.strides() && storage.use_count() == 1 &&
         storage.data_ptr().get_deleter() == value.storage().data_ptr().get_deleter();
}

struct ModuleState {
  torch::nn::Module* module;
  bool is_training;
  int64_t rows;
};

std::vector<ModuleState> read_states(const Inventory& own, const Json& saved) {
  std::vector<ModuleState> states;
  for (const NamedModule& named : own.modules) {
    if (!saved.contains(named.path)) continue;
    const Json& entry = saved[named.path];
    const int64_t rows = entry.contains("rows") ? as_integer(entry["rows"], "the row count of " + label(named)) : 0;
    require(rows >= 0, "the row count of {} is {}; it must not be negative", label(named), rows);
    states.push_back({const_cast<torch::nn::Module*>(named.module),
                      member(entry, "training", Json::value_t::boolean, label(named)).get<bool>(), rows});
  }
  return states;
}

/// train() sets a whole subtree, so a shared module must wait for all that hold it.
void restore_modes(torch::nn::Module& model, const std::vector<ModuleState>& states) {
  std::unordered_map<torch::nn::Module*, bool> modes;
  for (const ModuleState& state : states) modes[state.module] = state.is_training;
  const std::function<void(torch::nn::Module&)> set = [&](torch::nn::Module& module) {
    const auto mode = modes.find(&module);
    if (mode != modes.end() && mode->second != module.is_training()) module.train(mode->second);
    for (const auto& child : module.children()) set(*child);
  };
  set(model);
}

}  // namespace

void refuse_mismatches(const std::vector<std::string>& mismatches) {
  constexpr size_t kShown = 8;
  require(mismatches.empty(), "it does not fit the model: {}{}", fmt::join(mismatches | std::views::take(kShown), "; "),
          mismatches.size() > kShown ? fmt::format("; and {} more", mismatches.size() - kShown) : "");
}

void add_weights(const torch::nn::Module& model, Archive& archive) {
  const Inventory own(model);
  Json weights = {{"tensors", Json::object()}, {"ties", own.ties}};
  for (const auto& [name, held] : own.tensors) {
    require(archive.tensors.emplace(name, held.tensor).second, "two tensors have the name {}", name);
    weights["tensors"][name] = held.is_buffer ? "buffer" : held.tensor.requires_grad() ? "trainable" : "frozen";
  }
  for (const auto& [path, module] : own.modules) {
    Json& entry = weights["modules"][path] = {{"training", module->is_training()}};
    if (const auto* part = module->as<Part>()) entry["rows"] = part->row_count();
  }
  archive.metadata[kWeightsKey] = weights.dump();
}

void restore_weights(torch::nn::Module& model, const Archive& archive) {
  const Json weights = parse_json(archive.text(kWeightsKey), kWeightsKey);
  const auto table = [&](const char* key) { return &member(weights, key, Json::value_t::object, kWeightsKey); };
  const Json& roles = *table("tensors");
  const Inventory own(model);
  check_weights(own, roles, *table("ties"), archive);
  const std::vector<ModuleState> states = read_states(own, *table("modules"));

  std::map<std::string, Tensor> values;  // all are made first, since a device may run out of memory
  for (const auto& [name, held] : own.tensors) {
    const c10::InferenceMode as_it_was_made(held.tensor.is_inference());
    values[name] = archive.tensor(name).detach().to(held.tensor.device());
    if (values[name].is_inference() != held.tensor.is_inference()) values[name] = values[name].clone();
  }
  for (const auto& [name, held] : own.tensors) {
    const c10::InferenceMode as_it_was_made(held.tensor.is_inference());
    const at::NoGradGuard no_grad;
    const Tensor& value = values[name];
    if (held.tensor.sizes() == value.sizes() && held.tensor.dtype() == value.dtype() &&
        held.tensor.is_non_overlapping_and_dense() && !can_trade_memory(held.tensor, value)) {
      held.tensor.copy_(value);  // keeps its strides, and any views and recordings of it
    } else {
      held.tensor.set_data(value);
      held.tensor.unsafeGetTensorImpl()->bump_version();  // so that autograd refuses a graph of the earlier values
    }
    if (held.is_buffer) continue;
    held.tensor.set_requires_grad(roles[name] == "trainable");
    held.tensor.mutable_grad().reset();
  }
  restore_modes(model, states);
  for (const ModuleState& state : states) {
    // Not an override, which takes a new count for new data and would start the loaded values afresh.
    if (auto* part = state.module->as<Part>()) part->Part::set_row_count(state.rows);
  }
}

}  // namespace credence::saving
