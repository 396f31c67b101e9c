#include <credence/distributions/counting.h>
#include <credence/distributions/deterministic.h>
#include <credence/distributions/independent.h>
#include <credence/layers/likelihood.h>
#include <credence/math/fixed_rules.h>

#include "distributions/combining.h"
#include "distributions/optional_methods.h"

namespace credence::layers {
namespace {

Tensor conditional_log_density(const Conditional& conditional, const Tensor& f, const Tensor& y) {
  if (conditional.log_density) return conditional.log_density(f, y, conditional.parameters);
  if (conditional.expected_log_density)
    return conditional.expected_log_density(dist::Normal(f, 0, Validate::kNo), y, conditional.parameters);
  return conditional.given(f, conditional.parameters).log_prob(y);
}

}  // namespace

Distribution Likelihood::forward(const Distribution& f) {
  Pass& pass = Pass::current();
  const auto scope = pass.enter(module());
  if (pass.all_targets.defined()) check_targets(pass.all_targets);  // before anything starts from them
  if (!is_built()) start(f, pass.targets.defined() ? as_columns(pass.targets).to(f.options()) : Tensor());
  Distribution output = explain(f, conditional());
  if (pass.all_targets.defined()) check_support(output, pass.all_targets.to(output.options()));
  return as_own(output, f.annotation());
}

Distribution Likelihood::explain(const Distribution& f, const Conditional& conditional) const {
  const Distribution base = unwrapped(f);
  const std::optional<dist::Normal> normal = normal_elements(f);
  const bool is_integrated = normal && conditional.is_elementwise;
  const int64_t rank = std::ssize(f.event_shape());
  Annotation annotation{.function = f};
  if (is_integrated) annotation.expected_log_prob = expectation(conditional, *normal, rank);

  Pass& pass = Pass::current();
  const bool is_lazy = conditional.is_costly && conditional.is_elementwise && pass.is_loss();
  const auto compound = [&](const dist::Normal& elements) {
    return dist::NormalCompound(elements, conditional.given, conditional.parameters, conditional.moments);
  };
  if (is_integrated && base.is<dist::Normal>()) {
    const dist::NormalCompound whole = compound(*normal);
    annotation.explained_variance = [whole] { return whole.explained_variance(); };
    const bool is_closed = conditional.predictive && !is_lazy;
    return with_batch_of(f, is_closed ? conditional.predictive(*normal, conditional.parameters) : whole)
        .annotated(std::move(annotation));
  }

  // A draw keeps the ties between the elements of f. `predict` mixes over many.
  const Tensor value = base.is<dist::Deterministic>() ? f.mean() : pass.sample(f);
  const Distribution output = with_batch_of(
      f, is_lazy ? compound({value, 0, Validate::kNo}) : conditional.given(value, conditional.parameters));
  if (!is_integrated) {
    annotation.expected_log_prob = [conditional, normal, value, rows = output.batch_shape().size()](const Tensor& y) {
      Tensor each = conditional_log_density(conditional, value, y);
      // A normal draw's mirror image is as likely, and cancels the linear part of the noise.
      if (normal) each = 0.5 * (each + conditional_log_density(conditional, 2 * normal->loc() - value, y));
      return math::sum_last(each, each.dim() - static_cast<int64_t>(rows));
    };
  }
  return output.annotated(std::move(annotation));
}

std::function<Tensor(const Tensor&)> Likelihood::expectation(const Conditional& conditional, const dist::Normal& f,
                                                             int64_t rank) {
  return [conditional, f, rank](const Tensor& y) {
    if (conditional.expected_log_density)
      return math::sum_last(conditional.expected_log_density(f, y, conditional.parameters), rank);
    const auto [nodes, weights] = math::gauss_hermite_rule(conditional.points, f.options());
    const int64_t dims = std::max(std::ssize(f.batch_shape()), y.dim());
    const Tensor at_nodes = at::addcmul(f.loc(), f.scale(), math::unsqueeze_back(nodes, dims));
    const Tensor terms = conditional_log_density(conditional, at_nodes, y) * math::unsqueeze_back(weights, dims);
    return math::sum_last(terms.sum(0), rank);
  };
}

std::optional<dist::Normal> Likelihood::normal_elements(const Distribution& f) {
  const auto elements = dist::if_family_has(&Distribution::marginals, f);
  return elements && elements->is<dist::Normal>() ? std::optional(elements->as<dist::Normal>()) : std::nullopt;
}

Distribution Likelihood::unwrapped(const Distribution& f) {
  return f.is<dist::Independent>() ? unwrapped(f.as<dist::Independent>().base()) : f;
}

Distribution Likelihood::with_batch_of(const Distribution& f, const Distribution& output) {
  const int64_t loose = std::ssize(output.batch_shape()) - std::ssize(f.batch_shape());
  return loose > 0 ? dist::Independent(output, loose) : output;
}

Tensor Likelihood::as_columns(const Tensor& targets) { return targets.reshape({targets.size(0), -1}).to(at::kDouble); }

Tensor Likelihood::for_outputs(const Distribution& f, const Tensor& by_column, bool per_output) {
  const Shape shape = concatenate(f.batch_shape(), f.event_shape());
  const at::IntArrayRef row = per_output && !shape.empty() ? at::IntArrayRef(shape).slice(1) : at::IntArrayRef();
  const bool fits = by_column.numel() == c10::multiply_integers(row);
  return (fits ? by_column.reshape(row) : by_column.mean().expand(row)).to(f.options());
}

void Likelihood::require_targets(const Tensor& ok, const Tensor& targets, std::string_view rule) const {
  require_all(ok, type_name(module()), "y", targets, rule);
}

void Likelihood::require_whole_targets(const Tensor& targets, double last, std::string_view rule) const {
  const Tensor y = targets.is_floating_point() ? targets : targets.to(at::kDouble);
  require_targets(dist::CountRange{.last = last}.contains(y), y, rule);
}

void Likelihood::check_support(const Distribution& output, const Tensor& targets) const {
  const std::optional<Support> support = dist::support_if_given(output);
  if (!support) return;
  if (support->is_integer) require_targets(targets == targets.floor(), targets, "targets must be whole numbers");
  for (const auto& [bound, is_low] : {std::pair(support->low, true), std::pair(support->high, false)}) {
    if (!bound.defined() || bound.dim() > 0) continue;  // it may move with f
    const auto edge = bound.item<double>();
    const auto has_density_there = [&] {
      const auto elements = dist::if_family_has(&Distribution::marginals, output);
      return !elements || elements->log_prob(edge).isfinite().any().item<bool>();
    };
    const bool is_closed = support->is_integer || (targets != edge).all().item<bool>() || has_density_there();
    const Tensor margin = is_low ? targets - edge : edge - targets;
    const char* closed = is_low ? "at least" : "at most";
    const char* open = is_low ? "above" : "below";
    require_targets(is_closed ? margin >= 0 : margin > 0, targets,
                    fmt::format("targets must be {} {:g}", is_closed ? closed : open, edge));
  }
}

}  // namespace credence::layers
