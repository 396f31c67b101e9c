#include "joint/posterior_state.h"

#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <torch/autograd.h>

#include <algorithm>

#include "core/element_names.h"

namespace credence {
namespace {

/// Found by inverting a point that no bijector refuses. Its values do not matter.
Shape unconstrained_shape(const FreeVariable& variable, const Bijector& bijector) {
  if (bijector.input_rank() == 0 && bijector.output_rank() == 0) return variable.shape;
  const Shape& shape = variable.shape;
  if (std::ssize(shape) < bijector.output_rank()) {
    refuse_model("\"{}\" has shape {}, but its support needs at least {} dimensions", variable.name, shape,
                 bijector.output_rank());
  }
  const bool is_square = bijector.output_rank() > 1 && shape.back() == shape[shape.size() - 2];
  const Tensor point = is_square ? at::eye(shape.back(), variable.options()).expand(shape)
                                 : at::full(shape, 1.0 / static_cast<double>(shape.back()), variable.options());
  return bijector.inverse(point).sizes().vec();
}

/// A free variable's given value, or a random one, and where that lies in unconstrained space.
std::pair<Tensor, Tensor> placed(const FreeVariable& variable, const Values& given, const Generator& generator,
                                 double radius) {
  const Bijector bijector = variable.bijector();
  const Tensor* value = given.find(variable.name);
  if (value == nullptr) {
    const Tensor noise = uniform_noise(at::empty(unconstrained_shape(variable, bijector), at::kDouble), generator);
    const Tensor z = (noise * 2 - 1) * radius;
    return {bijector.forward(z.to(variable.options())), z};
  }
  if (broadcast_shapes(value->sizes(), variable.shape) != variable.shape)
    refuse_model("the value of \"{}\" has shape {}; it must broadcast to {}", variable.name, value->sizes(),
                 variable.shape);
  const Tensor whole = value->to(variable.options()).expand(variable.shape);
  const Tensor z = bijector.inverse(whole).to(at::kCPU, at::kDouble);
  require_all(z.isfinite(), variable.name, z.sizes() == whole.sizes() ? "the value" : "the unconstrained value",
              z.sizes() == whole.sizes() ? whole : z, "it must lie inside the support");
  return {whole, z};
}

/// The position of the first element that is not finite.
std::optional<int64_t> first_not_finite(const Tensor& values) {
  const Tensor found = values.detach().isfinite().logical_not().flatten().nonzero();
  return found.numel() == 0 ? std::nullopt : std::optional(found[0].item<int64_t>());
}

std::string whereabouts(const Walk& walk) {
  return walk.names().empty() ? "before the first site" : fmt::format("at or after \"{}\"", walk.names().back());
}

}  // namespace

std::shared_ptr<const Posterior::State> Posterior::State::surveyed(State state) {
  state.observed = state.observed.map(&Tensor::detach);
  state.start = state.start.map(&Tensor::detach);
  state.survey();
  return std::make_shared<const State>(std::move(state));
}

void Posterior::State::survey() {
  constexpr int kTries = 100;
  const at::NoGradGuard no_grad;
  const at::Generator generator = make_generator(0);
  for (int attempt = 1;; ++attempt) {
    sites.clear();
    dimension = 0;
    Walk walk(observed, [&](const FreeVariable& variable) -> Mapped {
      const auto [value, z] = placed(variable, start, generator, attempt % 2 == 0 ? 2 : 0.1);
      sites.push_back({std::string(variable.name), variable.shape, z.sizes().vec(), dimension, z.numel()});
      dimension += z.numel();
      has_proper_prior = has_proper_prior && variable.distribution != nullptr;
      return {value, {}};
    });
    const auto refusal = refusal_of([&] { model(walk); });
    if (refusal && attempt < kTries) continue;
    if (refusal)
      refuse("the model refused each of {} starting points; the last {}: {}", kTries, whereabouts(walk), *refusal);
    rows = walk.total_rows;
    kept = walk.values.size();
    for (const std::string& name : observed.names()) {
      require(std::ranges::count(walk.pinned_names, name) > 0,
              "Joint.pin: \"{}\" is not a random variable of the model, whose sites are {}", name, walk.names());
    }
    break;
  }
  require(dimension > 0, "Joint.pin: no variable is left to infer");
  for (const std::string& name : start.names()) {
    require(std::ranges::find(sites, name, &Site::name) != sites.end(),
            "there is a starting value for \"{}\", which is not a free variable of the model", name);
  }
}

void Posterior::State::run(Walk& walk) const {
  model(walk);
  for (const Site& site : sites) {
    if (!walk.values.contains(site.name))
      refuse_model("a run of the model left out \"{}\"; the names must not depend on values", site.name);
  }
}

Tensor Posterior::State::place(const Values& given, const Generator& generator, double radius) const {
  const at::NoGradGuard no_grad;
  Values points;
  Walk walk(observed, [&](const FreeVariable& variable) -> Mapped {
    const auto [value, z] = placed(variable, given, generator, radius);
    points.set(variable.name, z.flatten());
    return {value, {}};
  });
  walk.run_until(model, kept);
  std::vector<Tensor> pieces(sites.size());
  std::ranges::transform(sites, pieces.begin(), [&](const Site& site) { return points[site.name]; });
  return at::cat(pieces);
}

std::optional<std::string> Posterior::State::objection(const Tensor& z) const {
  const at::AutoGradMode with_grad(true);
  const Tensor point = z.detach().requires_grad_();
  Walk walk(observed, read_sites(sites, point));
  if (const auto refusal = refusal_of([&] { run(walk); })) return fmt::format("{}: {}", whereabouts(walk), *refusal);
  const Tensor total = walk.sum(true) + walk.sum(false);
  if (!std::isfinite(total.item<double>())) {
    for (const Walk::Term& term : walk.terms) {
      const auto position = first_not_finite(term.parts);
      if (!position) continue;
      return fmt::format("the log density of {} is {}",
                         element_name('"' + term.name + '"', *position, term.parts.sizes()),
                         term.parts.flatten()[*position].item<double>());
    }
    return "the log density overflows";
  }
  if (!total.requires_grad()) return std::nullopt;
  const Tensor gradient = torch::autograd::grad({total}, {point}, {}, {}, false, /*allow_unused=*/true)[0];
  const auto position = gradient.defined() ? first_not_finite(gradient) : std::nullopt;
  if (!position) return std::nullopt;
  return fmt::format("the gradient for {} is {}", coordinate_name(*position), gradient[*position].item<double>());
}

std::string Posterior::State::coordinate_name(int64_t index) const {
  require(index >= 0 && index < dimension, "Posterior: index is {}; it must lie in [0, {})", index, dimension);
  const Site& site = *std::ranges::find_if(sites, [&](const Site& each) { return index < each.offset + each.size; });
  return element_name(site.name, index - site.offset, site.unconstrained_shape);
}

}  // namespace credence
