#include <credence/core/error.h>
#include <credence/layers/to_tensor.h>

namespace credence::layers {
namespace {

Tensor mode_as_tensor(const Distribution& distribution) {
  const Tensor mode = distribution.mode();
  const bool needs_gradient = Pass::current().is_loss() && at::GradMode::is_enabled() && distribution.requires_grad();
  if (needs_gradient && !distribution.is_reparameterized()) {
    refuse(
        "the mode of {} carries no gradient, so the layers up to it would not learn from what follows. Use "
        "ToTensor::kMean, or freeze those layers",
        distribution.name());
  }
  return mode.is_floating_point() ? mode : mode.to(distribution.options().dtype());
}

}  // namespace

ToTensor::ToTensor(Kind kind) : kind_(kind) {
  require(kind != kFunction, "ToTensor: kind is kFunction; pass the function itself");
  if (kind == kMean) function_ = &Distribution::mean;
  if (kind == kMode) function_ = mode_as_tensor;
}

ToTensor::ToTensor(Function function, bool is_pure)
    : kind_(kFunction), function_(std::move(function)), is_pure_(is_pure) {
  require(function_ != nullptr, "ToTensor: function is empty; it must make a tensor from a distribution");
}

Distribution ToTensor::attached_to(const Distribution& distribution) const {
  if (kind_ == kSample) return distribution;
  Annotation annotation = distribution.annotation();
  annotation.to_tensor = function_;
  return distribution.annotated(std::move(annotation));
}

std::string ToTensor::described_after(const std::string& other_options) const {
  if (kind_ == kSample) return other_options;
  constexpr std::array kNames{"sample", "mean", "mode", "function"};
  return fmt::format("{}{}to_tensor={}", other_options, other_options.empty() ? "" : ", ", kNames.at(kind_));
}

}  // namespace credence::layers
