#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// What Parametric is to ParametricFamily, for a Base that derives from it and holds formulas which families share.
template <class Derived, class Base>
class Mappable : public Base {
 public:
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override {
    Derived mapped = static_cast<const Derived&>(*this);
    mapped.map_parameters(map);
    return mapped;
  }

 protected:
  using Base::Base;
};

}  // namespace credence::dist
