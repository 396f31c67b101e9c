#include <ATen/ATen.h>

#include "joint/each_point.h"
#include "joint/many_points.h"
#include "joint/posterior_state.h"

namespace credence {
namespace {

Joint as_joint(std::function<Tensor(const Tensor&)> log_density, const Tensor& start) {
  require(log_density != nullptr, "Posterior: the log density is an empty function");
  require(start.defined() && start.is_floating_point(), "Posterior: start must be a floating-point tensor");
  return Joint([log_density = std::move(log_density), shape = start.sizes().vec(), options = start.options()](
                   Trace& t) { t.factor("log_density", log_density(t.flat("x", shape).to(options))); });
}

/// As float64 on the CPU, with their leading shape.
std::pair<Tensor, Shape> checked_points(const Tensor& points, int64_t dimension) {
  require(points.defined(), "Posterior: points is an undefined tensor");
  require(points.dim() > 0 && points.size(-1) == dimension, "Posterior: points has shape {}; it must end in {}",
          points.sizes(), dimension);
  return {points.detach().to(at::kCPU, at::kDouble).contiguous(), points.sizes().slice(0, points.dim() - 1).vec()};
}

}  // namespace

Posterior::Posterior(Joint model, const Values& observed, const Values& start)
    : state_(State::surveyed({.model = std::move(model), .observed = observed, .start = start})) {}

Posterior::Posterior(std::function<Tensor(const Tensor&)> log_density, const Tensor& start)
    : state_(State::surveyed({.model = as_joint(std::move(log_density), start),
                              .observed = {},
                              .start = {{"x", start}},
                              .is_bare_density = true})) {}

int64_t Posterior::dimension() const { return state_->dimension; }
const std::vector<Site>& Posterior::sites() const { return state_->sites; }
const Joint& Posterior::model() const { return state_->model; }
const Values& Posterior::observed() const { return state_->observed; }
int64_t Posterior::rows() const { return state_->rows; }
bool Posterior::has_proper_prior() const { return state_->has_proper_prior; }
bool Posterior::is_bare_density() const { return state_->is_bare_density; }
std::string Posterior::coordinate_name(int64_t index) const { return state_->coordinate_name(index); }

Posterior Posterior::starting_at(const Values& values) const {
  Posterior moved = *this;
  moved.state_ = State::surveyed(
      {.model = model(), .observed = observed(), .start = values, .is_bare_density = is_bare_density()});
  return moved;
}

Tensor Posterior::start(const Generator& generator, double radius) const {
  require(radius >= 0 && std::isfinite(radius), "Posterior.start: radius is {}; it must be finite and not negative",
          radius);
  const int tries = radius == 0 || state_->start.size() == sites().size() ? 1 : 100;
  std::optional<std::string> objection;
  for (int attempt = 0; attempt < tries; ++attempt) {
    Tensor z;
    // Later tries come nearer the origin, where a recursion is less likely to explode.
    const double reach = radius / (1 + (attempt / 10.0));
    objection = refusal_of([&] { z = state_->place(state_->start, generator, reach); });
    if (!objection) objection = state_->objection(z);
    if (!objection) return z;
  }
  throw NumericalError(fmt::format("no starting point was found in {} {}: {}. Check the data, or give starting values",
                                   tries, tries == 1 ? "try" : "tries", objection.value_or("")));
}

LogTerms Posterior::log_terms(const Tensor& z, const Tensor& rows) const {
  if (rows.defined() && state_->rows == 0) refuse_model("a minibatch needs a model that calls Trace::rows");
  Walk walk(observed(), read_sites(sites(), z));
  walk.minibatch = rows;
  state_->run(walk);
  return {walk.sum(true), walk.sum(false)};
}

Tensor Posterior::log_density(const Tensor& z, const Tensor& rows) const {
  const auto [prior, likelihood] = log_terms(z, rows);
  return prior + likelihood;
}

LogTerms Posterior::log_terms_at(const Tensor& points) const {
  const auto [flat, leading] = checked_points(points, dimension());
  const Tensor rows = flat.view({-1, dimension()});
  constexpr int64_t kLeastToReplay = 32;
  Evaluator evaluator(*this, {.gradient = false, .tempering = true},
                      rows.size(0) >= kLeastToReplay ? Replay::kYes : Replay::kNo);
  LogTerms terms{at::empty(leading, at::kDouble), at::empty(leading, at::kDouble)};
  evaluate_checked(evaluator, rows,
                   {.log_prior = numbers_in(terms.prior), .log_likelihood = numbers_in(terms.likelihood)});
  return terms;
}

Tensor Posterior::log_density_at(const Tensor& points) const {
  const auto [prior, likelihood] = log_terms_at(points);
  return prior + likelihood;
}

Values Posterior::constrain(const Tensor& points) const {
  const auto [flat, leading] = checked_points(points, dimension());
  const auto one = [&](const Values& point) {
    Walk walk(observed(), read_sites(sites(), point["z"]));
    walk.run_until(model(), state_->kept);
    return walk.values;
  };
  return for_each_point(one, {{"z", flat}}, leading);
}

Values Posterior::pointwise_log_likelihood(const Tensor& points) const {
  const auto [flat, leading] = checked_points(points, dimension());
  const auto one = [&](const Values& point) {
    Walk walk(observed(), read_sites(sites(), point["z"]));
    state_->run(walk);
    Values parts;
    for (const Walk::Term& term : walk.terms) {
      if (term.role == Walk::Role::kPinned) parts.set(term.name, term.parts);
    }
    return parts;
  };
  return for_each_point(one, {{"z", flat}}, leading);
}

std::pair<Values, Shape> Posterior::free_values(const Values& values) const {
  const Site& first = sites().front();
  const at::IntArrayRef sizes = values[first.name].sizes();
  const Shape leading = sizes.slice(0, std::max<int64_t>(std::ssize(sizes) - std::ssize(first.shape), 0)).vec();
  Values used;
  for (const Site& site : sites()) {
    require(values[site.name].sizes() == at::IntArrayRef(concatenate(leading, site.shape)),
            "Posterior: \"{}\" has shape {}; it must be the leading shape {} and then its own, {}", site.name,
            values[site.name].sizes(), leading, site.shape);
    used.set(site.name, values[site.name]);
  }
  return {used, leading};
}

Tensor Posterior::unconstrain(const Values& values) const {
  const auto [used, leading] = free_values(values);
  return for_each_point([&](const Values& one) { return Values{{"z", state_->place(one, {}, 0)}}; }, used,
                        leading)["z"];
}

Values Posterior::sample_predictive(const Values& values, const Generator& generator) const {
  const auto [used, leading] = free_values(values);
  const auto one = [&](const Values& given) {
    Walk walk(observed(),
              [&](const FreeVariable& free) -> Mapped { return {given[free.name].to(free.options()), {}}; });
    walk.scores = false;
    walk.redraws.emplace(generator);
    state_->run(walk);
    return walk.values;
  };
  return draw_at_each_point(one, used, leading);
}

Tensor Posterior::sample_prior(int64_t count, const Generator& generator) const {
  require(count > 0, "Posterior.sample_prior: count is {}; it must be positive", count);
  const auto one = [&](const Values& /*none*/) {
    std::vector<Tensor> pieces;
    Walk walk(observed(), [&](const FreeVariable& variable) -> Mapped {
      const Bijector bijector = variable.bijector();
      // A draw may round to the edge of the support, as that of a vague gamma prior does.
      const Tensor z = bijector.inverse(variable.draw(generator));
      const double edge = z.scalar_type() == at::kDouble ? 700 : 80;
      const Tensor inside = at::where(z.isinf(), z.clamp(-edge, edge), z);
      pieces.push_back(inside.flatten().to(at::kCPU, at::kDouble));
      return {bijector.forward(inside), {}};
    });
    walk.run_until(model(), state_->kept);
    return Values{{"z", at::cat(pieces)}};
  };
  return draw_at_each_point(one, {}, {count})["z"];
}

}  // namespace credence
