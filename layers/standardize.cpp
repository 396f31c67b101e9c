#include <ATen/ATen.h>
#include <credence/bijectors/scalar_maps.h>
#include <credence/core/error.h>
#include <credence/distributions/transformed.h>
#include <credence/layers/stage.h>
#include <credence/layers/standardize.h>
#include <credence/math/functions.h>

#include "distributions/combining.h"

namespace credence::layers {

namespace {

Distribution in_units(const Distribution& standard, const Bijector& to_units) {
  // A transformed distribution cannot have point masses away from the whole numbers.
  if (stands_for_tensor(standard)) return to_distribution(to_units.forward(standard.mean()));
  return dist::Transformed(standard, to_units);
}

}  // namespace

std::string UnitsLayer::describe() const { return fmt::format("dim={}", options.dim()); }

void UnitsLayer::declare_units() {
  shift = module().register_buffer("shift", at::empty({0}));
  scale = module().register_buffer("scale", at::empty({0}));
}

std::pair<Tensor, Tensor> UnitsLayer::units_of(const Tensor& data) const {
  const bool is_vector = data.dim() == 1;
  const Tensor table = is_vector ? data.detach().unsqueeze(1) : data.detach();
  const int64_t dim = options.dim() < 0 ? options.dim() + table.dim() : options.dim();
  require(dim > 0 && dim < table.dim() && table.numel() > 0,
          "{}: dim is {} and the data have shape {}; it must name a dimension after the rows, and none may be empty",
          type_name(module()), options.dim(), data.sizes());
  const int64_t features = table.size(dim);
  // A few rows at a time, so that the data are never copied whole.
  const auto average = [&](const std::function<Tensor(const Tensor&)>& statistic) {
    Tensor sum = at::zeros({features}, table.options().dtype(at::kDouble));
    for (const Tensor& part : table.split(std::max<int64_t>((1 << 18) / table[0].numel(), 1)))
      sum += statistic(part.movedim(dim, -1).reshape({-1, features}).to(at::kDouble)).sum(0);
    return sum * (static_cast<double>(features) / static_cast<double>(table.numel()));
  };
  // Measured from the first value, a constant feature has a spread of exactly zero.
  const Tensor first = table[0].movedim(dim - 1, -1).reshape({-1, features})[0].to(at::kDouble);
  const Tensor mean = first + average([&](const Tensor& part) { return part - first; });
  const Tensor spread = average([&](const Tensor& part) { return (part - mean).square(); }).sqrt();
  Shape shape(is_vector ? 0 : table.dim() - dim, 1);
  if (!is_vector) shape.front() = features;
  return {mean.reshape(shape), at::where(spread > 0, spread, 1).reshape(shape)};
}

void UnitsLayer::take_units(const Tensor& data, const at::TensorOptions& like) {
  const c10::InferenceMode lasting_tensors(false);
  const auto [mean, spread] = units_of(data);
  shift.set_data(mean.to(like));
  scale.set_data(spread.to(like));
}

StandardizeImpl::StandardizeImpl(const StandardizeOptions& options) : BuiltIn(options) { declare_units(); }

Tensor StandardizeImpl::forward(const Tensor& x) {
  const Tensor input = x.is_floating_point() ? x : x.type_as(shift);
  if (!has_units()) {
    const Tensor& all = Pass::current().all_inputs;
    take_units(all.defined() && all.sizes().slice(1) == input.sizes().slice(1) ? all : input, input.options());
  }
  if (shift.dim() > 0 && (input.dim() <= shift.dim() || input.sizes()[input.dim() - shift.dim()] != shift.sizes()[0])) {
    refuse("Standardize: the input has shape {}; its dimension {} must have size {}", input.sizes(), options.dim(),
           shift.sizes()[0]);
  }
  return (input - shift) * scale.reciprocal();
}

DestandardizeImpl::DestandardizeImpl(const StandardizeOptions& options) : BuiltIn(options) { declare_units(); }

std::optional<Tensor> DestandardizeImpl::input_for_targets(const Tensor& targets) const {
  const auto [mean, spread] = has_units() ? std::pair(shift, scale) : units_of(targets);
  return ((targets - mean) / spread).type_as(shift);
}

void DestandardizeImpl::build(const Distribution& standard, const Tensor& targets) {
  if (const auto range = dist::support_if_given(standard);
      range && (range->is_integer || range->low.defined() || range->high.defined())) {
    refuse(
        "Destandardize: the input is {}, on {}; it must be a density over all real numbers, as standardised targets "
        "are",
        standard.name(), range->name);
  }
  const Shape shape = concatenate({targets.size(0)}, standard.event_shape());
  require(targets.numel() == c10::multiply_integers(shape),
          "Destandardize: each row of y has shape {}, but each row of the input has shape {}; they must match",
          targets.sizes().slice(1), standard.event_shape());
  take_units(targets.reshape(shape), standard.options());
}

Distribution DestandardizeImpl::forward(const Distribution& input) {
  require(!stands_for_tensor(input),
          "Destandardize: the input is a tensor; put it after the likelihood or the distribution layer");
  Pass& pass = Pass::current();
  const auto scope = pass.enter(*this);
  const Distribution standard = one_event_for_each_row(input);
  if (!has_units() && pass.all_targets.defined()) build(standard, pass.all_targets);
  if (!has_units() && pass.purpose == Pass::Purpose::kBuild) return as_own(standard, input.annotation());
  require(
      has_units(),
      "Destandardize: it has not seen the targets; it must make one of the outputs of a model, which must be built");

  // Copies keep a result as it is when the layer's tensors are overwritten.
  const Bijector to_units = bijectors::Affine(shift.clone(), scale.clone(), Validate::kNo);
  const Annotation& inner = input.annotation();
  Annotation annotation{.is_epistemic = inner.is_epistemic};
  annotation.expected_log_prob = [standard, to_units, expected = inner.expected_log_prob](const Tensor& targets) {
    const auto [value, log_det] = to_units.inverse_and_log_det(targets);
    const Tensor each = expected ? expected(value) : standard.log_prob(value);
    return math::sum_last(each, each.dim() - 1) + math::sum_last(log_det, log_det.dim() - 1);
  };
  if (inner.explained_variance) {
    annotation.explained_variance = [units = scale, explained = inner.explained_variance] {
      return explained() * (units * units);
    };
  }
  if (inner.function) {
    const Distribution f = one_event_for_each_row(*inner.function);
    const bool has_same_units = f.event_shape() == standard.event_shape();
    annotation.function = (has_same_units ? in_units(f, to_units) : f)
                              .annotated({.is_epistemic = inner.function->annotation().is_epistemic});
  }
  return as_own(in_units(standard, to_units).annotated(std::move(annotation)), inner);
}

}  // namespace credence::layers
