#include <ATen/ATen.h>
#include <credence/bijectors/chain.h>
#include <credence/bijectors/elementwise.h>
#include <credence/distributions/support.h>

namespace credence {

using bijectors::Chain;
using bijectors::Exp;
using bijectors::Scale;
using bijectors::Shift;

Support Support::real() { return {"real", bijectors::Identity()}; }

Support Support::positive() { return {"positive", Exp(), Operand(0).tensor()}; }

Support Support::above(const Tensor& low) { return {"bounded below", Chain({Shift(low), Exp()}), low}; }

Support Support::below(const Tensor& high) {
  return {"bounded above", Chain({Shift(high), Scale(-1), Exp()}), {}, high};
}

Support Support::between(const Operand& low, const Operand& high) {
  const std::vector<Tensor> bounds = unify("Support", {low, high});
  return {"interval", Chain({Shift(bounds[0]), Scale(bounds[1] - bounds[0]), bijectors::Sigmoid()}), bounds[0],
          bounds[1]};
}

Support Support::integers(const Operand& low, const Operand& high) {
  return {"integers", std::nullopt, low.tensor(), high.tensor(), true};
}

}  // namespace credence
