#include <ATen/ATen.h>
#include <credence/core/error.h>

#include <algorithm>

#include "state_space/checks.h"
#include "sts/assembly.h"

namespace credence::sts {
namespace {

std::string which_series(const Tensor& series, int64_t index) {
  return series.dim() == 1 ? "the series" : fmt::format("series {}", index);
}

/// The flat prior of each diffuse state uses up one observation.
void check_length(const Tensor& series, int64_t diffuse) {
  const auto [fewest, which] = series.isnan().logical_not().sum(0).reshape({-1}).min(0);
  const std::string name = which_series(series, which.item<int64_t>());
  require(fewest.item<int64_t>() > 0, "Sum: every value of {} is missing", name);
  require(fewest.item<int64_t>() > diffuse,
          "Sum: {} has {} values that are not missing; the model has {} states of unknown start, so it needs more than "
          "that",
          name, fewest.item<int64_t>(), diffuse);
}

void check_regressors(const Tensor& series, const Tensor& regressors) {
  const bool is_shaped =
      regressors.numel() > 0 && (regressors.dim() == 2 || (regressors.dim() == 3 && series.dim() == 2));
  const at::IntArrayRef leading = regressors.sizes().slice(0, std::max<int64_t>(regressors.dim() - 1, 0));
  require(is_shaped && leading == series.sizes().slice(0, leading.size()),
          "Sum: the series has shape {} and regressors {}; they must be [steps, columns], or [steps, series, columns]",
          series.sizes(), regressors.sizes());
  require_finite("Sum", "regressors", regressors);
}

}  // namespace

SumImpl::SumImpl(SumOptions options) : options(std::move(options)) {
  const Components& components = this->options.components();
  require(!components.empty(), "Sum: there are no components; it needs at least one");
  for (auto each = components.begin(); each != components.end(); ++each) {
    require(*each != nullptr && std::find(components.begin(), each, *each) == each,
            "Sum: component {} is null, or is there twice", each - components.begin());
    const std::string kind = (*each)->kind();
    const auto count =
        std::count_if(components.begin(), each, [&](const auto& other) { return other->kind() == kind; });
    names_.push_back(count == 0 ? kind : fmt::format("{}_{}", kind, count + 1));
  }
  SumImpl::reset();
  require(!parameters_of(*this).empty(), "Sum: it has no parameters; it needs observation noise, or a drift");
}

void SumImpl::reset() {
  if (options.observation_noise()) observation_scale = declare("observation_scale", bijectors::Exp());
  for (size_t i = 0; i < names_.size(); ++i)
    options.components()[i] = adopt<Component>(names_[i], options.components()[i]);
  series_ = register_buffer("series", at::empty({0}));
  regressors_ = register_buffer("regressors", at::empty({0}));
  draws_ = register_buffer("draws", at::empty({0}));
  declare_past_inputs();
}

bool SumImpl::reads_regressors() const {
  return std::ranges::any_of(options.components(), [](const auto& each) { return each->reads_regressors(); });
}

SumImpl& SumImpl::observe(const Tensor& series, const Tensor& regressors) {
  require(series.defined() && !series.is_complex(), "Sum: the series is an undefined or a complex tensor");
  require(regressors.defined() == reads_regressors(), "Sum: {}",
          regressors.defined() ? "regressors were given, but no component reads them"
                               : "a component reads regressors, but none were given");
  const c10::InferenceMode trainable_tensors(false);
  if (series_.numel() == 0)
    move_tensors(*this, series.device(), series.scalar_type() == at::kFloat ? at::kFloat : at::kDouble, false);
  take(series, regressors.defined() && regressors.dim() == 1 ? regressors.unsqueeze(1) : regressors);
  keep_past_inputs(at::empty({0}));
  return *this;
}

void SumImpl::take(const Tensor& series, const Tensor& regressors) {
  const at::NoGradGuard no_grad;
  const auto kept = [&](const Tensor& data) { return data.to(series_.options()).clone(at::MemoryFormat::Contiguous); };
  require((series.dim() == 1 || series.dim() == 2) && series.numel() > 0,
          "Sum: the series has shape {}; it must be [steps] or [steps, series], and not empty", series.sizes());
  const Tensor y = kept(series);
  const Tensor x = kept(reads_regressors() ? regressors : at::empty({0}));
  require_all(y.isinf().logical_not(), "Sum", "series", y, "it must be finite, or NaN if it is missing");
  if (reads_regressors()) check_regressors(y, x);
  require(series_.numel() == 0 ||
              (y.sizes().slice(1) == series_.sizes().slice(1) && x.sizes().slice(1) == regressors_.sizes().slice(1)),
          "Sum: the series has shape {} and regressors {}; after the steps, they must be shaped like those that the "
          "parameters were made for, {} and {}",
          y.sizes(), x.sizes(), series_.sizes(), regressors_.sizes());
  check_length(y, 0);

  const NamedUnknowns unknowns = unknowns_of(*this, y, x);
  Values starts;
  for (const auto& [name, unknown] : unknowns) {
    const Shape shape = unknown.start.sizes().vec();
    const Tensor start = unknown.parameter.is_initialized() ? unknown.parameter.value() : unknown.start;
    require(broadcast_shapes(start.sizes(), shape) == shape, "Sum: {} has shape {}; it must broadcast to {}", name,
            start.sizes(), shape);
    starts.set(name, start.to(y.options()).expand(shape));
  }
  const Assembly assembly(Structure(*this), starts, y.options());
  check_length(y, assembly.diffuse_states());
  if (reads_regressors() && assembly.diffuse_states() > 1) {
    const dist::LinearGaussianStateSpace whole = assembly.over(steps_of(0, y.size(0), x, y.options()));
    state_space::check_diffuse_loadings("Sum", whole.system(), whole.initial());
  }
  for (const auto& [name, unknown] : unknowns) {
    Parameter parameter = unknown.parameter;
    if (!parameter.is_initialized() || parameter.raw().sizes() != unknown.start.sizes())
      parameter.initialize(starts[name]);
  }
  series_.set_data(y);
  regressors_.set_data(x);
}

void SumImpl::drop_draws() const { draws_.set_data(draws_.new_empty({0})); }

void SumImpl::assign(const Values& values) {
  require_series(*this, "assign");
  auto parameters = parameters_of(*this);
  const Values known = this->values();
  for (const std::string& name : values.names())
    require(known.contains(name), "Sum.assign: there is no parameter \"{}\"; there are {}", name, known.names());
  for (auto& [name, parameter] : parameters) {
    if (const Tensor* value = values.find(name)) parameter.assign(*value);
  }
  drop_draws();
}

void SumImpl::set_draws(const Draws& draws, int64_t most) {
  require_series(*this, "set_draws");
  require(most > 0, "Sum.set_draws: most is {}; it must be positive", most);
  const int64_t total = draws.chains() * draws.size();
  require(total > 0, "Sum.set_draws: there are no draws");
  const c10::InferenceMode lasting_tensors(false);
  const at::NoGradGuard no_grad;
  const int64_t count = std::min(most, total);
  const Tensor chosen = (at::arange(count) * total).div(count, "floor");
  const Values flat = draws.flat();
  Values every;
  std::vector<Tensor> columns;
  for (const auto& [name, parameter] : parameters_of(*this)) {
    const Shape shape = concatenate({total}, parameter.raw().sizes());
    const Tensor all = parameter.trainable() || flat.contains(name) ? flat[name] : parameter.value().expand(shape);
    require(all.sizes() == at::IntArrayRef(shape), "Sum.set_draws: the draws of {} have shape {}; they must have {}",
            name, all.sizes(), shape);
    require_all(all.isfinite().logical_and(parameter.transform().inverse(all).isnan().logical_not()), "Sum.set_draws",
                name, all, "it must be finite, and in the range of " + parameter.transform().name());
    every.set(name, all);
    columns.push_back(all.index_select(0, chosen.to(all.device())).reshape({count, -1}).to(series_.options()));
  }
  const Structure structure(*this);
  Values typical;
  if (const Tensor* noise = every.find("observation_scale"))
    typical.set("observation_scale", std::get<0>(noise->median(0)));
  for (size_t i = 0; i < structure.components.size(); ++i) {
    for (const auto& [name, value] : structure.components[i]->typical(structure.own(i, every)))
      typical.set(structure.names[i] + "." + name, value);
  }
  assign(typical);
  draws_.set_data(at::cat(columns, 1));
}

Values SumImpl::values() const {
  require_series(*this, "values");
  const at::NoGradGuard no_grad;
  Values all = present_values(*this).map([](const Tensor& value) { return value.detach().clone(); });
  for (const auto& [name, value] : Structure(*this).derived(all)) all.set(name, value);
  return all;
}

Values SumImpl::draws() const {
  require_series(*this, "draws");
  int64_t start = 0;
  return present_values(*this).map([&](const Tensor& value) {
    if (draws_.numel() == 0) return value.detach().clone().unsqueeze(0);
    start += value.numel();
    return draws_.narrow(1, start - value.numel(), value.numel()).reshape(concatenate({-1}, value.sizes()));
  });
}

dist::LinearGaussianStateSpace SumImpl::state_space() const {
  require_series(*this, "state_space");
  return Assembly(Structure(*this), present_values(*this), series_.options())
      .over(steps_of(0, series_.size(0), regressors_, series_.options()));
}

Tensor SumImpl::log_likelihood() const {
  require_series(*this, "log_likelihood");
  const at::TensorOptions wide = working_options(*this);
  return Assembly(Structure(*this), present_values(*this), wide)
      .over(steps_of(0, series_.size(0), regressors_, wide))
      .log_prob(as_observations(series_.to(wide)))
      .to(series_.scalar_type());
}

}  // namespace credence::sts
