#include <ATen/ATen.h>

#include "replay/record/rules.h"

// Arithmetic on positions and counts, which is exact in doubles while they are small.
namespace credence::replay {
namespace {

template <simd::Map kOp>
Term integer_sum(const Operation& o) {
  Term result = map(kOp, o.whole("self"), o.whole("other") * o.whole("alpha"));
  rely_on_small(result, o.results.front());
  return result;
}

Term integer_remainder(const Operation& o) {
  const Term divisor = o.whole("other");
  covered_if(o.graph.of(divisor.view).literal > 0);
  const Term x = o.whole("self");
  // The half keeps the quotient away from whole numbers, across which it might round.
  return x - divisor * map(simd::Map::kFloor, (x + 0.5) / divisor);
}

Term integer_clamp(const Operation& o) {
  Term x = o.whole("self");
  if (o.has("min")) x = map(simd::Map::kMax, x, o.whole("min"));
  if (o.has("max")) x = map(simd::Map::kMin, x, o.whole("max"));
  return x;
}

}  // namespace

Rules integer_rules() {
  using O = const Operation&;
  return {
      {"add", integer_sum<simd::Map::kAdd>},
      {"sub", integer_sum<simd::Map::kSub>},
      {"remainder", integer_remainder},
      {"clamp", integer_clamp},
      {"clamp_min", integer_clamp},
      {"clamp_max", integer_clamp},
      {"where", [](O o) { return where(o.mask("condition", at::kDouble), o.whole("self"), o.whole("other")); }},
  };
}

}  // namespace credence::replay
