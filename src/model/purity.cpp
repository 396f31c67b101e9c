#include "model/purity.h"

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

}  // namespace

size_t hook_count(const Tensor& parameter) {
  return torch::autograd::impl::get_autograd_meta(parameter) == nullptr
             ? 0
             : torch::autograd::impl::hooks(parameter).size();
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
