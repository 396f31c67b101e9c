#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/layers/variable.h>
#include <credence/math/functions.h>

#include <algorithm>

namespace credence::layers {

VariableImpl::VariableImpl(VariableOptions options) : options(std::move(options)) {
  const Shape& shape = this->options.shape();
  require(std::ranges::all_of(shape, [](int64_t size) { return size > 0; }),
          "Variable: shape is {}; every size must be positive", shape);
  const Tensor start = unify("Variable", {this->options.start()}).front();
  require(broadcast_shapes(start.sizes(), shape) == shape, "Variable: start has shape {}; it must broadcast to {}",
          start.sizes(), shape);
  require_finite("Variable", "start", start);
  const double stddev = this->options.start_stddev().value_or(0);
  require(stddev >= 0 && std::isfinite(stddev), "Variable: start_stddev is {}; it must be finite and not negative",
          stddev);
  VariableImpl::reset();
}

void VariableImpl::reset() { value = declare("value"); }

Tensor VariableImpl::forward(const Tensor& x) {
  if (!is_built()) {
    const at::TensorOptions like = (x.defined() && x.is_floating_point() ? x : value.raw()).options();
    const double stddev = options.start_stddev().value_or(options.start().is_number() ? 0.5 : 0);
    const Tensor noise = at::randn(options.shape(), make_generator(seed_), at::kDouble);
    value.initialize(options.start().to(like) + (stddev * noise).to(like));
  }
  Tensor output = value.value();
  if (options.for_each_row()) {
    require(x.defined() && x.dim() > 0 && x.numel() > 0, "Variable: for_each_row is set, so the input needs rows");
    Tensor rows = x;
    while (rows.dim() > 1) rows = rows.select(-1, 0);
    output = at::broadcast_tensors({output, math::unsqueeze_back(rows, output.dim())}).front();
  }
  return output.clone(at::MemoryFormat::Contiguous);  // the next layer may work in place
}

std::string VariableImpl::describe() const {
  return fmt::format("shape={}, for_each_row={}", options.shape(), options.for_each_row());
}

}  // namespace credence::layers
