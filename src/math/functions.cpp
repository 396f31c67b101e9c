#include <ATen/ATen.h>
#include <credence/math/functions.h>
#include <credence/replay/primitives.h>
#include <torch/csrc/autograd/custom_function.h>

#include <limits>
#include <numeric>

namespace credence::math {
namespace {

/// In half the tensors that autograd would make.
struct Log1pSquare : torch::autograd::Function<Log1pSquare> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& x) {
    context->save_for_backward({x});
    return (x * x).log1p_();
  }
  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context, const std::vector<Tensor>& slopes) {
    const Tensor x = context->get_saved_variables().front();
    return {(slopes.front() * x).div_(at::addcmul(at::scalar_tensor(0.5, x.options()), x, x, 0.5))};
  }
};

}  // namespace

// ATen's default threshold of 20 is off by 2e-9.
Tensor softplus(const Tensor& x) { return at::softplus(x, 1, 40); }

Tensor inverse_softplus(const Tensor& y) { return y + at::log(-at::expm1(-y)); }

Tensor log1m_exp(const Tensor& x) {
  // Each branch sees only its own side, so that the other adds no NaN to the gradient.
  const Tensor near_zero = x > -std::numbers::ln2;
  return at::where(near_zero, at::log(-at::expm1(at::where(near_zero, x, -1))),
                   at::log1p(-at::exp(at::where(near_zero, -1, x))));
}

Tensor log1p_square(const Tensor& x) {
  constexpr double kFar = 1e18;
  if (replay::surely_between(x, -kFar, kFar)) return Log1pSquare::apply(x);
  const Tensor is_far = x.abs() > kFar;
  const Tensor near = at::where(is_far, 0, x);
  return at::where(is_far, 2 * at::where(is_far, x, 1).abs().log(), (near * near).log1p());
}

Tensor log_sum_exp(const Tensor& x, int64_t dim) {
  // A finite shift keeps infinities from meeting in a subtraction.
  const double limit =
      x.scalar_type() == at::kDouble ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  const Tensor shift = x.detach().amax(dim, /*keepdim=*/true).clamp(-limit, limit);
  return (x - shift).exp().sum(dim).log() + shift.squeeze(dim);
}

Tensor sum_last(const Tensor& x, int64_t count) {
  if (count == 0) return x;
  Shape dims(count);
  std::iota(dims.begin(), dims.end(), -count);
  return x.sum(dims);
}

Tensor expand_front(const Tensor& x, at::IntArrayRef sizes) {
  if (sizes.empty()) return x;
  Shape shape = sizes.vec();
  shape.resize(sizes.size() + x.dim(), -1);
  return x.expand(shape);
}

Tensor unsqueeze_back(Tensor x, int64_t count) {
  for (int64_t i = 0; i < count; ++i) x = x.unsqueeze(-1);
  return x;
}

Tensor repeat_rows(const Tensor& x, int64_t copies) {
  return copies == 1 || !x.defined() ? x : expand_front(x, {copies}).flatten(0, 1).contiguous();
}

}  // namespace credence::math
