#include <credence/core/error.h>

#include "save/allowance.h"
#include "save/architecture.h"
#include "save/cursor.h"

namespace credence::saving {
namespace {

constexpr int64_t kMostModuleDepth = 64;
/// A shared module counts each time that it is used, as it does in any walk over the model.
constexpr int64_t kMostModuleUses = 20'000;

/// A failure that already names its module.
struct PlacedFailure : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

void refuse_obstacle(const Json& node) {
  if (!node.contains("obstacle")) return;
  refuse("{}. Make the model in code and call load(model, path), or see register_type",
         member(node, "obstacle", Json::value_t::string, "it").get<std::string>().substr(0, 300));
}

class Rebuilder final : public Reading {
 public:
  explicit Rebuilder(const Archive& archive)
      : archive_(archive),
        architecture_(parse_json(archive.text(kArchitectureKey), kArchitectureKey)),
        allowance_(archive) {}

  ModulePointer run() {
    open_.emplace_back();
    ModulePointer root = module("");
    const Json& priors = table("priors");
    for (const NamedModule& named : distinct_modules(*root)) {
      const auto* part = named.module->as<Part>();
      if (part != nullptr) prepare_parameters(named, *part, priors.value(named.path, Json::object()));
    }
    return root;
  }

  ModulePointer module(const std::string& path) override {
    const auto [place, is_new] = made_.try_emplace(path);
    Made& made = place->second;
    require(is_new || made.module != nullptr, "the module {} contains itself", excerpt(path));
    require(std::ssize(open_) + made.height <= kMostModuleDepth + 1, "modules are nested more than {} deep",
            kMostModuleDepth);
    if (is_new) {
      open_.emplace_back();
      ModulePointer module = make(path);
      made = {std::move(module), open_.back().uses, open_.back().height};
      open_.pop_back();
    }
    // Before the holder is made, since its constructor may walk over all that it holds.
    Made& holder = open_.back();
    holder.uses += made.uses;
    holder.height = std::max(holder.height, made.height + 1);
    require(holder.uses <= kMostModuleUses, "it holds more than {} modules, counting each use of a shared one",
            kMostModuleUses);
    return made.module;
  }

  Tensor constant(const std::string& name) override {
    require(name.starts_with("constants/") && constants_used_.insert(name).second,
            "the tensor {} is not a constant, or is used twice", excerpt(name));
    return archive_.tensor(name);
  }

  void charge(at::IntArrayRef shape) override { allowance_.charge(shape); }

 private:
  struct Made {
    ModulePointer module;
    int64_t uses = 1;
    int64_t height = 1;
  };

  const Json& table(const char* key) const {
    return member(architecture_, key, Json::value_t::object, kArchitectureKey);
  }

  static void placed(const std::string& what, c10::function_ref<void()> work) {
    const auto fail = [&](const char* why) { throw PlacedFailure(fmt::format("cannot rebuild {}: {}", what, why)); };
    try {
      work();
    } catch (const PlacedFailure&) {
      throw;
    } catch (const c10::Error& error) {
      fail(error.what_without_backtrace());
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }

  ModulePointer make(const std::string& path) {
    const Json& node = member(table("modules"), path, Json::value_t::object, "the table of modules");
    const std::string name = member(node, node.contains("label") ? "label" : "type", Json::value_t::string, "a module");
    ModulePointer module;
    placed(path.empty() ? name.substr(0, 100) : fmt::format("{:.100}[{:.200}]", name, path), [&] {
      refuse_obstacle(node);
      const Kind* kind = find_kind(name);
      require(kind != nullptr,
              "its type is unknown. Call register_type with that name first, or use a newer Credence, or make the "
              "model in code and call load(model, path)");
      const Json none = Json::object();
      const Json& options = node.contains("options") ? member(node, "options", Json::value_t::object, "it") : none;
      allowance_.skip_fills(name.starts_with("torch."));
      read_field(*this, options, [&](Field& field) { module = kind->read(field); });
      allowance_.skip_fills(false);
      require(module != nullptr, "its registered maker gave a null pointer");
      charge_module(*module);
    });
    return module;
  }

  /// With the modules that its constructor made.
  void charge_module(const torch::nn::Module& module) {
    if (!charged_.insert(&module).second) return;
    for (const Tensor& tensor : module.parameters(false)) allowance_.charge_tensor(tensor);
    for (const Tensor& tensor : module.buffers(false)) allowance_.charge_tensor(tensor);
    for (const auto& child : module.children()) charge_module(*child);
  }

  /// Sets the priors, and empties the parameters, since one that was set by hand may have any shape.
  void prepare_parameters(const NamedModule& named, const Part& part, const Json& priors) {
    for (Parameter parameter : part.constrained_parameters()) {
      parameter.raw().set_data(parameter.raw().new_empty({0}));
      std::optional<Distribution> prior;
      if (priors.contains(parameter.name())) {
        placed(fmt::format("the prior on {} of {}", parameter.name(), label(named)), [&] {
          refuse_obstacle(priors[parameter.name()]);
          read_field(*this, priors[parameter.name()], [&](Field& field) { convey(field, prior); });
        });
      }
      parameter.prior(prior);
    }
  }

  const Archive& archive_;
  const Json architecture_;
  Allowance allowance_;
  std::map<std::string, Made> made_;
  std::vector<Made> open_;  // the modules that are being made, from the outermost in
  std::set<std::string> constants_used_;
  std::set<const torch::nn::Module*> charged_;
};

}  // namespace

ModulePointer rebuild_architecture(const Archive& archive) {
  const c10::InferenceMode trainable_tensors(false);
  const at::NoGradGuard no_grad;
  return Rebuilder(archive).run();
}

}  // namespace credence::saving
