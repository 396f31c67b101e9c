#include <credence/math/clustering.h>
#include <credence/partitions/zswitch.h>

#include "partitions/loops/agreement.h"
#include "partitions/tensors.h"

namespace credence {
namespace {

/// Checks the shapes and values, and returns the number of components.
int64_t checked_components(const Tensor& labels, const Values& parameters, const Tensor& log_density) {
  partitions::require_labels("zswitch", "labels", labels);
  const at::IntArrayRef leading = labels.sizes().slice(0, labels.dim() - 1);
  require(log_density.defined(), "zswitch: log_density is an undefined tensor");
  require(log_density.sizes() == leading, "zswitch: log_density has shape {}, but must be {}, for labels of shape {}",
          log_density.sizes(), leading, labels.sizes());
  require_all(log_density.isnan().logical_not(), "zswitch", "log_density", log_density, "it must be a number");
  require(!parameters.empty(), "zswitch: parameters is empty, but must hold at least one tensor");
  int64_t components = -1;
  for (const auto& [name, value] : parameters) {
    require(value.dim() >= labels.dim() && value.sizes().slice(0, leading.size()) == leading,
            "zswitch: {} has shape {}, but must start with {} and then the components", name, value.sizes(), leading);
    if (components < 0) components = value.size(labels.dim() - 1);
    require(value.size(labels.dim() - 1) == components, "zswitch: {} has {} components, but the first parameter has {}",
            name, value.size(labels.dim() - 1), components);
    require_finite("zswitch", name, value.to(at::kDouble));
  }
  require_all(labels.ge(0) & labels.lt(components), "zswitch", "labels", labels,
              fmt::format("it must be from 0 to {}, for the parameters' components", components - 1));
  return components;
}

/// All parameters as [draws, K, P], each in units of its spread over draws and components. Differences relative to the
/// reference's own values would depend on the origin, and fail at zero.
Tensor standardised_parameters(const Values& parameters, int64_t draws, int64_t components) {
  std::vector<Tensor> columns;
  for (const Tensor& value : parameters.tensors())
    columns.push_back(value.detach().to(at::kCPU, at::kDouble).reshape({draws * components, -1}));
  const Tensor all = at::cat(columns, 1);
  return (all / math::column_spread(all)).view({draws, components, -1});
}

}  // namespace

Relabelling zswitch(const Tensor& labels, const Values& parameters, const Tensor& log_density,
                    const ZswitchOptions& options) {
  require(options.threshold() >= 0 && options.threshold() < 1, "zswitch: threshold is {}, but must be in [0, 1)",
          options.threshold());
  const int64_t components = checked_components(labels, parameters, log_density);
  const int64_t draws = log_density.numel();
  const auto reference = log_density.argmax().item<int64_t>();
  const Tensor old_labels = labels.to(at::kCPU).reshape({draws, -1});
  const Tensor features = standardised_parameters(parameters, draws, components);
  const Tensor reference_cells = old_labels[reference].to(at::kLong) * components;

  const Tensor permutations = at::empty({draws, components}, at::kLong);
  const Tensor is_ambiguous = at::empty({draws}, at::kBool);
  const Tensor new_labels = at::empty_like(old_labels);
  for (int64_t draw = 0; draw < draws; ++draw) {
    // These matrices are [the reference's component, the draw's].
    const Tensor own = old_labels[draw].to(at::kLong);
    const Tensor shared = (reference_cells + own).bincount({}, components * components).view({components, -1});
    const Tensor is_candidate = shared > options.threshold() * shared.sum(0).to(at::kDouble);
    const Tensor distances = at::cdist(features[reference], features[draw], 1);
    // Leaving the candidates costs more than any sum of distances.
    const Tensor costs = (distances + is_candidate.logical_not() * (1 + distances.sum())).contiguous();
    const Tensor order = at::tensor(partitions::least_cost_assignment(costs.const_data_ptr<double>(), components));
    permutations[draw] = order;
    is_ambiguous[draw] = (is_candidate.sum(0).ne(1) | is_candidate.sum(1).ne(1)).any();
    new_labels[draw] = order.argsort().index_select(0, own);
  }

  const auto permuted = [&](const Tensor& value) {
    const Tensor index = permutations.to(value.device()).unsqueeze(2);
    return value.reshape({draws, components, -1}).take_along_dim(index, 1).reshape(value.sizes());
  };
  return {.labels = new_labels.reshape(labels.sizes()).to(labels.device()),
          .parameters = parameters.map(permuted),
          .permutations = permutations.view(concatenate(log_density.sizes(), {components})).to(labels.device()),
          .is_ambiguous = is_ambiguous.view(log_density.sizes()).to(labels.device())};
}

}  // namespace credence
