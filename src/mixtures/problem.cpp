#include "mixtures/problem.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>

#include "model/data.h"

namespace credence::em {
namespace {

void check_options(std::string_view caller, const EmOptions& options) {
  require(options.iterations() > 0, "{}: iterations is {}; it must be positive", caller, options.iterations());
  require(options.restarts().value_or(1) > 0, "{}: restarts is {}; it must be positive", caller,
          options.restarts().value_or(1));
  require(options.tolerance() >= 0, "{}: tolerance is {}; it must not be negative", caller, options.tolerance());
  require_positive(caller, "regularization", options.regularization());
}

}  // namespace

Tensor as_table(std::string_view caller, const Tensor& x) {
  check_shapes(caller, {x});
  require(x.dim() <= 2, "{}: x has shape {}; it must be [rows, columns]", caller, x.sizes());
  require(!x.is_complex() && x.layout() == at::kStrided, "{}: x is complex or sparse; it must be real and dense",
          caller);
  const Tensor table = x.dim() == 1 ? x.detach().unsqueeze(1) : x.detach();
  return table.to(at::kCPU, x.scalar_type() == at::kFloat ? at::kFloat : at::kDouble).resolve_neg();
}

Problem::Problem(std::string_view name, const Tensor& x, int64_t count, bool full, const EmOptions& given)
    : caller(name), components(count), options(given), rows{as_table(name, x)} {
  check_options(caller, options);
  int64_t origin = 0;
  if (options.weights().defined()) {
    check_shapes(caller, {x, {}, {}, options.weights()});
    rows.weights = options.weights().detach().to(at::kCPU, at::kDouble).contiguous();
    origin = rows.weights.argmax().item<int64_t>();
  }
  // Measured from a row that counts, a constant column has a variance of exactly zero.
  const int64_t columns = rows.values.size(1);
  const Tensor first = rows.values[origin].to(at::kDouble).reshape({1, columns, 1});
  const Tensor unit = full ? at::eye(columns, at::kDouble).unsqueeze(0) : at::ones_like(first);
  const Statistics all = Sweep({at::zeros({1, 1, 1}, at::kDouble), first, unit}).statistics(rows);
  if (!std::isfinite(all.log_likelihood)) {
    require_finite(caller, "x", x);
    refuse("{}: the squares of x overflow float64; use smaller units", caller);
  }
  total = all.counts.item<double>();
  require(total > 0, "{}: the weights are all zero; some must be positive", caller);
  mean = all.mean;
  const Tensor variance = diagonal_of(all.scatter) / total;
  covariance = all.scatter / total;
  is_constant = variance <= 0;
  measure_in(variance.masked_fill(is_constant, 1).sqrt());
  covariance += ridge;
  varies = diagonal_of(root_of(covariance)) > 10 * narrow();
}

Tensor Problem::narrow() const { return std::sqrt(2 * options.regularization()) * spread; }

void Problem::measure_in(const Tensor& units) {
  spread = units;
  ridge = with_diagonal(options.regularization() * spread.square(), covariance);
}

}  // namespace credence::em
