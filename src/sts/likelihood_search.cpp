#include "sts/likelihood_search.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <torch/autograd.h>

#include <algorithm>
#include <cmath>

namespace credence::sts {
namespace {

using Role = Unknown::Role;

/// The least scale, as a share of the typical one. It keeps the likelihood of a constant series finite.
constexpr double kLeastScale = 1e-7;

struct Coordinate {
  double value;
  double slope;
};

/// A free element at the point z of the search. A scale is about |z| and not exp(z): the maximum often lies at zero,
/// where the likelihood is then a parabola and not an endless plateau.
Coordinate coordinate_at(Role role, double start, double unit, double z) {
  constexpr double kMostCorrelation = 1 - 1e-6;
  if (role == Role::kReal) return {start + (unit * z), unit};
  const double length = std::hypot(z, role == Role::kScale ? kLeastScale : 1);
  if (role == Role::kScale) return {unit * length, unit * z / length};
  return {kMostCorrelation * z / length, kMostCorrelation / (length * length * length)};
}

double first_point(Role role, double start, double unit) {
  if (role == Role::kReal) return 0;
  return role == Role::kScale ? start / unit : start / std::sqrt(1 - (start * start));
}

}  // namespace

void LikelihoodProblem::Layout::unpack(const Tensor& flat, Values& values) const {
  if (parameters.empty()) return;
  Shape sizes;
  sizes.reserve(parameters.size());
  for (const auto& [name, shape] : parameters) sizes.push_back(c10::multiply_integers(shape));
  const std::vector<Tensor> pieces = flat.split_with_sizes(sizes, -1);
  const at::IntArrayRef leading = flat.sizes().slice(0, flat.dim() - 1);
  for (size_t i = 0; i < pieces.size(); ++i)
    values.set(parameters[i].first, pieces[i].reshape(concatenate(leading, parameters[i].second)));
}

LikelihoodProblem::LikelihoodProblem(const SumImpl& model)
    : structure(model),
      y(as_observations(model.series().to(at::kCPU, at::kDouble).reshape({model.series().size(0), -1}))) {
  const int64_t count = y.size(0);
  if (model.reads_regressors()) {
    const Tensor x = model.regressors().to(at::kCPU, at::kDouble);
    regressors = x.dim() == 2 ? x.unsqueeze(0) : x.transpose(0, 1);
  }
  units = free.starts = held.starts = at::zeros({count, 0}, at::kDouble);
  const auto append = [&](Tensor& rows, const Tensor& more) {
    rows = at::cat({rows, more.detach().to(at::kCPU, at::kDouble).reshape({count, -1})}, 1);
  };
  for (const auto& [name, unknown] : unknowns_of(model, model.series(), model.regressors())) {
    const bool is_frozen = unknown.role != Role::kUnit && !unknown.parameter.trainable();
    const bool is_free = !is_frozen && unknown.role != Role::kUnit && unknown.role != Role::kShrinkage;
    Layout& layout = is_free ? free : held;
    layout.parameters.emplace_back(name, unknown.start.sizes().slice(model.series().dim() - 1).vec());
    append(layout.starts, is_frozen ? unknown.parameter.value() : unknown.start);
    has_frozen_scale = has_frozen_scale || (is_frozen && unknown.role == Role::kScale);
    has_shrinkage = has_shrinkage || unknown.role == Role::kShrinkage;
    if (!is_free) continue;
    append(units, unknown.unit);
    roles.resize(units.size(1), unknown.role);
  }
}

LikelihoodSearch::LikelihoodSearch(const LikelihoodProblem& problem)
    : problem_(problem),
      free_(problem.free.starts[0].clone()),
      held_(problem.held.starts[0].clone()),
      y_(problem.y[0].clone(at::MemoryFormat::Contiguous)),
      regressors_(problem.regressors.defined() ? problem.regressors[0].clone(at::MemoryFormat::Contiguous) : Tensor()),
      step_([this] { return formula(); }, varying()) {
  if (!std::ranges::all_of(problem_.structure.components, [](const auto& each) { return each->is_pure(); }))
    step_.disable("a component is not known to be pure");
}

std::vector<Tensor> LikelihoodSearch::varying() const {
  if (problem_.y.size(0) == 1) return {free_};
  std::vector<Tensor> all = {free_, y_};
  if (held_.numel() > 0) all.push_back(held_);
  if (regressors_.defined() && problem_.regressors.size(0) > 1) all.push_back(regressors_);
  return all;
}

std::vector<Tensor> LikelihoodSearch::formula() const {
  const at::AutoGradMode with_gradient(true);
  const Tensor flat = free_.detach().requires_grad_();
  Values values;
  problem_.free.unpack(flat, values);
  problem_.held.unpack(held_, values);
  const Steps steps = steps_of(0, y_.size(0), regressors_, y_.options());
  const Tensor total = Assembly(problem_.structure, values, y_.options()).over(steps).log_prob(y_);
  return {total, torch::autograd::grad({total}, {flat})[0]};
}

const std::vector<Tensor>& LikelihoodSearch::evaluate() {
  if (!replayed_.empty() && step_.replay_unchecked()) return replayed_;
  const int64_t before = step_.report().replayed;
  const std::vector<Tensor>& results = step_.run();
  replayed_ = step_.report().replayed > before ? results : std::vector<Tensor>();
  return results;
}

LikelihoodSearch::Result LikelihoodSearch::run(int64_t series, int64_t max_iterations) {
  held_.copy_(problem_.held.starts[series]);
  y_.copy_(problem_.y[series]);
  if (regressors_.defined() && problem_.regressors.size(0) > 1) regressors_.copy_(problem_.regressors[series]);

  const std::vector<Role>& roles = problem_.roles;
  const size_t size = roles.size();
  const double* starts = problem_.free.starts.const_data_ptr<double>() + (series * size);
  const double* units = problem_.units.const_data_ptr<double>() + (series * size);
  const std::span point(free_.data_ptr<double>(), size);
  Result result;
  const ascent::Objective objective = [&](std::span<const double> z, std::span<double> gradient) {
    ++result.evaluations;
    for (size_t i = 0; i < size; ++i) {
      const Coordinate coordinate = coordinate_at(roles[i], starts[i], units[i], z[i]);
      point[i] = coordinate.value;
      gradient[i] = coordinate.slope;
    }
    try {
      const std::vector<Tensor>& found = evaluate();
      for (size_t i = 0; i < size; ++i) gradient[i] *= found[1].const_data_ptr<double>()[i];
      const double value = *found[0].const_data_ptr<double>();
      return std::isfinite(value + std::reduce(gradient.begin(), gradient.end())) ? value : -HUGE_VAL;
    } catch (const NumericalError&) {
      return -HUGE_VAL;
    }
  };

  ascent::Vector z(size);
  for (size_t i = 0; i < size; ++i) z[i] = first_point(roles[i], starts[i], units[i]);
  const ascent::Climb climb =
      ascent::maximise(objective, z, {.iterations = max_iterations, .tolerance = 1e-10, .history = 20});
  result.log_likelihood = climb.top.value;
  result.is_exact = std::ranges::count(roles, Role::kScale) > 0 && !problem_.has_frozen_scale;
  for (size_t i = 0; i < size; ++i) {
    result.values.push_back(coordinate_at(roles[i], starts[i], units[i], climb.top.x[i]).value);
    if (roles[i] == Role::kScale && std::abs(climb.top.x[i]) > 10 * kLeastScale) result.is_exact = false;
  }
  result.converged = climb.ending == ascent::Ending::kConverged && std::isfinite(climb.top.value) && !result.is_exact;
  return result;
}

}  // namespace credence::sts
