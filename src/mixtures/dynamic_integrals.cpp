#include "mixtures/dynamic_integrals.h"

#include <ATen/TracerMode.h>
#include <credence/distributions/generalized_pareto.h>
#include <credence/math/fixed_rules.h>
#include <credence/math/scalar_functions.h>
#include <credence/replay/primitives.h>
#include <torch/csrc/autograd/autograd.h>

namespace credence::dist::dynamic {
namespace {

using Tensors = std::vector<Tensor>;

template <class Function>
Tensors each_of(Tensors tensors, const Function& function) {
  std::ranges::transform(tensors, tensors.begin(), function);
  return tensors;
}

Tensors with_new_axis(const Tensors& tensors) {
  return each_of(tensors, [](const Tensor& tensor) { return tensor.unsqueeze(-1); });
}

Tensors followed_by(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// An elementwise formula that works on many nodes for each element. Of a large result it makes a block at a time, and
/// keeps only the first derivatives, so that the nodes of all elements are never in memory together.
Tensor in_blocks(const std::function<Tensor(const Tensors&)>& formula, const Tensors& arguments) {
  constexpr int64_t kBlock = 240;
  const Tensor like = at::broadcast_tensors(arguments).front();
  if (like.numel() <= 4 * kBlock || at::tracer::impl::is_dispatch_enabled()) return formula(arguments);
  std::vector<size_t> varied;
  Tensors flat;
  for (const Tensor& argument : arguments) {
    const bool varies = at::GradMode::is_enabled() && argument.requires_grad();
    if (varies) varied.push_back(flat.size());
    flat.push_back((varies || argument.numel() > 1 ? argument.expand(like.sizes()) : argument).detach().reshape(-1));
  }
  Tensors blocks;  // each has the values and then the derivatives, as rows
  for (int64_t start = 0; start < like.numel(); start += kBlock) {
    Tensors own =
        each_of(flat, [&](const Tensor& t) { return t.numel() == 1 ? t : t.slice(0, start, start + kBlock); });
    Tensors leaves;
    for (const size_t index : varied) leaves.push_back(own[index] = own[index].detach().requires_grad_());
    const Tensor value = formula(own);
    const Tensors slopes = leaves.empty() ? Tensors() : torch::autograd::grad({value.sum()}, leaves);
    blocks.push_back(at::stack(followed_by({value.detach()}, slopes)));
  }
  const Tensor rows = at::cat(blocks, 1).unflatten(1, like.sizes());
  Tensors inputs;
  for (const size_t index : varied) inputs.push_back(arguments[index]);
  return math::with_gradient(rows[0], inputs, [rows](size_t index, const Tensors& /*inputs*/, const Tensor& /*value*/) {
    return rows[static_cast<int64_t>(index) + 1];
  });
}

/// The log of the integral of integrand(x) times the component's density, between two of its hazards. The last axis of
/// every tensor has size 1, for the nodes, and the result lacks it.
Tensor log_integral(const Component& component, const Tensor& from, const Tensor& to, const math::Formula& integrand) {
  constexpr double kLeastWidth = 1e-280;  // an empty piece still has a logarithm, and a gradient
  const auto [nodes, weights] = math::tanh_sinh_rule(from.options());
  const Tensor width = to - from;
  // Of the mass beyond `from`. A width that rounded below 0 is raised, and keeps its gradient.
  const Tensor minus_share = (width.detach().clamp_max(0) - width - kLeastWidth).expm1();
  const Tensor x = component.point(from - (minus_share * nodes.clamp_max(1 - 0x1p-53)).log1p());
  return (weights * integrand(x)).sum(-1).log() + ((-minus_share).log() - from).squeeze(-1);
}

/// The log of the kernel's mass from x upwards or downwards, as far as the split or else to the end. After the six
/// parameters come x, whether to go upwards, and whether x is beyond the split.
Tensor log_piece(const Tensors& arguments) {
  const Tensors all = with_new_axis(arguments);
  const Terms terms(all);
  const Tensor& is_upper = all[7];
  const Tensor& is_beyond = all[8];
  const Tensor split = terms.split();
  const auto part = [&](const Component& component) {
    const Tensor at_x = component.hazard(all[6]);
    const Tensor at_split = component.hazard(split);
    return log_integral(component, at::where(is_upper, at_x, at::where(is_beyond, at_split, 0)),
                        at::where(is_upper, at::where(is_beyond, kEndless, at_split), at_x),
                        [&](const Tensor& x) { return terms.weights(x).of(component.is_tail); });
  };
  return at::logaddexp(part(terms.body), part(terms.tail));
}

/// The integral of the kernel times x or x^2.
Tensor kernel_moment(const Tensors& parameters, int power) {
  const Terms terms(with_new_axis(parameters));
  const Tensor split = terms.split();
  const auto part = [&](const Component& component, bool is_beyond, bool weight_of_tail) {
    const Tensor at_split = component.hazard(split);
    const Tensor end = at::full_like(at_split, is_beyond ? kEndless : 0);
    // The offset gives a logarithm to a piece whose points underflow.
    const auto integrand = [&](const Tensor& x) { return x.pow(power) * terms.weights(x).of(weight_of_tail) + 1e-280; };
    return log_integral(component, is_beyond ? at_split : end, is_beyond ? end : at_split, integrand).exp();
  };
  // Beyond the split the tail is again generalised Pareto. Its moment is taken whole, less the part that the weight
  // removes, which converges faster by a power of x.
  const Component& tail = terms.tail;
  const GeneralizedPareto excess(split, tail.scale + tail.concentration * split, tail.concentration, Validate::kNo);
  const Tensor whole = power == 1 ? excess.mean() : excess.variance() + excess.mean().square();
  return part(terms.body, false, false) + part(terms.body, true, false) + part(tail, false, true) +
         (whole * (-tail.hazard(split)).exp()).squeeze(-1) - part(tail, true, false);
}

}  // namespace

Integrals::Integrals(const Tensors& parameters)
    : parameters_(each_of(parameters, [](const Tensor& parameter) { return parameter.to(at::kDouble); })),
      terms_(parameters_),
      split_(terms_.split()) {
  const Tensor sides = at::arange(2, split_.options()) > 0;
  const Tensor halves =
      in_blocks(log_piece, followed_by(with_new_axis(followed_by(parameters_, {split_})), {sides, sides}));
  log_below_ = halves.select(-1, 0);
  log_above_ = halves.select(-1, 1);
  log_normalizer_ = at::logaddexp(log_below_, log_above_);
}

Tensor Integrals::log_tail(const Tensor& x, const Tensor& is_upper) const {
  const Tensor wide = x.to(at::kDouble);
  const Tensor is_beyond = wide > split_;
  const Tensor rest =
      at::where(is_upper, at::where(is_beyond, -kInfinity, log_above_), at::where(is_beyond, log_below_, -kInfinity));
  const Tensor piece = in_blocks(log_piece, followed_by(parameters_, {wide, is_upper, is_beyond}));
  const Tensor log_share = at::logaddexp(piece, rest) - log_normalizer_;
  // Rounding above 0 goes, and the gradient stays.
  return log_share - log_share.detach().clamp_min(0);
}

Tensor Integrals::log_tail(const Tensor& x, bool upper) const {
  return log_tail(x, at::full({}, upper ? 1 : 0, split_.options()) > 0);
}

Tensor Integrals::slope(const Tensor& x, const Tensor& is_upper, const Tensor& log_tail) const {
  const at::NoGradGuard no_grad;
  const Tensor size = (terms_.log_kernel(x) + x.log() - log_normalizer_ - log_tail).exp();
  return at::where(is_upper, -size, size);
}

Tensor Integrals::as_root(const Tensor& x, const Tensor& is_upper, const Tensor& target) const {
  if (!at::GradMode::is_enabled() || !(log_normalizer_.requires_grad() || target.requires_grad())) return x;
  const Tensor found = log_tail(x, is_upper);
  const Tensor gap = target - found;
  return x + (gap - gap.detach()) * (x / slope(x, is_upper, found)).nan_to_num(0, 0, 0);
}

Tensor Integrals::with_implicit_gradient(const Tensor& draws) const {
  const Tensor x = draws.to(at::kDouble);
  return as_root(x, x > split_, at::zeros_like(x));
}

// Newton's method on the log of the lesser tail against log x, where a power law is a straight line. A step that
// leaves the bracket or fails to shrink gives way to bisection.
Tensor Integrals::quantile(const Tensor& p) const {
  constexpr int kMostSteps = 100;
  constexpr double kLogGreatest = 709;
  const Tensor level = p.to(at::kDouble);
  const Tensor is_upper = level > 0.5;
  const Tensor target = at::where(is_upper, (-level).log1p(), level.log());
  Tensor y;
  {
    const at::NoGradGuard no_grad;
    // A tail of the kernel has less mass than the same tails of the two components together.
    const Tensor half = log_normalizer_.exp() / 2;
    const auto bound = [&](const Tensor& hazard, Tensor (*choose)(const Tensor&, const Tensor&)) {
      return choose(terms_.body.point(hazard), terms_.tail.point(hazard)).log();
    };
    Tensor low = bound(-(-level * half).log1p(), at::minimum).clamp_min(-kLogGreatest);
    Tensor high = bound(-((1 - level) * half).log(), at::maximum);
    high = at::where(high > 200, kLogGreatest, high);  // point() may have been capped
    y = (low + high) / 2;
    Tensor last = high - low;
    Tensor before_last = last;
    for (int step = 0; step < kMostSteps; ++step) {
      const Tensor is_done = last < 1e-12;
      if (replay::surely(is_done)) break;
      const Tensor x = y.exp();
      const Tensor found = log_tail(x, is_upper);
      const Tensor is_short = (found < target) != is_upper;
      low = at::where(is_short, y, low);
      high = at::where(is_short, high, y);
      const Tensor newton = y + (target - found) / slope(x, is_upper, found);
      const Tensor is_sound = (newton >= low) & (newton <= high) & (2 * (newton - y).abs() <= before_last);
      const Tensor next = at::where(is_done, y, at::where(is_sound, newton, (low + high) / 2));
      before_last = std::exchange(last, (next - y).abs());
      y = next;
    }
  }
  return as_root(y.exp(), is_upper, target);
}

Tensor Integrals::moment(int power) const {
  return in_blocks([&](const Tensors& own) { return kernel_moment(own, power); }, parameters_) / log_normalizer_.exp();
}

}  // namespace credence::dist::dynamic
