#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/means/means.h>
#include <credence/parameters/modules.h>

#include "kernels/pieces.h"

namespace credence::means {
namespace {

/// How many products of `inputs` numbers have at most this degree.
int64_t term_count(int64_t inputs, int64_t degree) {
  constexpr int64_t kMostTerms = 100'000;
  int64_t count = 1;
  for (int64_t k = 1; k <= degree; ++k) {
    count = count * (inputs + k) / k;
    require(count <= kMostTerms, "means::Polynomial: degree {} in {} inputs has too many terms; the limit is {}",
            degree, inputs, kMostTerms);
  }
  return count;
}

Tensor monomials(const Tensor& x, int64_t degree) {
  // up_to[k] holds the terms of degree at most k in the columns so far, from the last one backwards.
  std::vector<Tensor> up_to(degree + 1, at::ones_like(x.narrow(-1, 0, 1)));
  for (int64_t column = x.sizes().back(); column-- > 0;) {
    for (int64_t k = 1; k <= degree; ++k) up_to[k] = at::cat({up_to[k], x.narrow(-1, column, 1) * up_to[k - 1]}, -1);
  }
  return up_to.back();
}

}  // namespace

ZeroImpl::ZeroImpl() = default;

Tensor ZeroImpl::forward(const Tensor& x) { return at::zeros({}, x.options()); }

ConstantImpl::ConstantImpl(ConstantOptions given) : options(std::move(given)) { ConstantImpl::reset(); }

void ConstantImpl::reset() { c = declare("c"); }

Tensor ConstantImpl::forward(const Tensor& /*x*/) { return c.value(); }

void ConstantImpl::start_from_targets(const Tensor& /*x*/, const Tensor& targets) {
  kernels::start(c, options.c(), targets.mean(0));
}

void ConstantImpl::build(const Tensor& x, int64_t outputs, bool /*is_hidden*/) {
  kernels::start(c, options.c(), at::zeros({outputs}, x.options()));
  const int64_t count = c.raw().numel();
  require(count == 1 || count == outputs,
          "means::Constant: c has {} values, but the GP has {} outputs; it needs one for each, or one for all", count,
          outputs);
}

IdentityImpl::IdentityImpl() = default;

Tensor IdentityImpl::forward(const Tensor& x) { return x; }

void IdentityImpl::build(const Tensor& x, int64_t outputs, bool /*is_hidden*/) {
  require(x.size(1) == outputs,
          "means::Identity: the GP has {} inputs and {} outputs; they must be equal, or else use means::Linear",
          x.size(1), outputs);
}

LinearImpl::LinearImpl(LinearOptions given) : options(given) {
  require(options.least_rows_per_weight() >= 0, "means::Linear: least_rows_per_weight is {}; it must not be negative",
          options.least_rows_per_weight());
  LinearImpl::reset();
}

void LinearImpl::set_row_count(int64_t rows) {
  const bool is_first = row_count() == 0 && rows > 0 && is_built();
  if (is_first && rows / weight.raw().numel() < options.least_rows_per_weight()) freeze(this);
  MeanFunction::set_row_count(rows);
}

void LinearImpl::reset() {
  weight = declare("weight");
  bias = declare("bias");
}

Tensor LinearImpl::forward(const Tensor& x) { return at::addmm(bias.value(), x, weight.value()); }

void LinearImpl::start_from_targets(const Tensor& /*x*/, const Tensor& targets) {
  bias.initialize_if_empty(targets.mean(0));
}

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

PolynomialImpl::PolynomialImpl(PolynomialOptions given) : options(given) {
  require(options.degree() >= 0, "means::Polynomial: degree is {}; it must not be negative", options.degree());
  PolynomialImpl::reset();
}

void PolynomialImpl::reset() { weight = declare("weight"); }

Tensor PolynomialImpl::forward(const Tensor& x) { return monomials(x, options.degree()).matmul(weight.value()); }

void PolynomialImpl::start_from_targets(const Tensor& x, const Tensor& targets) {
  weight.initialize_if_empty(at::eye(term_count(x.size(1), options.degree()), 1, x.options()) * targets.mean(0));
}

void PolynomialImpl::build(const Tensor& x, int64_t outputs, bool /*is_hidden*/) {
  const Shape shape = {term_count(x.size(1), options.degree()), outputs};
  weight.initialize_if_empty(at::zeros(shape, x.options()));
  require(weight.raw().sizes() == shape, "means::Polynomial: weight has shape {}; for {} inputs it must be {}",
          weight.raw().sizes(), x.size(1), shape);
}

std::string PolynomialImpl::describe() const { return fmt::format("degree={}", options.degree()); }

}  // namespace credence::means
