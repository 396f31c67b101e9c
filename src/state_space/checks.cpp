#include "state_space/checks.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/operand.h>
#include <credence/distributions/guards.h>

namespace credence::state_space {
namespace {

constexpr std::array kParameterNames = {
    "transition",         "transition_covariance", "observation",        "observation_covariance", "transition_offset",
    "observation_offset", "initial.mean",          "initial.covariance", "initial.diffuse"};

void check_covariance(const char* name, const Tensor& matrix) {
  const Tensor variances = matrix.diagonal(0, -2, -1);
  require_all(variances >= 0, kFamilyName, fmt::format("the diagonal of {}", name), variances,
              "it must not be negative");
  if (matrix.sizes().back() == 1) return;
  // What rounding leaves in a computed covariance is let through, on the scale of its largest variance.
  const Tensor slack =
      std::sqrt(math::epsilon_of(matrix)) * variances.amax(-1, true).unsqueeze(-1) + math::tiny_of(matrix);
  require_all((matrix - matrix.mT()).abs() <= slack, kFamilyName, name, matrix, "the matrix must be symmetric");
  const Tensor identity = at::eye(matrix.sizes().back(), matrix.options());
  require(replay::holds(std::get<1>(at::linalg_cholesky_ex(matrix / slack + identity)) == 0),
          "{}: {} has a negative eigenvalue; it must be positive semi-definite", kFamilyName, name);
}

}  // namespace

Mask varying_in(const System& system) {
  Mask varying = 0;
  int slot = 0;
  for (const Coefficient* each :
       {&system.transition, &system.transition_covariance, &system.observation, &system.observation_covariance,
        &system.transition_offset, &system.observation_offset}) {
    if (each->varies && each->values.defined()) varying |= mask_of(slot);
    ++slot;
  }
  return varying;
}

std::vector<Tensor> parameters_of(const System& system, const State& initial, int64_t steps) {
  require(steps > 0, "{}: num_steps is {}; it must be positive", kFamilyName, steps);
  const Tensor& observation = system.observation.values;
  require(system.transition.values.defined() && observation.defined(),
          "{}: the system needs a transition and an observation matrix", kFamilyName);
  require(observation.dim() >= 2 && observation.sizes().back() > 0 && observation.sizes()[observation.dim() - 2] > 0,
          "{}: observation has shape {}; it must end in [observations, states], with at least one of each", kFamilyName,
          observation.sizes());
  const int64_t m = observation.sizes().back();
  const int64_t p = observation.sizes()[observation.dim() - 2];
  Tensor diffuse = initial.diffuse;
  if (diffuse.defined() && diffuse.scalar_type() == at::kBool) {
    require(diffuse.dim() > 0 && diffuse.sizes().back() == m,
            "{}: the mask initial.diffuse has shape {}; it must end in [{}]", kFamilyName, diffuse.sizes(), m);
    diffuse = diffuse.diag_embed();
  }
  const int64_t k = diffuse.defined() && diffuse.dim() > 0 ? std::clamp<int64_t>(diffuse.sizes().back(), 1, m) : 1;

  const std::array given = {system.transition.values,
                            system.transition_covariance.values,
                            observation,
                            system.observation_covariance.values,
                            system.transition_offset.values,
                            system.observation_offset.values,
                            initial.mean,
                            initial.covariance,
                            diffuse};
  const auto operand = [&](int slot) { return given[slot].defined() ? Operand(given[slot]) : Operand(0); };
  std::vector<Tensor> parameters = unify(kFamilyName, {operand(0), operand(1), operand(2), operand(3), operand(4),
                                                       operand(5), operand(6), operand(7), operand(8)});
  const at::ScalarType dtype = parameters.front().scalar_type();
  require(dtype == at::kFloat || dtype == at::kDouble, "{}: the dtype is {}; it must be float32 or float64",
          kFamilyName, c10::toString(dtype));
  const std::array<Shape, given.size()> shapes = {{{m, m}, {m, m}, {p, m}, {p, p}, {m}, {p}, {m}, {m, m}, {m, k}}};
  const Mask varying = varying_in(system);
  for (int slot = 0; slot < std::ssize(given); ++slot) {
    if (!given[slot].defined()) parameters[slot] = parameters[slot].expand(shapes[slot]);
    const Shape own = contains(varying, slot) ? concatenate({steps}, shapes[slot]) : shapes[slot];
    const at::IntArrayRef sizes = parameters[slot].sizes();
    if (sizes.size() >= own.size() && sizes.slice(sizes.size() - own.size()) == at::IntArrayRef(own)) continue;
    refuse("{}: {} has shape {}; with {} states and {} observations{}, it must end in {}", kFamilyName,
           kParameterNames[slot], sizes, m, p,
           contains(varying, slot) ? fmt::format(" at each of {} steps", steps) : "", own);
  }
  return parameters;
}

void check_values(const std::vector<Tensor>& parameters, int first) {
  constexpr Mask kCovariances =
      mask_of({scan::kTransitionCovariance, scan::kObservationCovariance, scan::kInitialCovariance});
  for (int slot = first; slot < std::ssize(parameters); ++slot) {
    require_finite(kFamilyName, kParameterNames[slot], parameters[slot]);
    if (contains(kCovariances, slot)) check_covariance(kParameterNames[slot], parameters[slot].detach());
  }
}

void check_diffuse_loadings(std::string_view owner, const System& system, const State& initial) {
  constexpr double kWidestRatio = 1e10;
  constexpr double kRounding = 1e-9;  // such as sin(pi t) leaves; it is rightly taken for zero
  const Tensor loadings = system.observation.values.detach();
  if (replay::surely_between(loadings, -kWidestRatio * kRounding, kWidestRatio * kRounding)) return;
  const Tensor of_step = loadings.abs().amax(-2);
  const Tensor sizes =
      at::where((initial.diffuse != 0).any(-1), system.observation.varies ? of_step.amax(-2) : of_step, 0);
  const Tensor least = at::where(sizes > kRounding, sizes, HUGE_VAL).amin(-1, /*keepdim=*/true);
  require_all(sizes <= kWidestRatio * least, owner, "the largest loading on diffuse state", sizes,
              "it must be within 1e10 of that on any other, so rescale the regressors");
}

}  // namespace credence::state_space
