#include <credence/core/error.h>
#include <credence/training/natural_gradient.h>
#include <torch/optim.h>

#include "training/state.h"

namespace credence {
namespace {

namespace optim = torch::optim;

// Each member goes under the name of its accessor.
#define CREDENCE_KEEP(member) archive.keep(#member, value.member())

template <class T, class... Any>
concept one_of_types = (std::same_as<T, Any> || ...);

void keep_members(const FitArchive& archive, one_of_types<optim::AdamOptions, optim::AdamWOptions> auto& value) {
  CREDENCE_KEEP(lr), CREDENCE_KEEP(eps), CREDENCE_KEEP(weight_decay), CREDENCE_KEEP(amsgrad);
  archive.keep("beta1", std::get<0>(value.betas()));
  archive.keep("beta2", std::get<1>(value.betas()));
}
void keep_members(const FitArchive& archive, one_of_types<optim::AdamParamState, optim::AdamWParamState> auto& value) {
  CREDENCE_KEEP(step), CREDENCE_KEEP(exp_avg), CREDENCE_KEEP(exp_avg_sq), CREDENCE_KEEP(max_exp_avg_sq);
}

void keep_members(const FitArchive& archive, optim::SGDOptions& value) {
  CREDENCE_KEEP(lr), CREDENCE_KEEP(momentum), CREDENCE_KEEP(dampening), CREDENCE_KEEP(weight_decay);
  CREDENCE_KEEP(nesterov);
}
void keep_members(const FitArchive& archive, optim::SGDParamState& value) { CREDENCE_KEEP(momentum_buffer); }

void keep_members(const FitArchive& archive, optim::RMSpropOptions& value) {
  CREDENCE_KEEP(lr), CREDENCE_KEEP(alpha), CREDENCE_KEEP(eps), CREDENCE_KEEP(weight_decay), CREDENCE_KEEP(momentum);
  CREDENCE_KEEP(centered);
}
void keep_members(const FitArchive& archive, optim::RMSpropParamState& value) {
  CREDENCE_KEEP(step), CREDENCE_KEEP(square_avg), CREDENCE_KEEP(momentum_buffer), CREDENCE_KEEP(grad_avg);
}

void keep_members(const FitArchive& archive, optim::AdagradOptions& value) {
  CREDENCE_KEEP(lr), CREDENCE_KEEP(lr_decay), CREDENCE_KEEP(weight_decay), CREDENCE_KEEP(initial_accumulator_value);
  CREDENCE_KEEP(eps);
}
void keep_members(const FitArchive& archive, optim::AdagradParamState& value) {
  CREDENCE_KEEP(step), CREDENCE_KEEP(sum);
}

void keep_members(const FitArchive& archive, optim::LBFGSOptions& value) {
  CREDENCE_KEEP(lr), CREDENCE_KEEP(max_iter), CREDENCE_KEEP(max_eval), CREDENCE_KEEP(tolerance_grad);
  CREDENCE_KEEP(tolerance_change), CREDENCE_KEEP(history_size), CREDENCE_KEEP(line_search_fn);
}
/// al() is only scratch space.
void keep_members(const FitArchive& archive, optim::LBFGSParamState& value) {
  CREDENCE_KEEP(func_evals), CREDENCE_KEEP(n_iter), CREDENCE_KEEP(t), CREDENCE_KEEP(prev_loss), CREDENCE_KEEP(d);
  CREDENCE_KEEP(H_diag), CREDENCE_KEEP(prev_flat_grad), CREDENCE_KEEP(old_dirs), CREDENCE_KEEP(old_stps);
  CREDENCE_KEEP(ro);
}

#undef CREDENCE_KEEP

template <class Options, class State>
void keep_groups(const FitArchive& archive, optim::Optimizer& optimizer) {
  auto& groups = optimizer.param_groups();
  std::string sizes;
  for (const auto& group : groups) sizes += fmt::format("a group of {} parameters\n", group.params().size());
  archive.expect("the optimizer", sizes);
  if (archive.is_restoring()) optimizer.state().clear();
  for (size_t g = 0; g < groups.size(); ++g) {
    const FitArchive group = archive.section(std::to_string(g));
    keep_members(group, static_cast<Options&>(groups[g].options()));
    for (size_t i = 0; i < groups[g].params().size(); ++i) {
      const Tensor& parameter = groups[g].params()[i];
      const FitArchive own = group.section(std::to_string(i), parameter.device());
      bool has_state = optimizer.state().find(parameter.unsafeGetTensorImpl()) != optimizer.state().end();
      own.keep("has_state", has_state);
      if (!has_state) continue;
      auto& slot = optimizer.state()[parameter.unsafeGetTensorImpl()];
      if (slot == nullptr) slot = std::make_unique<State>();
      keep_members(own, static_cast<State&>(*slot));
    }
  }
}

struct KnownOptimizer {
  const std::type_info* type;
  const char* name;
  void (*keep)(const FitArchive&, optim::Optimizer&);
};

/// By exact type, since a subclass may have more state.
const KnownOptimizer* known_optimizer(const optim::Optimizer& optimizer) {
  static const std::vector<KnownOptimizer> kKnown = {
      {&typeid(optim::Adam), "Adam", keep_groups<optim::AdamOptions, optim::AdamParamState>},
      {&typeid(optim::AdamW), "AdamW", keep_groups<optim::AdamWOptions, optim::AdamWParamState>},
      {&typeid(optim::SGD), "SGD", keep_groups<optim::SGDOptions, optim::SGDParamState>},
      {&typeid(optim::RMSprop), "RMSprop", keep_groups<optim::RMSpropOptions, optim::RMSpropParamState>},
      {&typeid(optim::Adagrad), "Adagrad", keep_groups<optim::AdagradOptions, optim::AdagradParamState>},
      {&typeid(optim::LBFGS), "LBFGS", keep_groups<optim::LBFGSOptions, optim::LBFGSParamState>},
      {&typeid(NaturalGradient), "NaturalGradient", keep_groups<optim::AdamOptions, optim::AdamParamState>}};
  const auto found =
      std::ranges::find_if(kKnown, [&](const KnownOptimizer& each) { return *each.type == typeid(optimizer); });
  return found == kKnown.end() ? nullptr : &*found;
}

}  // namespace

std::string optimizer_name(const optim::Optimizer& optimizer) {
  const KnownOptimizer* known = known_optimizer(optimizer);
  return known != nullptr ? known->name : "";
}

void keep_optimizer(const FitArchive& archive, optim::Optimizer& optimizer) {
  known_optimizer(optimizer)->keep(archive.section("optimizer"), optimizer);
}

}  // namespace credence
