#include "joint/walk.h"

#include <ATen/ATen.h>
#include <credence/bijectors/elementwise.h>
#include <credence/distributions/sample.h>

#include <algorithm>

namespace credence {
namespace {

struct WalkIsLongEnough : std::exception {};

double weight_of(const Rows* rows) {
  return rows == nullptr ? 1 : static_cast<double>(rows->total()) / static_cast<double>(rows->size());
}

Shape shape_of(const Distribution& distribution) {
  return concatenate(distribution.batch_shape(), distribution.event_shape());
}

}  // namespace

std::optional<std::string> refusal_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const MalformedModel&) {
    throw;
  } catch (const std::invalid_argument& error) {
    return error.what();
  } catch (const std::domain_error& error) {
    return error.what();
  } catch (const NumericalError& error) {
    return error.what();
  } catch (const c10::LinAlgError& error) {
    return error.what_without_backtrace();
  }
  return std::nullopt;
}

Tensor Rows::operator()(const Tensor& all) const {
  if (!all.defined() || all.dim() == 0 || all.size(0) != total_) {
    refuse_model("Rows: the tensor has shape {}; its first size must be the {} rows that were declared",
                 all.defined() ? all.sizes() : at::IntArrayRef(), total_);
  }
  return indices_.defined() ? all.index_select(0, indices_.to(all.device())) : all;
}

at::TensorOptions FreeVariable::options() const {
  if (distribution != nullptr) return distribution->options();
  const std::vector<Tensor> bounds = bijector().parameters();
  return bounds.empty() ? at::dtype(at::kDouble) : bounds.front().options();
}

Bijector FreeVariable::bijector() const {
  std::optional<Support> support;
  const auto lack = refusal_of([&] { support = distribution != nullptr ? distribution->support() : *flat_support; });
  if (!support) refuse_model("\"{}\" cannot be inferred: {}", name, lack.value_or(""));
  if (support->bijector) return *support->bijector;
  refuse_model(
      "\"{}\" cannot be inferred: no smooth map leads to its support, {}. Pin it, or sum it out with a mixture", name,
      support->name);
}

Tensor FreeVariable::draw(const Generator& generator) const {
  if (distribution == nullptr)
    refuse_model("\"{}\" has a flat prior, which cannot be drawn from; give its value", name);
  return distribution->sample({}, generator);
}

Tensor Walk::Term::total() const {
  const Tensor all = (parts.dim() == 0 ? parts : parts.sum()).to(at::kCPU, at::kDouble);
  return weight == 1 ? all : all * weight;
}

Tensor Walk::sum(bool of_priors) const {
  Tensor result;
  for (const Term& term : terms) {
    if ((term.role == Role::kPrior) == of_priors) result = result.defined() ? result + term.total() : term.total();
  }
  return result.defined() ? result : Operand(0).tensor();
}

void Walk::claim(std::string_view name) {
  if (name.empty()) refuse_model("a site's name is empty; each needs one of its own");
  if (std::ranges::find(names_, name) != names_.end())
    refuse_model("the model names \"{}\" twice; each site needs a name of its own", name);
  names_.emplace_back(name);
}

void Walk::keep(std::string_view name, const Tensor& value) {
  values.set(name, value);
  if (values.size() == enough_) throw WalkIsLongEnough();
}

void Walk::run_until(const Joint& model, size_t count) {
  scores = false;
  enough_ = count;
  try {
    model(*this);
  } catch (const WalkIsLongEnough&) {
    return;
  }
  refuse_model("a run of the model named only {}; the names must not depend on values", names_);
}

Tensor Walk::supplied(const FreeVariable& variable) {
  auto [value, log_det] = supply_(variable);
  keep(variable.name, value);
  if (!scores) return value;
  if (log_det.defined()) terms.push_back({names_.back(), Role::kPrior, log_det});
  if (variable.distribution != nullptr)
    terms.push_back({names_.back(), Role::kPrior, variable.distribution->log_prob(value)});
  return value;
}

Tensor Walk::observe(std::string_view name, const Distribution& distribution, const Tensor& value, double weight) {
  const Shape& event = distribution.event_shape();
  const int64_t batch_rank = value.dim() - std::ssize(event);
  if (broadcast_shapes(shape_of(distribution), value.sizes()) != value.sizes().vec() ||
      value.sizes().slice(batch_rank) != at::IntArrayRef(event)) {
    refuse_model("\"{}\" is pinned to shape {}, but its distribution is {}, whose draws must broadcast to that shape",
                 name, value.sizes(), distribution);
  }
  if (redraws) {
    Tensor fresh = distribution.expand(value.sizes().slice(0, batch_rank).vec()).sample({}, *redraws);
    values.set(name, fresh);
    return value.is_floating_point() ? fresh.to(value.dtype()) : fresh.to(value.options());
  }
  if (scores) {
    // Or float32 data would pull a float64 distribution down to their precision.
    const bool widens = distribution.options().dtype() == at::kDouble;
    // Independent copies stay apart, so that each can be left out.
    const bool is_copies = distribution.is<dist::Sample>() && distribution.batch_shape().empty();
    const Distribution each = is_copies ? distribution.as<dist::Sample>().base() : distribution;
    terms.push_back({names_.back(), Role::kPinned, each.log_prob(widens ? value.to(at::kDouble) : value), weight});
  }
  return value;
}

Tensor Walk::visit(std::string_view name, const Distribution& distribution, const Rows* rows) {
  claim(name);
  if (const Tensor* value = pinned_.find(name)) {
    pinned_names.emplace_back(name);
    return observe(name, distribution, rows != nullptr ? (*rows)(*value) : *value, weight_of(rows));
  }
  if (rows != nullptr && minibatch.defined()) {
    refuse_model("\"{}\" is given for a minibatch, but is not pinned. Sample it for all rows, then take rows(value)",
                 name);
  }
  return supplied({name, shape_of(distribution), &distribution, nullptr});
}

Tensor Walk::flat(std::string_view name, const Shape& shape, const Support& support) {
  claim(name);
  const FreeVariable variable{name, shape, nullptr, &support};
  const Tensor* value = pinned_.find(name);
  if (value == nullptr) return supplied(variable);
  pinned_names.emplace_back(name);
  if (value->sizes() != at::IntArrayRef(shape))
    refuse_model("\"{}\" is pinned to shape {}, but is declared with shape {}", name, value->sizes(), shape);
  if (scores) {
    const Tensor inside = variable.bijector().inverse(value->detach()).isnan().any().logical_not();
    terms.push_back({names_.back(), Role::kFactor, inside.to(at::kDouble).log()});
  }
  return *value;
}

Tensor Walk::deterministic(std::string_view name, const Tensor& value) {
  claim(name);
  if (!value.defined()) refuse_model("the deterministic site \"{}\" is an undefined tensor", name);
  keep(name, value);
  return value;
}

void Walk::add(std::string_view name, const Tensor& log_density, const Rows* rows) {
  claim(name);
  if (!log_density.defined()) refuse_model("the factor \"{}\" is an undefined tensor", name);
  if (scores) terms.push_back({names_.back(), Role::kFactor, log_density, weight_of(rows)});
}

Rows Walk::rows(int64_t total) {
  if (total < 1) refuse_model("Trace.rows: total is {}; it must be positive", total);
  if (total_rows != 0 && total != total_rows)
    refuse_model("Trace.rows: total is {}, after {}; a model has one set of rows", total, total_rows);
  total_rows = total;
  return {total, minibatch};
}

Walk::Supply read_sites(const std::vector<Site>& sites, const Tensor& z) {
  const int64_t dimension = sites.back().offset + sites.back().size;
  if (!z.defined() || z.dim() != 1 || z.size(0) != dimension) {
    refuse_model("Posterior: z has shape {}; it must be [{}]", z.defined() ? z.sizes() : at::IntArrayRef(), dimension);
  }
  Shape sizes(sites.size());
  std::ranges::transform(sites, sizes.begin(), &Site::size);
  // The gradient of a split is one concatenation; that of each slice would be a whole vector.
  return [&sites, pieces = z.split_with_sizes(sizes)](const FreeVariable& variable) {
    const auto site = std::ranges::find(sites, variable.name, &Site::name);
    if (site == sites.end() || site->shape != variable.shape) {
      refuse_model("\"{}\" of shape {} was not in the model's first run; names and shapes must not depend on values",
                   variable.name, variable.shape);
    }
    const Tensor& piece = pieces[site - sites.begin()];
    const Tensor own = piece.view(site->unconstrained_shape).to(variable.options());
    const Bijector bijector = variable.bijector();
    const bool is_identity = dynamic_cast<const bijectors::Identity*>(&bijector.transform()) != nullptr;
    return is_identity ? Mapped{own, {}} : bijector.forward_and_log_det(own);
  };
}

}  // namespace credence
