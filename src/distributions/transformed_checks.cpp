#include "distributions/transformed_checks.h"

#include <credence/replay/primitives.h>

#include "distributions/combining.h"
#include "distributions/masses.h"

namespace credence::dist {
namespace {

/// Whether the bijector is one of these, or is put together from them. A handle shows nothing else of its parts.
bool is_made_of(const Bijector& bijector, std::initializer_list<std::string_view> names) {
  const std::string whole = bijector.name();
  for (size_t start = 0; start < whole.size();) {
    const size_t end = std::min(whole.find_first_of("(), ", start), whole.size());
    const std::string_view word = std::string_view(whole).substr(start, end - start);
    if (!word.empty() && word != "Chain" && word != "Independent" && std::ranges::count(names, word) == 0) return false;
    start = end + 1;
  }
  return bijector.is_pure();
}

}  // namespace

bool is_affine(const Bijector& bijector) {
  return is_made_of(bijector, {"Identity", "Shift", "Scale", "Affine", "Invert", "ScaleMatvecDiag", "ScaleMatvecTriL",
                               "ScaleMatvecLU", "Permute", "Reshape"});
}

// Bijectors give NaN outside their domain, so this tries the two ends of a support that is a box.
void refuse_outside_domain(const Distribution& base, const Bijector& bijector) {
  if (is_affine(bijector) || is_made_of(bijector, {"Shift", "Scale", "Affine", "Exp", "Softplus", "Sigmoid", "Tanh"}))
    return;
  const at::NoGradGuard no_grad;
  const std::optional<Support> support = support_if_given(base);
  if (!support) return;
  const bool is_scalar = bijector.input_rank() == 0;
  const bool has_bound = support->low.defined() || support->high.defined();
  if (support->bijector ? support->bijector->output_rank() > 0 : !is_scalar || !has_bound) return;

  const Tensor zeros = at::zeros(base.event_shape(), base.options());
  const Tensor low = zeros + bound_or(support->low, -kInfinity, base.options());
  const Tensor high = zeros + bound_or(support->high, kInfinity, base.options());
  // Just inside, since rounding may carry a bound itself across the edge of the domain.
  const auto inside = [&](const Tensor& end, double direction, double reach) {
    const Tensor step = at::minimum(1e-5 * end.abs() + 1e-30, 0.5 * (high - low));
    const Tensor stand_in = at::clamp(zeros, low, high) - direction * reach;
    return at::where(end.abs() < kInfinity, end + direction * step, stand_in);
  };
  for (const auto& [end, direction] : {std::pair(low, 1.0), std::pair(high, -1.0)}) {
    // A map of whole events, such as a flow, may overflow far sooner.
    const Tensor point = inside(end, direction, is_scalar ? 1e12 : 2);
    Tensor is_defined = bijector.forward(point).isnan().logical_not();
    if (replay::holds(is_defined)) continue;
    if (is_scalar) {  // a formula that has levelled off may meet inf / inf on the way to its limit
      const Tensor log_slope = bijector.forward_and_log_det(inside(end, direction, 30)).log_det;
      is_defined = is_defined.logical_or((end.abs() == kInfinity).logical_and(log_slope < -15));
      if (replay::holds(is_defined)) continue;
    }
    refuse(
        "Transformed: {} is not defined at the {} end of the support of {} ({}); the support must lie in the "
        "bijector's domain",
        bijector.name(), direction > 0 ? "lower" : "upper", base.name(), support->name);
  }
}

// Masses away from the whole numbers could not be found again after rounding.
bool has_masses(const Distribution& base) {
  const Masses masses = masses_of(base);
  if (masses != Masses::kNone && masses != Masses::kWhole) {
    refuse("Transformed: {} has point masses that are not on whole numbers; transform its outcomes or its base instead",
           base.name());
  }
  return masses == Masses::kWhole;
}

// The Jacobian of an elementwise map counts every element, but these densities are over fewer free coordinates.
void refuse_tied_elements(const Distribution& base, const Bijector& bijector) {
  if (base.event_shape().empty() || bijector.input_rank() > 0) return;
  if (bijector.name() == "Identity" || bijector.name() == "Shift") return;
  const std::optional<Support> support = support_if_given(base);
  if (!support) return;
  for (const char* tied :
       {"simplex", "positive definite", "correlation matrices", "correlation Cholesky factors", "unit sphere"}) {
    require(support->name != tied,
            "Transformed: {} maps each element alone, but the elements of {} are tied together (support: {})",
            bijector.name(), base.name(), tied);
  }
}

}  // namespace credence::dist
