#include <c10/util/ScopeExit.h>
#include <credence/core/error.h>
#include <credence/export/torchscript.h>
#include <credence/parameters/modules.h>
#include <torch/nn/modules/linear.h>

#include <fstream>
#include <sstream>

#include "core/replace_file.h"
#include "export/exporter.h"
#include "export/series_exporter.h"
#include "export/tracing.h"
#include "model/data.h"
#include "model/evaluation_mode.h"
#include "model/series.h"
#include "prediction/predictor.h"

namespace credence {
namespace {

/// In a model that cannot be exported, the first layer up to which that is so. A trace does not say where its nodes
/// came from, so ever longer chains are tried. Any model but a Sequential is one layer.
std::string layer_to_blame(const Model& model, const TensorGroup& x) {
  if (model.sequential() == nullptr) return type_name(*model);
  const std::vector<const Stage*> leaves = model.sequential()->leaves();
  const auto fails_up_to = [&](size_t last) {
    Sequential start;
    for (size_t i = 0; i <= last; ++i) start->push_back(*leaves[i]);
    start->push_back(torch::nn::Identity());  // so that a distribution need only be drawn from
    try {
      std::ignore = script::to_module(start, x, ExportOptions().samples(2));
    } catch (const std::invalid_argument& error) {
      return dynamic_cast<const script::Unexportable*>(&error) != nullptr;
    }
    return false;
  };
  size_t index = 0;
  while (index + 1 < leaves.size() && !fails_up_to(index)) ++index;
  const std::vector<NamedModule> modules = distinct_modules(*model);
  return label(*std::ranges::find(modules, leaves[index]->module().get(), &NamedModule::module));
}

torch::jit::Module checked_module(const Model& model, const TensorGroup& x, const ExportOptions& options) {
  // Tracing runs the draws, which must not disturb a seeded program.
  at::Generator generator = at::globalContext().defaultGenerator(x.front().device());
  const auto rewind = c10::make_scope_exit([&, state = generator.get_state()] {
    const std::scoped_lock lock(generator.mutex());
    generator.set_state(state);
  });
  try {
    return (series_layer(*model) != nullptr ? script::to_series_module : script::to_module)(model, x, options);
  } catch (const script::Unexportable& error) {
    refuse("export_torchscript: {}: {}", layer_to_blame(model, x), error.what());
  } catch (const c10::Error& error) {
    refuse("export_torchscript: {}: {}", type_name(*model), error.what_without_backtrace());
  } catch (const std::exception& error) {
    refuse("export_torchscript: {}", error.what());
  }
}

void save_whole(const torch::jit::Module& module, const std::filesystem::path& path) {
  try {
    std::ostringstream bytes;  // so that a failed write is ours to report, with its cause
    module.save(bytes);
    saving::replace_file(path, [&](const std::filesystem::path& partial, int /*descriptor*/) {
      std::ofstream file(partial, std::ios::binary);
      file << bytes.view();
      file.close();
      saving::check_call(file.good());
    });
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("export_torchscript: cannot write {}: {}", path.string(), error.what()));
  }
}

}  // namespace

void ExportFunction::operator()(const Model& model, const TensorGroup& x, const std::filesystem::path& path,
                                const ExportOptions& options) const {
  check_prediction("export_torchscript", model, x, PredictOptions().samples(options.samples()));
  const c10::InferenceMode traceable(false);
  const at::NoGradGuard no_grad;
  const EvaluationMode evaluation(model.module());
  TensorGroup few = input_for_model(model, x.narrow(0, std::min<int64_t>(x.rows(), 3)).map(&Tensor::detach));
  // Our layers read integers as real numbers, so an example that happens to be whole must not fix the file's dtype.
  if (const auto own = model_options(*model); own && starts_with_our_layer(model))
    few = few.map([&](const Tensor& each) { return each.to(own->dtype()); });
  save_whole(checked_module(model, few, options), path);
}

}  // namespace credence
