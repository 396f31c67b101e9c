#include <ATen/ATen.h>

#include <cmath>
#include <numbers>

#include "replay/record/rules.h"

namespace credence::replay {
namespace {

using simd::Map;

template <Map kOp>
Term unary(const Operation& o) {
  return map(kOp, o["self"]);
}

template <Map kOp>
Term binary(const Operation& o) {
  covered_if(!o.has("rounding_mode"));
  return map(kOp, o["self"], o["other"]);
}

template <Map kOp, bool kSwap = false>
Term comparison(const Operation& o) {
  const c10::IValue& other = o.argument("other");
  at::ScalarType dtype = other.isTensor() ? at::result_type(o.tensor("self"), other.toTensor())
                                          : at::result_type(o.tensor("self"), other.toScalar());
  // A double holds every int32. Numbers beyond that range would wrap round in ATen.
  if (dtype == at::kInt && !other.isTensor() && std::abs(o.number("other", 0)) < 0x1p31) dtype = at::kDouble;
  const Term a = dtype == at::kLong ? o.whole("self") : o.as("self", dtype);
  const Term b = dtype == at::kLong ? o.whole("other") : o.as("other", dtype);
  return kSwap ? map(kOp, b, a) : map(kOp, a, b);
}

template <Map kOp, bool kBitwise>
Term logical(const Operation& o) {
  covered_if(o.argument("other").isTensor() && (!kBitwise || o.results.front().scalar_type() == at::kBool));
  const Term a = o.mask("self");
  return map(kOp, a, o.mask("other", o.graph.of(a.view).dtype));
}

Term product(const Operation& o) {
  return o.results.front().scalar_type() == at::kBool ? logical<Map::kMin, true>(o) : binary<Map::kMul>(o);
}

template <bool kBitwise>
Term negation(const Operation& o) {
  covered_if(!kBitwise || o.tensor("self").scalar_type() == at::kBool);
  return 1 - o.mask("self");
}

Term power(const Operation& o) {
  Term x = o["self"];
  const double exponent = o.argument("exponent").isTensor() ? NAN : o.number("exponent", 0);
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 0.5) return map(Map::kSqrt, x);
  if (exponent == -0.5) return 1 / map(Map::kSqrt, x);
  if (exponent == -1) return 1 / x;
  if (exponent == -2) return 1 / (x * x);
  // exp(y log x) serves for a positive and finite x. For any other a guard trips, and the next recording asks ATen.
  const Term log_x = map(Map::kLog, x);
  const auto as_tensor = [&](const char* name) {
    return o.argument(name).isTensor() ? o.tensor(name) : at::scalar_tensor(o.number(name, 0), at::kDouble);
  };
  covered_if(!o.op.schema().is_mutable() &&
             (as_tensor("exponent") * as_tensor("self").log()).isfinite().all().item<bool>());
  const Term log_result = o["exponent"] * log_x;
  o.graph.guard_finite(log_result.view);
  return map(Map::kExp, log_result);
}

Term cosh(const Operation& o) {
  const Term e = map(Map::kExp, map(Map::kAbs, o["self"]));
  return (e + 1 / e) * 0.5;
}

Term sinh(const Operation& o) {
  const Term x = o["self"];
  const Term rise = map(Map::kExpm1, map(Map::kAbs, x));
  return map(Map::kSign, x) *
         (rise + map(Map::kMin, rise, x.number(1e30)) / map(Map::kMin, rise + x.number(1), x.number(1e30))) * 0.5;
}

Term asinh(const Operation& o) {
  const Term x = o["self"];
  const Term size = map(Map::kAbs, x);
  const Term square = size * size;
  const Term near = map(Map::kLog1p, size + square / (x.number(1) + map(Map::kSqrt, square + x.number(1))));
  const Term far = map(Map::kLog, size) + x.number(std::numbers::ln2);
  return map(Map::kSign, x) * where(map(Map::kLess, size, x.number(1e9)), near, far);
}

/// Zero where x is, unless y is NaN.
template <Map kLog>
Term x_log_y(const Operation& o) {
  const Term x = o["self"];
  const Term y = o["other"];
  return where(x, x * map(kLog, y), where(map(Map::kEqual, y, y), x.number(0), y));
}

Term log_add_exp(const Operation& o) {
  const Term a = o["self"];
  const Term b = o["other"];
  const Term gap = where(map(Map::kEqual, a, b), a.number(0), map(Map::kAbs, a - b));  // equal infinities have none
  return map(Map::kMax, a, b) + map(Map::kLog1p, map(Map::kExp, gap * -1));
}

Term clamp(const Operation& o) {
  Term x = o["self"];
  if (o.has("min")) x = map(Map::kMax, x, o["min"]);
  if (o.has("max")) x = map(Map::kMin, x, o["max"]);
  return x;
}

Term condition(const Operation& o, std::string_view name) {
  covered_if(is_real(o.results.front().scalar_type()));
  return o.mask(name, o.results.front().scalar_type());
}

/// Above its threshold softplus is x, with a slope of 1. From about here on, that is so anyway after rounding.
Term unless_above_threshold(const Operation& o, const Term& x, const Term& below, const Term& above) {
  if (o.number("threshold", 0) >= (o.results.front().scalar_type() == at::kFloat ? 18 : 38)) return below;
  return where(map(Map::kLess, o["threshold"], x), above, below);
}

// Both are written in exp(-|x|), which they then share, with each other and with those of -x.
Term softplus(const Operation& o) {
  const Term x = o["self"] * o["beta"];
  const Term smooth = map(Map::kReluAdd, x, map(Map::kLog1pOfFraction, map(Map::kDecay, x)));
  return unless_above_threshold(o, x, smooth, x) / o["beta"];
}

Term softplus_backward(const Operation& o) {
  const Term x = o["self"] * o["beta"];
  return o["grad_output"] *
         unless_above_threshold(o, x, map(Map::kSigmoidOfDecay, x, map(Map::kDecay, x)), x.number(1));
}

Term if_positive(const Term& x, const Term& then, const Term& otherwise) {
  return where(map(Map::kLess, x.number(0), x), then, otherwise);
}

Term erfc(const Operation& o) {
  const Term x = o["self"];
  const Term tail = map(Map::kScaledErfc, x) * map(Map::kExp, x * x * -1);
  return if_positive(x, tail, x.number(2) - tail);
}

Term erfcx(const Operation& o) {
  const Term x = o["self"];
  const Term scaled = map(Map::kScaledErfc, x);
  return if_positive(x, scaled, map(Map::kExp, x * x) * 2 - scaled);
}

Term log_normal_cdf(const Operation& o) {
  const Term x = o["self"];
  const Term scaled = map(Map::kScaledErfc, x * (1 / std::numbers::sqrt2)) * 0.5;
  const Term exponent = x * -0.5 * x;
  return if_positive(x, map(Map::kLog1p, scaled * map(Map::kExp, exponent) * -1), map(Map::kLog, scaled) + exponent);
}

Term silu_backward(const Operation& o) {
  const Term x = o["self"];
  const Term gate = map(Map::kSigmoid, x);
  return o["grad_output"] * gate * (x.number(1) + x * (1 - gate));
}

/// The share of x that GELU lets through, and its slope.
std::pair<Term, Term> gelu_gate(const Operation& o) {
  constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  constexpr double kCubic = 0.044715;
  const Term x = o["self"];
  if (o.argument("approximate").toStringRef() == "none")
    return {(map(Map::kErf, x * (1 / std::numbers::sqrt2)) + 1) * 0.5, map(Map::kExp, x * x * -0.5) * kPeak};
  const Term t = map(Map::kTanh, x * (x * x * kCubic + 1) * (2 * kPeak));
  return {(t + 1) * 0.5, (1 - t * t) * (x * x * (3 * kCubic) + 1) * kPeak};
}

Term gelu_backward(const Operation& o) {
  const auto [gate, slope] = gelu_gate(o);
  return o["grad_output"] * (gate + o["self"] * slope);
}

Term is_nan(const Operation& o) {
  const Term x = o.as("self", o.tensor("self").scalar_type());
  return map(Map::kNotEqual, x, x);
}

}  // namespace

Rules elementwise_rules() {
  using O = const Operation&;
  return {
      {"abs", unary<Map::kAbs>},
      {"sgn", unary<Map::kSign>},
      {"sign", unary<Map::kSign>},
      {"floor", unary<Map::kFloor>},
      {"sqrt", unary<Map::kSqrt>},
      {"exp", unary<Map::kExp>},
      {"expm1", unary<Map::kExpm1>},
      {"log", unary<Map::kLog>},
      {"log1p", unary<Map::kLog1p>},
      {"tanh", unary<Map::kTanh>},
      {"sin", unary<Map::kSin>},
      {"cos", unary<Map::kCos>},
      {"atan", unary<Map::kAtan>},
      {"lgamma", unary<Map::kLgamma>},
      {"digamma", unary<Map::kDigamma>},
      {"erf", unary<Map::kErf>},
      {"erfc", erfc},
      {"special_erfcx", erfcx},
      {"special_log_ndtr", log_normal_cdf},
      {"special_ndtri", unary<Map::kNormalQuantile>},
      {"special_i0e", unary<Map::kScaledBesselI0>},
      {"special_i1e", unary<Map::kScaledBesselI1>},
      {"tan", [](O o) { return map(Map::kSin, o["self"]) / map(Map::kCos, o["self"]); }},
      {"ceil", [](O o) { return map(Map::kFloor, o["self"] * -1) * -1; }},
      {"sinh", sinh},
      {"cosh", cosh},
      {"asinh", asinh},
      {"xlogy", x_log_y<Map::kLog>},
      {"special_xlog1py", x_log_y<Map::kLog1p>},
      {"logaddexp", log_add_exp},
      {"sigmoid", unary<Map::kSigmoid>},
      {"neg", [](O o) { return o["self"] * -1; }},
      {"reciprocal", [](O o) { return 1 / o["self"]; }},
      {"rsqrt", [](O o) { return 1 / map(Map::kSqrt, o["self"]); }},
      {"pow", power},

      {"add", [](O o) { return o["self"] + o["other"] * o["alpha"]; }},
      {"sub", [](O o) { return o["self"] - o["other"] * o["alpha"]; }},
      {"rsub", [](O o) { return o["other"] - o["self"] * o["alpha"]; }},
      {"mul", product},
      {"div", binary<Map::kDiv>},
      {"maximum", binary<Map::kMax>},
      {"minimum", binary<Map::kMin>},
      {"addcmul", [](O o) { return o["self"] + o["value"] * o["tensor1"] * o["tensor2"]; }},
      {"addcdiv", [](O o) { return o["self"] + o["value"] * o["tensor1"] / o["tensor2"]; }},
      {"clamp", clamp},
      {"clamp_min", clamp},
      {"clamp_max", clamp},

      {"lt", comparison<Map::kLess>},
      {"le", comparison<Map::kLessEqual>},
      {"gt", comparison<Map::kLess, true>},
      {"ge", comparison<Map::kLessEqual, true>},
      {"eq", comparison<Map::kEqual>},
      {"ne", comparison<Map::kNotEqual>},
      {"isnan", is_nan},
      {"logical_and", logical<Map::kMin, false>},
      {"logical_or", logical<Map::kMax, false>},
      {"logical_not", negation<false>},
      {"bitwise_and", logical<Map::kMin, true>},
      {"bitwise_or", logical<Map::kMax, true>},
      {"bitwise_not", negation<true>},
      {"where", [](O o) { return where(condition(o, "condition"), o["self"], o["other"]); }},
      {"masked_fill", [](O o) { return where(condition(o, "mask"), o["value"], o["self"]); }},

      {"relu", [](O o) { return map(Map::kMax, o["self"], o["self"].number(0)); }},
      {"threshold_backward", [](O o) { return map(Map::kPassAbove, o["grad_output"], o["self"], o["threshold"]); }},
      {"leaky_relu", [](O o) { return if_positive(o["self"], o["self"], o["self"] * o["negative_slope"]); }},
      {"leaky_relu_backward",
       [](O o) { return if_positive(o["self"], o["grad_output"], o["grad_output"] * o["negative_slope"]); }},
      {"softplus", softplus},
      {"softplus_backward", softplus_backward},
      {"silu", [](O o) { return o["self"] * map(Map::kSigmoid, o["self"]); }},
      {"silu_backward", silu_backward},
      {"gelu", [](O o) { return o["self"] * gelu_gate(o).first; }},
      {"gelu_backward", gelu_backward},
      {"sigmoid_backward", [](O o) { return o["grad_output"] * (1 - o["output"]) * o["output"]; }},
      {"tanh_backward", [](O o) { return o["grad_output"] * (1 - o["output"] * o["output"]); }},
  };
}

}  // namespace credence::replay
