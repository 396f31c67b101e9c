#include "distributions/masses.h"

#include <credence/distributions/all_combinators.h>
#include <credence/distributions/all_discrete.h>

#include "distributions/combining.h"

namespace credence::dist {
namespace {

bool is_on_whole_numbers(const Distribution& d) {
  if (d.is_reparameterized() && !d.is<OneHotCategoricalStraightThrough>()) return false;
  const std::optional<Support> support = support_if_given(d);
  return support && support->is_integer;
}

}  // namespace

Masses masses_of(const Distribution& d) {
  if (d.is<Independent>()) return masses_of(d.as<Independent>().base());
  if (d.is<Sample>()) return masses_of(d.as<Sample>().base());
  if (d.is<Truncated>()) return masses_of(d.as<Truncated>().base());
  if (d.is<MixtureSameFamily>()) return masses_of(d.as<MixtureSameFamily>().components());
  if (d.is<Mixture>()) {
    const auto mixture = d.as<Mixture>();
    Masses most = Masses::kNone;
    for (const Distribution& component : mixture.components()) most = std::max(most, masses_of(component));
    return most;
  }
  if (d.is<Transformed>())
    return masses_of(d.as<Transformed>().base()) == Masses::kNone ? Masses::kNone : Masses::kMoved;
  if (d.is<Censored>() || d.is<ZeroInflated>()) {
    const Masses of_base = masses_of(d.is<Censored>() ? d.as<Censored>().base() : d.as<ZeroInflated>().base());
    if (of_base == Masses::kNone || of_base == Masses::kPartial) return Masses::kPartial;
    return d.support().is_integer ? Masses::kWhole : Masses::kListed;
  }
  if (d.is<FiniteDiscrete>() || d.is<Empirical>() || d.is<Deterministic>())
    return d.support().is_integer ? Masses::kWhole : Masses::kListed;
  return is_on_whole_numbers(d) ? Masses::kWhole : Masses::kNone;
}

}  // namespace credence::dist
