#include "model/purity.h"

#include <credence/kernels/combinations.h>
#include <credence/layers/adapters.h>
#include <credence/layers/conv_variational.h>
#include <credence/layers/dense_variational.h>
#include <credence/layers/distribution_layers.h>
#include <credence/layers/gp.h>
#include <credence/layers/kl_divergence.h>
#include <credence/layers/latent_variable.h>
#include <credence/layers/mixture_layers.h>
#include <credence/layers/quadrature_likelihood.h>
#include <credence/layers/variable.h>
#include <credence/means/combinations.h>
#include <credence/parameters/modules.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/variable.h>
#include <torch/nn/modules.h>

#include <algorithm>
#include <cstring>

namespace credence {
namespace {

using Bytes = std::span<const std::byte>;

template <class... Stock>
Bytes bytes_if_one_of(const torch::nn::Module& module) {
  Bytes bytes;
  ((typeid(module) == typeid(Stock) ? bytes = std::as_bytes(std::span(&dynamic_cast<const Stock&>(module), 1)) : bytes),
   ...);
  return bytes;
}

/// The memory of a stock module whose forward() reads only its options, its mode and its tensors. Empty for any other.
Bytes stock_bytes(const torch::nn::Module& module) {
  namespace nn = torch::nn;
  return bytes_if_one_of<
      nn::SequentialImpl, nn::IdentityImpl, nn::LinearImpl, nn::EmbeddingImpl, nn::FlattenImpl, nn::UnflattenImpl,
      nn::ReLUImpl, nn::ReLU6Impl, nn::LeakyReLUImpl, nn::PReLUImpl, nn::ELUImpl, nn::SELUImpl, nn::CELUImpl,
      nn::GELUImpl, nn::SiLUImpl, nn::MishImpl, nn::GLUImpl, nn::TanhImpl, nn::HardtanhImpl, nn::SigmoidImpl,
      nn::LogSigmoidImpl, nn::SoftplusImpl, nn::SoftsignImpl, nn::SoftmaxImpl, nn::LogSoftmaxImpl, nn::DropoutImpl,
      nn::Dropout2dImpl, nn::Dropout3dImpl, nn::Conv1dImpl, nn::Conv2dImpl, nn::Conv3dImpl, nn::ConvTranspose1dImpl,
      nn::ConvTranspose2dImpl, nn::ConvTranspose3dImpl, nn::MaxPool1dImpl, nn::MaxPool2dImpl, nn::MaxPool3dImpl,
      nn::AvgPool1dImpl, nn::AvgPool2dImpl, nn::AvgPool3dImpl, nn::AdaptiveAvgPool1dImpl, nn::AdaptiveAvgPool2dImpl,
      nn::AdaptiveAvgPool3dImpl, nn::UpsampleImpl, nn::BatchNorm1dImpl, nn::BatchNorm2dImpl, nn::BatchNorm3dImpl,
      nn::LayerNormImpl, nn::GroupNormImpl>(module);
}

/// Calls `visit` on the module as each of these types that it has.
template <class... Types>
void visit_as(const torch::nn::Module& module, const auto& visit) {
  ((dynamic_cast<const Types*>(&module) != nullptr ? visit(dynamic_cast<const Types&>(module)) : void()), ...);
}

bool holds_function(const torch::nn::Module& module) {
  using namespace layers;
  bool holds = false;
  visit_as<DistributionLambdaImpl, QuadratureLikelihoodImpl>(module, [&](const auto&) { holds = true; });
  visit_as<EventLayer, CategoricalImpl, MixtureLayer>(
      module, [&](const auto& head) { holds = head.options.to_tensor().kind() == ToTensor::kFunction; });
  return holds;
}

}  // namespace

size_t hook_count(const Tensor& parameter) {
  return torch::autograd::impl::get_autograd_meta(parameter) == nullptr
             ? 0
             : torch::autograd::impl::hooks(parameter).size();
}

Model without_owning(const Model& model) {
  if (model.sequential() == nullptr) return model;
  const std::shared_ptr<SequentialImpl> root(std::shared_ptr<void>(), model->as<SequentialImpl>());
  return model.is_vouched_for() ? Model(pure(root)) : Model(root);
}

Purity::Purity(const Model& model, const std::vector<Tensor>& optimized) {
  inspect(model.module(), "", &model, false);
  const auto watch = [&](const Tensor& parameter, const std::string& name) {
    flags_.push_back({parameter, parameter.requires_grad(), hook_count(parameter)});
    if (flags_.back().hooks == 0 || !objection_.empty()) return;
    objection_ = fmt::format(
        "{} has a gradient hook, which a replay would not call; only a model without hooks is replayed", name);
  };
  for (const auto& entry : distinct_parameters(*model)) watch(entry.value(), "the parameter " + entry.key());
  for (const Tensor& parameter : optimized) watch(parameter, "one of the optimizer's parameters");
}

void Purity::inspect(const std::shared_ptr<torch::nn::Module>& module, const std::string& path,
                     const ModuleHandle* handle, bool vouched) {
  const auto* part = module->as<Part>();
  Bytes bytes = part != nullptr ? part->bytes() : stock_bytes(*module);
  const bool is_known = part != nullptr ? part->is_pure() : !bytes.empty();
  if (handle != nullptr && handle->bytes().size() > bytes.size()) bytes = handle->bytes();
  if (bytes.empty() && unwatched_.empty()) unwatched_ = label({path, module.get()});
  regions_.push_back({module, bytes, {bytes.begin(), bytes.end()}});
  watch_options(module);
  has_vouched_code_ = has_vouched_code_ || !is_known || holds_function(*module);
  if (part != nullptr) {
    for (const Parameter& parameter : part->constrained_parameters())
      priors_.emplace_back(parameter, parameter.prior());
  }

  vouched = vouched || (handle != nullptr && handle->is_vouched_for());
  if (!is_known && !vouched && objection_.empty()) {
    objection_ = fmt::format(
        "{} runs code that is not known to be pure. If its result depends only on its input, on tensors and on "
        "generators, wrap it, or what holds it, in credence::pure(...) where it enters a Sequential or fit",
        label({path, module.get()}));
  }
  const auto* sequential = module->as<SequentialImpl>();
  size_t index = 0;
  for (const auto& child : module->named_children()) {
    const Stage* own = sequential != nullptr && index < sequential->size() ? &sequential->stages()[index++] : nullptr;
    inspect(child.value(), path.empty() ? child.key() : path + "." + child.key(), own, vouched);
  }
}

void Purity::watch_options(const std::shared_ptr<torch::nn::Module>& module) {
  using namespace layers;
  namespace nn = torch::nn;
  // A list is compared only after its owner's bytes, which show whether it still lies where it did.
  const auto watch = [&](const auto&... lists) {
    for (const Bytes bytes : {Bytes(std::as_bytes(std::span(lists)))...})
      regions_.push_back({module, bytes, {bytes.begin(), bytes.end()}});
  };
  visit_as<kernels::Formula>(*module, [&](const auto& m) { watch(m.active_dims()); });
  visit_as<kernels::Composite>(*module, [&](const auto& m) { watch(m.parts()); });
  visit_as<means::Combination>(*module, [&](const auto& m) { watch(m.options.functions()); });
  visit_as<GPImpl>(*module, [&](const auto& m) { watch(m.kernels); });
  visit_as<EventLayer>(*module, [&](const auto& m) { watch(m.options.event_shape()); });
  visit_as<VariableImpl>(*module, [&](const auto& m) { watch(m.options.shape()); });
  visit_as<ConvVariationalImpl>(*module, [&](const auto& m) {
    watch(m.options.kernel_size().sizes, m.options.stride().sizes, m.options.padding().sizes,
          m.options.dilation().sizes);
  });
  visit_as<nn::UnflattenImpl>(*module, [&](const auto& m) { watch(m.options.sizes()); });
  visit_as<nn::LayerNormImpl>(*module, [&](const auto& m) { watch(m.options.normalized_shape()); });
  visit_as<nn::UpsampleImpl>(*module, [&](const auto& m) {
    if (const auto& size = m.options.size()) watch(*size);
    if (const auto& factor = m.options.scale_factor()) watch(*factor);
  });
  visit_as<LatentVariableImpl, KLDivergenceImpl, DenseVariationalImpl, ConvVariationalImpl>(
      *module, [&](const auto& m) { held_.push_back(m.options.prior()); });
}

bool Purity::has_changed() const {
  const auto family_of = [](const std::optional<Distribution>& prior) { return prior ? &prior->family() : nullptr; };
  return std::ranges::any_of(regions_,
                             [](const Region& r) {
                               return !r.live.empty() && std::memcmp(r.live.data(), r.seen.data(), r.live.size()) != 0;
                             }) ||
         std::ranges::any_of(flags_,
                             [](const Flags& f) {
                               return f.parameter.requires_grad() != f.requires_grad ||
                                      hook_count(f.parameter) != f.hooks;
                             }) ||
         std::ranges::any_of(priors_, [&](const auto& p) { return family_of(p.first.prior()) != family_of(p.second); });
}

}  // namespace credence
