#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/kernels/kernel.h>

#include <algorithm>

namespace credence::kernels {

int64_t Kernel::noise_width(int64_t /*inputs*/) {
  refuse("{}: this kernel has no random features; for those it must override noise_width() and features()",
         type_name(module()));
}

Tensor Kernel::features(const Tensor& /*x*/, const Tensor& /*noise*/) {
  refuse("{}: this kernel has no random features; for those it must override features()", type_name(module()));
}

Tensor Formula::active(const Tensor& x) const {
  if (x.dim() < 2 || x.sizes().back() == 0 || !x.is_floating_point()) {
    refuse("{}: the points have shape {} and dtype {}; they must be floating and [..., rows, columns]",
           type_name(module()), x.sizes(), c10::toString(x.scalar_type()));
  }
  if (active_dims().empty()) return x;
  const int64_t width = x.sizes().back();
  std::vector<int64_t> seen;
  std::vector<std::pair<int64_t, int64_t>> runs;  // of neighbouring columns: the first, and how many
  for (const int64_t given : active_dims()) {
    const int64_t column = given < 0 ? given + width : given;
    if (column < 0 || column >= width || std::ranges::count(seen, column) > 0) {
      refuse("{}: active_dims is {}; they must be different columns of the input, which has {}", type_name(module()),
             active_dims(), width);
    }
    if (seen.empty() || column != seen.back() + 1) runs.emplace_back(column, 0);
    ++runs.back().second;
    seen.push_back(column);
  }
  std::vector<Tensor> pieces;
  pieces.reserve(runs.size());
  for (const auto& [first, count] : runs) pieces.push_back(x.narrow(-1, first, count));
  return pieces.size() == 1 ? pieces.front() : at::cat(pieces, -1);
}

Tensor Formula::prepare(const Tensor& x) {
  if (!has_values()) build(x, 1);
  Tensor columns = active(x);
  check_columns(columns.sizes().back());
  return columns;
}

void Formula::check_per_column(const Parameter& parameter, int64_t columns) const {
  const int64_t count = parameter.raw().numel();
  if (count > 1 && count != columns) {
    refuse("{}: it has {} {}{}, but the input has {} columns; it needs one for each, or one for all",
           type_name(module()), count, parameter.name(), parameter.name().ends_with('s') ? "" : "s", columns);
  }
}

void Formula::build(const Tensor& x, double function_variance) {
  const at::NoGradGuard no_grad;
  const Tensor rows = active(x).flatten(0, -2);
  if (!has_values() && rows.size(0) == 0) {
    refuse("{}: the first points have shape {}; it needs some rows to take its starting values from",
           type_name(module()), x.sizes());
  }
  initialize(rows, function_variance);
  check_columns(rows.size(1));
}

void Formula::start_from_targets(const Tensor& x, const Tensor& targets) {
  if (x.dim() != 2 || targets.dim() != 2 || x.size(0) != targets.size(0)) {
    refuse("{}: x has shape {} and the targets {}; they must be [n, d] and [n, outputs]", type_name(module()),
           x.sizes(), targets.sizes());
  }
  const at::NoGradGuard no_grad;
  if (x.size(0) > 0) initialize_from_targets(active(x), targets);
}

Tensor Formula::matrix(const Tensor& a, const Tensor& b) {
  if (a.dim() < 2 || b.dim() < 2 || a.sizes().back() != b.sizes().back()) {
    refuse("{}: a has shape {} and b {}; they must be [..., n, d] and [..., m, d]", type_name(module()), a.sizes(),
           b.sizes());
  }
  const Tensor left = prepare(a);
  return covariances(left, a.is_same(b) ? left : active(b));
}

Tensor Formula::diagonal(const Tensor& x) { return variances(prepare(x)); }

int64_t Formula::noise_width(int64_t inputs) {
  return noise_count(active_dims().empty() ? inputs : std::ssize(active_dims()));
}

Tensor Formula::features(const Tensor& x, const Tensor& noise) {
  const Tensor columns = prepare(x);
  const int64_t width = noise_width(x.sizes().back());
  if (noise.dim() < 2 || noise.sizes().back() != width) {
    refuse("{}: the noise has shape {}; it must be [..., count, {}]", type_name(module()), noise.sizes(), width);
  }
  return random_features(columns, noise);
}

Tensor Formula::nearest_valid(const Tensor& points) {
  const Tensor given = active(points);
  const Tensor valid = rounded(given);
  if (valid.is_same(given)) return points;
  std::vector<Tensor> columns = (active_dims().empty() ? valid : points).split(1, -1);
  for (int64_t i = 0; const int64_t column : active_dims()) {
    columns[column < 0 ? column + columns.size() : column] = valid.narrow(-1, i++, 1);
  }
  return at::cat(columns, -1);
}

std::string Formula::describe() const {
  return active_dims().empty() ? "" : fmt::format("active_dims={}", active_dims());
}

}  // namespace credence::kernels
