#include <credence/core/error.h>
#include <credence/layers/all_likelihoods.h>
#include <credence/layers/deep_gp.h>
#include <credence/layers/gp.h>
#include <credence/layers/standardize.h>
#include <credence/parameters/modules.h>

namespace credence {
namespace {

layers::GPOptions deep_gp_layer(const DeepGPOptions& options, int64_t outputs) {
  auto layer = layers::GPOptions(outputs).inducing(options.inducing());
  if (options.kernel() != nullptr)
    layer.kernel(std::dynamic_pointer_cast<kernels::Kernel>(options.kernel()->module().clone()));
  return layer;
}

/// Whether a shift and a scaling of the targets leave it in its family.
bool explains_real_targets(const torch::nn::Module& likelihood) {
  return likelihood.as<layers::GaussianLikelihood>() != nullptr ||
         likelihood.as<layers::HeteroscedasticLikelihood>() != nullptr ||
         likelihood.as<layers::StudentTLikelihood>() != nullptr;
}

}  // namespace

Sequential deep_gp(const DeepGPOptions& options) {
  constexpr int64_t kWidest = 30;
  const int64_t width = options.width().value_or(kWidest);
  for (const auto& [name, value] : {std::pair("layers", options.layers()), std::pair("outputs", options.outputs()),
                                    std::pair("inducing", options.inducing().value_or(1)), std::pair("width", width)}) {
    require(value > 0, "deep_gp: {} is {}; it must be positive", name, value);
  }

  Sequential model;
  if (options.standardize_inputs()) model->push_back(layers::Standardize());
  for (int64_t i = 1; i < options.layers(); ++i) {
    // The mean passes the input on, so the untrained model is one GP, and depth is used only where it helps.
    const means::Linear mean(means::LinearOptions().least_rows_per_weight(options.train_means().has_value() ? 0 : 5));
    if (options.train_means() == false) freeze(mean);
    model->push_back(layers::GP(deep_gp_layer(options, width).narrow_to_inputs(!options.width()).mean(mean)));
  }
  model->push_back(layers::GP(deep_gp_layer(options, options.outputs())));
  const Stage likelihood = options.likelihood().value_or(layers::GaussianLikelihood());
  model->push_back(likelihood);
  if (options.standardize_targets().value_or(explains_real_targets(*likelihood.module())))
    model->push_back(layers::Destandardize());
  return model;
}

}  // namespace credence
