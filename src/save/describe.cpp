#include <ATen/ATen.h>
#include <credence/core/error.h>

#include "save/architecture.h"
#include "save/cursor.h"
#include "save/weights.h"

namespace credence::saving {
namespace {

void describe_module(Writing& writing, const torch::nn::Module& module, Json& node) {
  const Kind* kind = find_kind(module);
  if (kind == nullptr) throw Undescribable("it runs a function, or its type was not registered when it was saved");
  node["type"] = kind->name;
  Json options = Json::object();
  write_field(writing, options, [&](Field& field) { kind->write(field, module); });
  node["options"] = std::move(options);
}

/// They are kept by path, since a module may make the part that holds them.
void describe_priors(Writing& writing, const NamedModule& named, Json& priors) {
  const auto* part = named.module->as<Part>();
  if (part == nullptr) return;
  for (const Parameter& parameter : part->constrained_parameters()) {
    if (!parameter.prior()) continue;
    Distribution prior = *parameter.prior();
    Json& out = priors[named.path][parameter.name()];
    try {
      write_field(writing, out, [&](Field& field) { convey(field, prior); });
    } catch (const Undescribable& error) {
      out = {{"obstacle", error.what()}};
    }
  }
}

Json describe_model(const torch::nn::Module& model, Writing& writing) {
  const std::vector<NamedModule> modules = distinct_modules(model);
  for (const auto& [path, module] : modules) writing.paths[module] = path;
  Json architecture = {{"priors", Json::object()}};
  for (const NamedModule& named : modules) {
    Json& node = architecture["modules"][named.path];
    try {
      describe_module(writing, *named.module, node);
    } catch (const Undescribable& error) {
      node["label"] = type_name(*named.module);
      node["obstacle"] = error.what();
    }
    describe_priors(writing, named, architecture["priors"]);
  }
  return architecture;
}

/// Sizes, switches and choices, but not starting values, priors or the way of training.
bool gives_meaning(const std::string& key, const Json& value) {
  static const std::set<std::string> kFree = {
      "trainable", "estimator", "to_tensor", "features", "full_covariance", "inplace", "least_rows_per_weight"};
  if (kFree.contains(key)) return false;
  if (value.is_array()) return key == "active_dims" || (!value.empty() && value.front().is_number_integer());
  return value.is_number_integer() || value.is_boolean() || value.is_string();
}

/// With numbers in place of the names of constants, and rounded, since another processor may compute them otherwise.
std::string setting_text(const Json& value, const Writing& writing) {
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  if (value.is_primitive()) return value.dump();
  if (value.contains("tensor")) {
    const Tensor all = writing.constants.at(value["tensor"].get<std::string>()).detach().to(at::kCPU, at::kDouble);
    if (all.numel() == 1) return fmt::format("{:.6g}", all.item<double>());
    return fmt::format("a tensor {} of norm {:.5g}", all.sizes(), all.norm().item<double>());
  }
  std::vector<std::string> parts;
  for (const auto& [key, each] : value.items())
    parts.push_back((value.is_object() ? key + " " : "") + setting_text(each, writing));
  return fmt::format("({})", fmt::join(parts, ", "));
}

std::string place_of(const std::string& path) { return path.empty() ? "the root" : "module " + path; }

void compare_nodes(const std::string& path, const Json& saved, const Json& own, std::vector<std::string>& mismatches) {
  if (!saved.contains("type") || !own.contains("type")) return;
  const std::string place = place_of(path);
  const auto differ = [&](const std::string& what, const Json& in_file, const Json& in_model) {
    mismatches.push_back(
        fmt::format("{} has {} {} in the file and {} in the model", place, what, excerpt(in_file), excerpt(in_model)));
  };
  const Kind* kind = saved["type"].is_string() ? find_kind(saved["type"].get<std::string>()) : nullptr;
  if (kind == nullptr || kind->type != find_kind(own["type"].get<std::string>())->type)
    return differ("type", saved["type"], own["type"]);
  if (!saved.contains("options") || !own.contains("options")) return;
  for (const auto& [key, value] : own["options"].items()) {
    if (!saved["options"].contains(key)) continue;
    const Json& other = saved["options"][key];
    if (gives_meaning(key, value) && gives_meaning(key, other) && value != other) differ(key, other, value);
    // A further layer without tensors, such as an activation, would show nowhere else.
    if (key == "layers" && value.is_array() && other.is_array() && value.size() != other.size())
      differ("length", other.size(), value.size());
  }
}

}  // namespace

void add_architecture(const torch::nn::Module& model, Archive& archive) {
  Writing writing;
  archive.metadata[kArchitectureKey] = describe_model(model, writing).dump();
  for (const auto& [name, tensor] : writing.constants)
    require(archive.tensors.emplace(name, tensor).second, "two tensors have the name {}", name);
}

std::string settings_of(const torch::nn::Module& model) {
  static const std::set<std::string> kLeftOut = {"inducing_points", "mixing", "start", "layers"};
  Writing writing;
  const Json architecture = describe_model(model, writing);
  std::string text;
  const auto add = [&](const std::string& what, const Json& value, const std::string& path) {
    text += fmt::format("{} {} in {}\n", what, setting_text(value, writing), place_of(path));
  };
  for (const auto& [path, node] : architecture["modules"].items()) {
    if (!node.contains("options")) continue;
    for (const auto& [key, value] : node["options"].items()) {
      if (!kLeftOut.contains(key)) add(key, value, path);
    }
  }
  for (const auto& [path, priors] : architecture["priors"].items()) {
    for (const auto& [name, prior] : priors.items()) add(fmt::format("on {} the prior", name), prior, path);
  }
  return text;
}

void check_architecture(const torch::nn::Module& model, const Archive& archive) {
  const Json architecture = parse_json(archive.text(kArchitectureKey), kArchitectureKey);
  const Json& saved = member(architecture, "modules", Json::value_t::object, kArchitectureKey);
  Writing writing;
  const Json own = describe_model(model, writing);
  std::vector<std::string> mismatches;
  for (const auto& [path, node] : own["modules"].items()) {
    if (saved.contains(path)) compare_nodes(path, saved[path], node, mismatches);
  }
  refuse_mismatches(mismatches);
}

}  // namespace credence::saving
