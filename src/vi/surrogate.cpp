#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/vi/surrogate.h>

#include "vi/placement.h"

namespace credence::surrogates {

void Surrogate::declare_frame(bool has_scale) {
  has_scale_ = has_scale;
  origin = module().register_buffer("origin", at::empty({0}, at::kDouble));
  unit = module().register_buffer("unit", at::empty({0}, at::kDouble));
  loc = declare("loc");
  log_scale = has_scale ? declare("log_scale") : Parameter("log_scale", bijectors::Identity());
}

void Surrogate::build(const Posterior& posterior, const StartOptions& options) {
  require(options.rows().value_or(1) > 0, "StartOptions: rows is {}; it must be positive", options.rows().value_or(1));
  if (!options.search()) {
    const Tensor start = posterior.start(options.generator(), options.radius());
    return build(start, at::ones_like(start), kStartingSpread);
  }
  const Placement found = search_placement(posterior, has_scale_, options);
  build(found.centre, found.units);
}

void Surrogate::build(const Tensor& centre, const Tensor& units, double spread) {
  const std::string owner = type_name(module()) + ".build";
  require(centre.defined() && units.defined(), "{}: centre or units is an undefined tensor", owner);
  require(centre.dim() == 1 && centre.numel() > 0 && units.sizes() == centre.sizes(),
          "{}: centre has shape {} and units {}; both must be [D]", owner, centre.sizes(), units.sizes());
  require_finite(owner, "centre", centre);
  require_positive(owner, "units", units);
  require_positive(owner, "spread", spread);
  const at::NoGradGuard no_grad;
  origin.set_data(centre.detach().to(at::kCPU, at::kDouble).clone(at::MemoryFormat::Contiguous));
  unit.set_data(units.detach().to(at::kCPU, at::kDouble).clone(at::MemoryFormat::Contiguous));
  loc.initialize(at::zeros_like(origin));
  if (has_scale_) log_scale.initialize(at::full_like(origin, std::log(spread)));
  build_rest();
}

void Surrogate::require_built() const {
  if (!is_built()) refuse("{}: it has no values yet; call build(posterior) first", type_name(module()));
}

Draw Surrogate::transform(const Tensor& noise) const {
  require_built();
  if (noise.dim() != 2 || noise.size(1) != noise_size())
    refuse("{}: noise has shape {}; it must be [n, {}]", type_name(module()), noise.sizes(), noise_size());
  const auto [value, log_prob] = standardised_draws(noise);
  return {origin + unit * value, has_scale_ ? log_prob - unit.log().sum() : log_prob};
}

void Surrogate::recentre() {
  const at::NoGradGuard no_grad;
  origin.addcmul_(unit, loc.raw());
  loc.raw().zero_();
  if (!has_scale_) return;
  unit.mul_(log_scale.raw().exp());
  log_scale.raw().zero_();
}

Surrogate& Handle::operator*() const {
  require(surrogate_ != nullptr, "the surrogate is a null pointer");
  return *surrogate_;
}

}  // namespace credence::surrogates
