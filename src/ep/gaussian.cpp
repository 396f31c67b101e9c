#include "ep/gaussian.h"

#include <credence/distributions/independent.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/sample.h>
#include <credence/ep/result.h>

#include <numeric>
#include <ostream>

#include "core/numbers.h"
#include "diagnostics/warnings.h"
#include "simd/calls.h"

namespace credence {
namespace propagation {
namespace {

/// Above this size LAPACK's blocked factorisation is the faster one.
constexpr int64_t kLargestPlainCholesky = 384;

/// The transpose of the matrix's lower factor, contiguous. If `reversed`, the order of the coordinates is turned first.
std::optional<Tensor> upper_factor(const Tensor& matrix, bool reversed) {
  const int64_t size = matrix.size(0);
  Tensor upper;
  int32_t error = 0;
  if (size > kLargestPlainCholesky) {
    const auto [lower, code] = at::linalg_cholesky_ex(reversed ? matrix.flip({0, 1}) : matrix);
    upper = lower.t().contiguous();
    error = code.item<int32_t>();
  } else {
    upper = at::empty({size, size}, at::kDouble);
    const int64_t sign = reversed ? -1 : 1;
    const simd::Strides steps{sign * matrix.stride(0), sign * matrix.stride(1), 0};
    const double* corner = matrix.const_data_ptr<double>() - (reversed ? (size - 1) * (steps.row + steps.depth) : 0);
    simd::run_kernel(simd::cholesky_kernel(simd::Type::kDouble),
                     {.rows = size, .depth = size, .strides = {{{1, size, 0}, {}, steps}}}, false,
                     upper.data_ptr<double>(), &error, corner);
  }
  if (error != 0 || !simd::all_finite(simd::Type::kDouble, upper.const_data_ptr(), upper.numel())) return std::nullopt;
  return upper;
}

/// out [size, cols] = inv(lower) b, for contiguous out and b.
void solve_lower(double* out, const Tensor& lower, const double* b, int64_t cols) {
  const int64_t size = lower.size(0);
  const simd::Strides steps{lower.stride(0), lower.stride(1), 0};
  simd::run_kernel(simd::solve_kernel(simd::Type::kDouble, false),
                   {.rows = size, .depth = size, .cols = cols, .strides = {{{cols, 0, 1}, steps, {cols, 0, 1}}}}, false,
                   out, lower.const_data_ptr<double>(), b);
}

Tensor triangular_inverse(const Tensor& lower) {
  const int64_t size = lower.size(0);
  std::vector<double> identity(size * size);
  for (int64_t i = 0; i < size; ++i) identity[i * (size + 1)] = 1;
  Tensor inverse = at::empty({size, size}, at::kDouble);
  solve_lower(inverse.data_ptr<double>(), lower, identity.data(), size);
  return inverse;
}

std::vector<double> standard_deviations(const Moments& moments) {
  const int64_t size = moments.mean.size(0);
  const auto* row = moments.scale_tril.const_data_ptr<double>();
  std::vector<double> spreads(size);
  for (int64_t i = 0; i < size; ++i, row += size)
    spreads[i] = std::sqrt(std::inner_product(row, row + i + 1, row, 0.0));
  return spreads;
}

bool is_product_of_normals(const Distribution& d) {
  if (d.is<dist::Independent>()) return is_product_of_normals(d.as<dist::Independent>().base());
  if (d.is<dist::Sample>()) return is_product_of_normals(d.as<dist::Sample>().base());
  return d.is<dist::Normal>();
}

}  // namespace

double Moments::log_density(const Tensor& point) const {
  const int64_t size = mean.size(0);
  const Tensor offset = point - mean;
  std::vector<double> white(size);
  solve_lower(white.data(), scale_tril, offset.const_data_ptr<double>(), 1);
  const std::span<const double> lower = numbers_in(scale_tril);
  double total = 0;
  for (int64_t i = 0; i < size; ++i)
    total -= (((white[i] * white[i]) + math::kLogTwoPi) / 2) + std::log(lower[i * (size + 1)]);
  return total;
}

Natural Moments::natural() const {
  const Tensor inverse = triangular_inverse(scale_tril);
  const Tensor precision = inverse.t().mm(inverse);
  return {precision, precision.mv(mean)};
}

Distribution Moments::distribution(const at::TensorOptions& options) const {
  return dist::MultivariateNormalTriL(mean.to(options), scale_tril.to(options), Validate::kNo);
}

std::optional<Moments> moments_of(const Natural& natural) {
  // With the order of the coordinates reversed, the precision's factor inverts to the covariance's lower one.
  const auto factor = upper_factor(natural.precision, /*reversed=*/true);
  if (!factor) return std::nullopt;
  const int64_t size = factor->size(0);
  const Tensor inverse = triangular_inverse(factor->t());
  std::ranges::reverse(numbers_in(inverse));  // now the transpose of that lower factor
  Moments moments{at::empty({size}, at::kDouble), *factor};
  auto* lower = moments.scale_tril.data_ptr<double>();
  simd::transpose_into(lower, size, inverse.const_data_ptr<double>(), size, size, size);
  std::vector<double> white(size);
  const simd::Product row_times{1, size, size, 0, {0, 1, 0}, size};
  row_times(white.data(), natural.shift.const_data_ptr<double>(), lower);
  row_times(moments.mean.data_ptr<double>(), white.data(), inverse.const_data_ptr<double>());
  return moments;
}

std::optional<Moments> moments_of(const Tensor& mean, const Tensor& covariance) {
  const auto factor = upper_factor(covariance, /*reversed=*/false);
  if (!factor) return std::nullopt;
  return Moments{mean.contiguous(), factor->t().contiguous()};
}

Moments normal_prior(std::string_view owner, const Distribution& prior, int64_t size) {
  const bool is_product = is_product_of_normals(prior);
  require(is_product || prior.is<dist::MultivariateNormal>(), "{}: prior is {}; it must be normal", owner,
          prior.name());
  const Shape shape = concatenate(prior.batch_shape(), prior.event_shape());
  require(shape.empty() || shape == Shape{size}, "{}: the prior's draws have shape {}; it must be [] or [{}]", owner,
          shape, size);
  const Distribution wide = prior.to(at::dtype(at::kDouble).device(at::kCPU));
  const auto moments = moments_of(wide.mean().detach().expand({size}),
                                  (is_product ? wide.variance().expand({size}).diag() : wide.covariance()).detach());
  require(moments.has_value(), "{}: the prior's covariance must be finite and positive definite", owner);
  return *moments;
}

std::vector<double> movement(const Moments& before, const Moments& after) {
  const std::vector<double> old_spreads = standard_deviations(before);
  const std::vector<double> spreads = standard_deviations(after);
  const std::span<const double> old_means = numbers_in(before.mean);
  const std::span<const double> means = numbers_in(after.mean);
  std::vector<double> moves;
  for (size_t i = 0; i < spreads.size(); ++i)
    moves.insert(moves.end(), {(means[i] - old_means[i]) / spreads[i], 1 - (old_spreads[i] / spreads[i])});
  return moves;
}

double greatest_move(const std::vector<double>& moves) {
  double greatest = 0;
  for (const double move : moves) greatest = std::isnan(move) ? HUGE_VAL : std::max(greatest, std::abs(move));
  return greatest;
}

void check_sweeps(std::string_view owner, double damping, int64_t max_sweeps) {
  require(damping >= 0 && damping < 1, "{}: damping is {}; it must lie in [0, 1)", owner, damping);
  require(max_sweeps > 0, "{}: max_sweeps is {}; it must be positive", owner, max_sweeps);
}

}  // namespace propagation

std::ostream& operator<<(std::ostream& stream, const EpResult& result) {
  constexpr int64_t kMostRows = 20;
  const Tensor mean = result.posterior.mean();
  const Tensor spread = result.posterior.stddev();
  stream << fmt::format("{:>5} {:>11} {:>11}\n", "", "mean", "sd");
  for (int64_t i = 0; i < std::min(mean.size(0), kMostRows); ++i)
    stream << fmt::format("{:>5} {:>11.4g} {:>11.4g}\n", i, mean[i].item<double>(), spread[i].item<double>());
  if (mean.size(0) > kMostRows) stream << fmt::format("and {} more\n", mean.size(0) - kMostRows);
  stream << fmt::format("The log evidence is {:.3f}, after {} sweeps.\n", result.log_evidence, result.sweeps);
  diagnostics::print_verdict(stream, "moments", result.warnings);
  return stream;
}

}  // namespace credence
