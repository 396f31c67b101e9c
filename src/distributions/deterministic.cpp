#include <ATen/ATen.h>
#include <credence/distributions/deterministic.h>
#include <credence/math/functions.h>

namespace credence::dist {

Deterministic::Deterministic(const Operand& loc)
    : Family(loc.tensor().sizes().vec(), {}, unify("Deterministic", {loc})) {}

Tensor Deterministic::mean() const { return loc(); }
Tensor Deterministic::variance() const { return at::zeros_like(loc()); }
Tensor Deterministic::mode() const { return loc(); }
Tensor Deterministic::entropy() const { return at::zeros_like(loc()); }

Distribution Deterministic::map_batch(const BatchMap& map) const { return Deterministic(map(loc())); }

Tensor Deterministic::draw(at::IntArrayRef shape, const Generator& /*generator*/) const {
  return math::expand_front(loc(), shape).clone(at::MemoryFormat::Contiguous);
}

Tensor Deterministic::log_density(const Tensor& value) const { return (value == loc()).type_as(value).log(); }
Tensor Deterministic::probability_below(const Tensor& value) const { return (value >= loc()).type_as(value); }
Tensor Deterministic::value_at(const Tensor& probability) const { return loc() + at::zeros_like(probability); }

}  // namespace credence::dist
