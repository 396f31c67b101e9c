#include <credence/replay/primitives.h>

#include <ATen/ATen.h>
#include <torch/csrc/jit/frontend/tracer.h>

namespace credence::replay {

bool holds(const Tensor& condition) {
  const at::tracer::impl::NoTracerDispatchMode untraced;
  return condition.all().item<bool>();
}

Tensor normal_like(const Tensor& like, const Generator& generator) {
  if (torch::jit::tracer::isTracing()) return at::randn_like(like);
  return at::randn(like.sizes(), generator, like.options());
}

}  // namespace credence::replay
