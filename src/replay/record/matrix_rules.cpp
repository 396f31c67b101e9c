#include <ATen/ATen.h>

#include "replay/device/kernel_module.h"
#include "replay/record/rules.h"

namespace credence::replay {
namespace {

/// Above this size LAPACK's blocked factorisation is the faster one.
constexpr int64_t kLargestCholesky = 384;

View transposed(const View& matrix) { return matrix.swap(matrix.rank() - 2, matrix.rank() - 1); }

/// Sums a b over their last dimension. A matrix product is such a fold; kernels are chosen later, by its strides.
Term contract(const Term& a, const View& left, const View& right) {
  const int last = std::max(left.rank(), right.rank()) - 1;
  return a.with(a.graph->fold(simd::Fold::kSum, {left, right}, {last}).drop(last));
}

Term inner_product(const Term& a, const Term& b) { return contract(a, a.view, b.view); }

Term matrix_product(const Term& a, const Term& b) {
  const int rank = a.view.rank();
  return contract(a, a.view.unsqueeze(rank - 1), transposed(b.view).unsqueeze(rank - 2));  // [..., row, col, depth]
}

/// beta self + alpha product. With a beta of zero, self is ignored even where it is NaN.
Term plus_scaled_self(const Operation& o, const Term& product) {
  covered_if(o.number("alpha", 1) != 0);
  const Term scaled = product * o["alpha"];
  return o.number("beta", 1) == 0 ? scaled : scaled + o["self"] * o["beta"];
}

template <bool kLower>
Term triangle(const Operation& o) {
  const Term x = o["self"];
  const int64_t rows = o.tensor("self").size(-2);
  const int64_t cols = o.tensor("self").size(-1);
  const int64_t diagonal = o.argument("diagonal").toInt();
  const at::ScalarType dtype = o.results.front().scalar_type();
  View mask;
  if (rows == cols && diagonal == 0) {
    mask = kLower ? o.graph.lower_mask(rows, dtype) : transposed(o.graph.lower_mask(rows, dtype));
  } else {
    const Tensor ones = at::ones({rows, cols}, at::dtype(dtype));
    mask = o.graph.constant(kLower ? ones.tril(diagonal) : ones.triu(diagonal));
  }
  return where(x.with(mask), x, x.number(0));
}

bool fits_its_device(const Tensor& matrix) {
  return matrix.is_cpu() || matrix.size(-1) <= KernelModule::kLargestTriangle;
}

Term solve_triangular(const Operation& o) {
  covered_if(fits_its_device(o.tensor("self")));
  const bool left = o.argument("left").toBool();
  const Term term = o["B"];
  // x a = b is a' x' = b'. The iteration space is [..., right-hand side, i, j].
  View a = left ? o["self"].view : transposed(o["self"].view);
  View b = left ? transposed(term.view) : term.view;
  a = a.unsqueeze(a.rank() - 2);
  b = b.unsqueeze(b.rank());
  const Dims space = broadcast(a.sizes, b.sizes);
  const View x = o.graph.allocate(o.graph.of(b).dtype, Dims(space.begin(), space.end() - 1));
  o.graph.nodes.push_back({.kind = Kind::kSolve,
                           .operands = {x.unsqueeze(x.rank()).expand(space), a.expand(space), b.expand(space)},
                           .core = 2,
                           .upper = o.argument("upper").toBool() == left,
                           .unit_diagonal = o.argument("unitriangular").toBool()});
  return term.with(left ? transposed(x) : x);
}

Term cholesky(const Operation& o) {
  covered_if(!o.argument("check_errors").toBool() && o.tensor("self").size(-1) <= kLargestCholesky);
  covered_if(fits_its_device(o.tensor("self")));
  const bool upper = o.argument("upper").toBool();
  const Term term = o["self"];
  const Dims& space = term.view.sizes;
  const View factor = transposed(o.graph.allocate(o.graph.of(term.view).dtype, space));
  const View error = o.graph.allocate(at::kInt, Dims(space.begin(), space.end() - 2));
  const View spread = error.unsqueeze(error.rank()).unsqueeze(error.rank() + 1).expand(space);
  o.graph.nodes.push_back({.kind = Kind::kCholesky,
                           .operands = {factor, spread, upper ? transposed(term.view) : term.view},
                           .results = 2,
                           .core = 2});
  o.set_result(1, term.with(error));
  return term.with(upper ? transposed(factor) : factor);
}

}  // namespace

Rules matrix_rules() {
  using O = const Operation&;
  return {
      {"dot", [](O o) { return inner_product(o["self"], o["tensor"]); }},
      {"mv", [](O o) { return inner_product(o["self"], o["vec"]); }},
      {"mm", [](O o) { return matrix_product(o["self"], o["mat2"]); }},
      {"bmm", [](O o) { return matrix_product(o["self"], o["mat2"]); }},
      {"addmv", [](O o) { return plus_scaled_self(o, inner_product(o["mat"], o["vec"])); }},
      {"addmm", [](O o) { return plus_scaled_self(o, matrix_product(o["mat1"], o["mat2"])); }},
      {"baddbmm", [](O o) { return plus_scaled_self(o, matrix_product(o["batch1"], o["batch2"])); }},
      {"tril", triangle<true>},
      {"triu", triangle<false>},
      {"linalg_solve_triangular", solve_triangular},
      {"linalg_cholesky_ex", cholesky},
  };
}

}  // namespace credence::replay
