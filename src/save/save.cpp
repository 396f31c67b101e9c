#include <credence/core/error.h>
#include <credence/save/save.h>

#include "save/architecture.h"
#include "save/weights.h"

namespace credence {

saving::Archive saving::archive_of(const torch::nn::Module& model) {
  Archive archive;
  add_weights(model, archive);
  add_architecture(model, archive);
  return archive;
}

void SaveFunction::operator()(ModuleRef<const torch::nn::Module> model, const std::filesystem::path& path) const {
  require(model.get() != nullptr, "save: the model is a null pointer");
  saving::with_context("save: cannot write " + path.string(),
                       [&] { saving::write_safetensors(saving::archive_of(*model.get()), path); });
}

void LoadFunction::operator()(ModuleRef<torch::nn::Module> model, const std::filesystem::path& path,
                              const LoadOptions& options) const {
  require(model.get() != nullptr, "load: the model is a null pointer");
  saving::with_context("load: " + path.string(), [&] {
    const saving::Archive archive = saving::read_safetensors(path, options.max_bytes());
    saving::check_architecture(*model.get(), archive);
    saving::restore_weights(*model.get(), archive);
  });
}

std::shared_ptr<torch::nn::Module> LoadFunction::rebuild(const std::filesystem::path& path, const LoadOptions& options,
                                                         bool (*is_wanted)(const torch::nn::Module&)) {
  std::shared_ptr<torch::nn::Module> model;
  saving::with_context("load: " + path.string(), [&] {
    const saving::Archive archive = saving::read_safetensors(path, options.max_bytes());
    model = saving::rebuild_architecture(archive);
    require(is_wanted(*model), "it holds a {0}; call load.as<{0}>(path)", model->name());
    saving::restore_weights(*model, archive);
  });
  return model;
}

}  // namespace credence
