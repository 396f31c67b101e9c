#include "replay/random_program.h"

#include <ATen/ATen.h>
#include <credence/core/operand.h>
#include <credence/core/random.h>
#include <torch/csrc/autograd/autograd.h>

#include <limits>

namespace credence::test {
namespace {

/// One run of a program. Every operation is continuous and keeps values near 1, so rounding stays rounding. Steps
/// and comparisons, which would amplify it, are taken only of the inputs.
class Run {
 public:
  Run(uint64_t seed, const ProgramOptions& options, const std::vector<Tensor>& inputs, Tensor indices)
      : random_(seed), options_(options), inputs_(inputs), values_(inputs), indices_(std::move(indices)) {}

  std::vector<Tensor> results() {
    for (int64_t count = 4 + below(16); count > 0; --count) {
      Tensor value = operation(any());
      if (value.numel() > (options_.large ? 400'000 : 4000)) value = value.mean(0);
      values_.push_back(value);
    }
    std::vector<Tensor> results(values_.end() - 3, values_.end());
    results.push_back(any());
    if (!options_.gradients) return results;
    Tensor total = inputs_.front().sum();
    for (const Tensor& result : results) total = total + (result * result).mean();
    for (const Tensor& gradient : torch::autograd::grad({total}, inputs_, {}, false, false, /*allow_unused=*/true)) {
      results.push_back(gradient);
    }
    return results;
  }

 private:
  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(end)); }
  /// Recent values are likelier, so that chains form.
  Tensor any() { return values_[values_.size() - 1 - below(below(2) == 0 ? 2 : std::ssize(values_))]; }
  Tensor input() { return inputs_[below(std::ssize(inputs_))]; }
  static Tensor at_least(const Tensor& x, int64_t rank) { return x.dim() >= rank ? x : at_least(x.unsqueeze(0), rank); }

  /// `y`, cut or averaged until it broadcasts to the shape of `x`.
  Tensor fitted(Tensor y, const Tensor& x, bool exact = false) {
    while (y.dim() > x.dim()) y = y.select(0, 0);
    for (int64_t dim = -1; dim >= -y.dim(); --dim) {
      if (y.size(dim) > x.size(dim)) y = y.narrow(dim, y.size(dim) - x.size(dim), x.size(dim));
      if (y.size(dim) != x.size(dim)) y = exact || below(2) == 0 ? y.narrow(dim, 0, 1) : y.mean(dim, true);
    }
    return y;
  }

  Tensor operation(const Tensor& x) {
    switch (below(11)) {
      case 0:
        return unary(x);
      case 1:
      case 2:
      case 3:
        return binary(x);
      case 4:
      case 5:
        return view(at_least(x, 1));
      case 6:
        return reduction(at_least(x, 1));
      case 7:
        return matrix(at_least(x, 2));
      case 8:
        return in_place(at_least(x, 1));
      case 9:
        return selection(x);
      default:
        return movement(at_least(x, 1));
    }
  }

  Tensor unary(const Tensor& x) {
    const std::array<std::function<Tensor()>, 17> choices = {
        [&] { return -x; },
        [&] { return x * 0.7 + 0.1; },
        [&] { return 1 - x; },
        [&] { return x.tanh(); },
        [&] { return x.sigmoid(); },
        [&] { return (-x.square()).exp(); },
        [&] { return (-x.square()).expm1(); },
        [&] { return x.square().log1p(); },
        [&] { return (x * x + 0.5).log(); },
        [&] { return (x * x + 0.5).sqrt(); },
        [&] { return (x * x + 0.5).rsqrt(); },
        [&] { return (x * x + 1).pow(-2); },
        [&] { return at::softplus(x, 2, 30); },
        [&] { return at::silu(x); },
        [&] { return x.sinc(); },  // run by ATen
        [&] { return x + 0.3 * normal_noise(x); },
        [&] { return x * at::rand_like(x); },
    };
    return choices[below(std::ssize(choices))]();
  }

  Tensor binary(const Tensor& x) {
    Tensor y = any();
    if (!broadcast_shapes(x.sizes(), y.sizes()) || x.numel() * y.numel() > 2'000'000) y = fitted(y, x);
    const std::array<std::function<Tensor()>, 8> choices = {
        [&] { return x + y; },
        [&] { return at::sub(y, x, 0.5); },
        [&] { return x * y * 0.5; },
        [&] { return (x - y) * y * 0.3; },
        [&] { return x / (y * y + 1); },
        [&] { return at::addcmul(x, y, x, -0.3); },
        [&] { return (x + x) * 0.5 + y; },
        [&] { return options_.gradients ? x - y : at::maximum(x, y); },
    };
    return choices[below(std::ssize(choices))]();
  }

  Tensor view(const Tensor& x) {
    const int64_t dim = below(x.dim());
    const int64_t other = below(x.dim());
    const int64_t size = x.size(dim);
    const std::array<std::function<Tensor()>, 10> choices = {
        [&] { return x.transpose(dim, other); },
        [&] { return x.select(dim, below(size)); },
        [&] { return x.slice(dim, below(size) / 4, size, 1 + below(2)); },
        [&] { return x.dim() < 4 ? x.unsqueeze(dim) : x.squeeze(); },
        [&] { return x.dim() < 4 ? x.expand(concatenate({2}, x.sizes())) : x; },
        [&] { return x.flatten(std::min(dim, other), std::max(dim, other)); },
        [&] { return size % 2 == 0 && x.dim() < 4 ? x.unflatten(dim, {2, -1}) : x.reshape({-1}); },
        [&] { return x.dim() > 1 ? x.reshape({x.size(-1), -1}) : x; },
        [&] { return dim != other ? x.diagonal(0, dim, other) : x.contiguous(); },
        [&] { return x.dim() < 4 ? x.unfold(dim, std::min<int64_t>(size, 2), 1) : x; },
    };
    return choices[below(std::ssize(choices))]();
  }

  Tensor reduction(const Tensor& x) {
    const int64_t dim = below(x.dim());
    const bool keep = below(2) == 0;
    const std::array<std::function<Tensor()>, 10> choices = {
        [&] { return x.sum(dim, keep) / x.size(dim); },
        [&] { return x.mean(); },
        [&] { return x.dim() > 1 ? x.mean(at::IntArrayRef{0, -1}, keep) : x.mean(0); },
        [&] { return (x * fitted(any(), x)).mean(dim, keep); },
        [&] { return x - 0.9 * x.mean(dim, true); },
        [&] { return options_.gradients ? x - x.detach().amax(dim, true) : x.amax(dim, keep); },
        [&] { return options_.gradients ? x : x.min(); },
        [&] { return x.logsumexp(dim, keep) * 0.3; },
        [&] { return x.softmax(dim); },
        [&] { return x.log_softmax(dim) * 0.3; },
    };
    return choices[below(std::ssize(choices))]();
  }

  Tensor matrix(const Tensor& x) {
    const int64_t size = x.size(-1);
    if (size > 40) return x.size(-2) > 40 ? x.mean(-1) : x.matmul(x.mT().tanh()) / size;
    const Tensor square = fitted(any(), at::empty({size, size})).expand({size, size}).tanh() / std::sqrt(size);
    const Tensor identity = at::eye(size, x.options());
    const bool upper = below(2) == 0;
    const std::array<std::function<Tensor()>, 7> choices = {
        [&] { return x.matmul(square); },
        [&] { return square.t().matmul(x.mT()); },
        [&] { return x.matmul(upper ? square.triu() : square.tril().t().contiguous().t()); },
        [&] { return (x.mT().matmul(x.tanh()) / x.size(-2)).tril(below(3) - 1); },
        [&] { return at::linear(x, square, square.select(0, 0)); },
        // How far a NaN spreads in a solve or a failed factorisation differs between BLAS libraries too.
        [&] {
          if (options_.special_values) return x.matmul(square.select(1, 0));
          const bool unit = below(2) == 0;
          return below(2) == 0 ? at::linalg_solve_triangular(square * 0.2 + identity, x.mT(), upper, true, unit)
                               : at::linalg_solve_triangular(square * 0.2 + identity, x, upper, false, unit);
        },
        [&] {
          if (options_.special_values) return x.triu();
          const Tensor bounded = x.tanh();
          return std::get<0>(
              at::linalg_cholesky_ex(bounded.mT().matmul(bounded) / (x.size(-2) * size) + identity, upper));
        },
    };
    return choices[below(std::ssize(choices))]();
  }

  /// Views of the target, taken before and after the write, stay among the values.
  Tensor in_place(const Tensor& x) {
    Tensor target = x.clone();
    const int64_t dim = below(x.dim());
    if (!options_.gradients) values_.push_back(target.transpose(0, dim));
    values_.push_back(target + 1);
    for (int64_t writes = 1 + below(2); writes > 0; --writes) {
      Tensor part = below(3) == 0 ? target : target.slice(dim, below(x.size(dim)), {}, 1 + below(2));
      const Tensor other = fitted(any(), part).clone();
      const std::array<std::function<void()>, 7> choices = {
          [&] { part.add_(other); },
          [&] { part.mul_(0.5); },
          [&] { part.copy_(other); },
          [&] { part.fill_(0.25); },
          [&] { part.zero_(); },
          [&] { options_.gradients ? part.sub_(other) : part.sinc_(); },  // run by ATen
          [&] { options_.gradients ? part.neg_() : at::mul_out(part, other.expand_as(part), other); },
      };
      choices[below(std::ssize(choices))]();
    }
    return target;
  }

  Tensor selection(const Tensor& x) {
    const Tensor a = fitted(input(), x, true);
    const Tensor b = fitted(input(), x, true);
    const Tensor y = fitted(any(), x);
    const std::array<std::function<Tensor()>, 9> choices = {
        [&] { return at::where(a > b, x, y); },
        [&] { return at::where((a <= 0.3).logical_or(b.isnan()), x, 0.5); },
        [&] { return x.masked_fill((a >= 0) & ~(b < 0), -1); },
        [&] { return x * (a != b); },
        [&] { return x + a.relu() + at::leaky_relu(b, 0.1); },
        [&] { return x + a.clamp(-0.5, 0.5) - b.abs(); },
        [&] { return x + a.detach().floor() * b.sign(); },
        [&] { return x + (a > 0).to(at::kLong).sum().to(x.dtype()) / a.numel(); },
        [&] { return x + (a > 1).any().to(x.dtype()) + a.isfinite().all(); },
    };
    return choices[below(std::ssize(choices))]();
  }

  Tensor movement(const Tensor& x) {
    const int64_t dim = below(x.dim());
    const Tensor other = fitted(any(), x).expand_as(x);
    const Tensor chosen = indices_.remainder(x.size(dim));
    const std::array<std::function<Tensor()>, 11> choices = {
        [&] { return x.transpose(0, dim).index({chosen}); },
        [&] { return x.index({at::indexing::Ellipsis, indices_.remainder(x.size(-1)) - (below(2) * x.size(-1))}); },
        [&] { return x.cumsum(dim) / x.size(dim); },
        [&] { return at::cat({x, other}, dim); },
        [&] { return x.dim() < 4 ? at::stack({other, x}, dim) : x; },
        [&] { return x.index_select(dim, chosen); },
        [&] { return x.index_add(dim, chosen, other.index_select(dim, chosen), 0.3); },
        [&] { return at::constant_pad_nd(x, {1, 2}, 0.5); },
        [&] { return x.flip(dim); },
        [&] { return x.repeat(Shape(x.dim(), x.numel() < 500 ? 2 : 1)); },
        [&] { return (x.to(at::kDouble) * 0.9).to(x.dtype()); },
    };
    return choices[below(std::ssize(choices))]();
  }

  std::mt19937_64 random_;
  ProgramOptions options_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> values_;
  Tensor indices_;
};

}  // namespace

RandomProgram::RandomProgram(uint64_t seed, const ProgramOptions& options)
    : seed_(seed),
      options_(options),
      generator_(make_generator(seed)),
      indices_(at::zeros({5}, at::dtype(at::kLong).device(options.device))) {
  std::mt19937_64 random(seed + 1);
  constexpr std::array<int64_t, 10> kSizes = {1, 2, 3, 4, 5, 8, 9, 16, 19, 33};
  const int64_t a = options.large ? 300 + static_cast<int64_t>(random() % 900) : kSizes[random() % 10];
  const int64_t b = kSizes[options.large ? 5 + (random() % 5) : random() % 10];
  const int64_t c = kSizes[random() % 5];
  const auto empty = [&](const Shape& shape) {
    return at::empty(shape, at::dtype(options.dtype).device(options.device));
  };
  // Contiguous, transposed, strided with an offset, and two that overlap.
  inputs_ = {empty({}),
             empty({b}),
             empty({a, 1}),
             empty({b, a}).t(),
             empty({a + 1, 2 * b}).slice(0, 1).slice(1, 1, {}, 2),
             empty({c, a, b})};
  inputs_.push_back(inputs_.back().select(0, c - 1).detach());
  refill();
  for (Tensor& input : inputs_) input = input.detach().set_requires_grad(options.gradients);
}

void RandomProgram::refill() {
  const at::NoGradGuard no_grad;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const Tensor& input : inputs_) {
    input.copy_(at::randn(input.sizes(), generator_, input.scalar_type()));
    if (!options_.special_values || input.dim() == 0) continue;
    for (const double special : {kInfinity, -kInfinity, 0.0, std::numeric_limits<double>::quiet_NaN()}) {
      input.masked_fill_((at::rand(input.sizes(), generator_) < 0.02).to(input.device()), special);
    }
  }
  indices_.copy_(at::empty({5}, at::kLong).random_(1000, generator_));
}

std::vector<Tensor> RandomProgram::operator()() const { return Run(seed_, options_, inputs_, indices_).results(); }

std::vector<Tensor> RandomProgram::storages() const {
  std::vector<Tensor> all;
  // The last input is a part of the one before it.
  for (const Tensor& input : std::span(inputs_).first(inputs_.size() - 1))
    all.push_back(at::empty({0}, options_.dtype).set_(input.storage()));
  return all;
}

}  // namespace credence::test
