#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/joint/posterior.h>

#include "joint/each_point.h"
#include "joint/walk.h"

namespace credence {
namespace {

Values draw_rest(const Joint& model, const Values& given, const Generator& generator) {
  const Values none;
  Walk walk(none, [&](const FreeVariable& variable) -> Mapped {
    const Tensor* value = given.find(variable.name);
    return {value != nullptr ? *value : variable.draw(generator), {}};
  });
  walk.scores = false;
  model(walk);
  return walk.values;
}

}  // namespace

Joint::Joint(Function function) : function_(std::move(function)) {
  require(function_ != nullptr, "Joint: the function is empty");
}

Values Joint::sample(at::IntArrayRef shape, const Generator& generator) const {
  if (shape.empty()) return draw_rest(*this, {}, generator);
  return draw_at_each_point([&](const Values& /*none*/) { return draw_rest(*this, {}, generator); }, {}, shape);
}

Values Joint::sample_given(const Values& given, const Generator& generator) const {
  // Only a run tells which dimensions are a variable's own.
  Values used;
  std::optional<Shape> leading;
  const Values none;
  Walk first(none, [&, scratch = make_generator(0)](const FreeVariable& variable) -> Mapped {
    const Tensor* all = given.find(variable.name);
    if (all == nullptr) return {variable.draw(variable.options().device().is_cpu() ? scratch : generator), {}};
    if (!leading) leading = all->sizes().slice(0, std::max<int64_t>(all->dim() - std::ssize(variable.shape), 0)).vec();
    require(all->sizes() == at::IntArrayRef(concatenate(*leading, variable.shape)) && all->numel() > 0,
            "Joint.sample_given: \"{}\" has shape {}; it must be the leading shape {} and then its own, {}",
            variable.name, all->sizes(), *leading, variable.shape);
    // The model may use whole numbers as indices.
    const bool stays_whole =
        !all->is_floating_point() && variable.distribution != nullptr && variable.distribution->support().is_integer;
    used.set(variable.name, stays_whole ? all->to(variable.options().device()) : all->to(variable.options()));
    return {used[variable.name].reshape(concatenate({-1}, variable.shape))[0], {}};
  });
  first.scores = false;
  function_(first);
  if (!leading)
    refuse("Joint.sample_given: none of {} is a variable of the model, which has {}", given.names(), first.names());
  return draw_at_each_point([&](const Values& one) { return draw_rest(*this, one, generator); }, used, *leading);
}

Tensor Joint::log_prob(const Values& values) const {
  Walk walk(values, [&](const FreeVariable& variable) -> Mapped {
    refuse("Joint.log_prob: there is no value for \"{}\" among {}", variable.name, values.names());
  });
  function_(walk);
  return walk.sum(false);
}

Posterior Joint::pin(const Values& observed, const Values& start) const { return {*this, observed, start}; }

}  // namespace credence
