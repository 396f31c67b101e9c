#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/means/means.h>
#include <credence/parameters/modules.h>

namespace credence::means {

ZeroImpl::ZeroImpl() = default;

Tensor ZeroImpl::forward(const Tensor& x) { return at::zeros({}, x.options()); }

IdentityImpl::IdentityImpl() = default;

Tensor IdentityImpl::forward(const Tensor& x) { return x; }

void IdentityImpl::build(const Tensor& x, int64_t outputs, bool /*is_hidden*/) {
  require(x.size(1) == outputs,
          "means::Identity: the GP has {} inputs and {} outputs; they must be equal, or else use means::Linear",
          x.size(1), outputs);
}

LinearImpl::LinearImpl() { LinearImpl::reset(); }

void LinearImpl::reset() {
  weight = declare("weight");
  bias = declare("bias");
}

Tensor LinearImpl::forward(const Tensor& x) { return at::addmm(bias.value(), x, weight.value()); }

void LinearImpl::build(const Tensor& x, int64_t outputs, bool is_hidden) {
  const int64_t inputs = x.size(1);
  if (!weight.is_initialized()) {
    Tensor start = at::eye(inputs, outputs, x.options());
    if (is_hidden && outputs < inputs) {
      const Tensor centred = x - x.mean(0);
      start = std::get<1>(at::linalg_eigh(centred.t().mm(centred))).flip(1).narrow(1, 0, outputs);
    }
    weight.initialize(is_hidden ? start : at::zeros_like(start));
  }
  if (!bias.is_initialized()) bias.initialize(at::zeros({outputs}, x.options()));
  require(weight.raw().sizes() == at::IntArrayRef({inputs, outputs}),
          "means::Linear: weight has shape {}, but the GP has {} inputs and {} outputs", weight.raw().sizes(), inputs,
          outputs);
}

}  // namespace credence::means
