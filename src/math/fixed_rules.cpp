#include <ATen/ATen.h>
#include <credence/math/fixed_rules.h>

#include <map>
#include <mutex>
#include <numbers>

namespace credence::math {
namespace {

/// The b(k) of a symmetric law whose orthonormal polynomials obey x p[k] = b(k + 1) p[k + 1] + b(k) p[k - 1].
using Recurrence = double (*)(double);

/// The nodes of that law's Gauss rule, and then its weights.
std::vector<double> gauss_table(Recurrence b, int64_t count) {
  // The changes of sign along p[0], ..., p[count] number the roots above x. The weight is 1 / sum of p[k]^2.
  const auto walk = [&](double x) {
    int64_t above = 0;
    double squares = 0;
    double before = 0;
    double p = 1;
    for (int64_t step = 0; step < count; ++step) {
      const auto k = static_cast<double>(step);
      squares += p * p;
      before = std::exchange(p, ((x * p) - (step > 0 ? b(k) * before : 0)) / b(k + 1));
      above += static_cast<int64_t>(std::signbit(p) != std::signbit(before));
    }
    return std::pair(above, 1 / squares);
  };
  std::vector<double> table(2 * count);
  for (int64_t i = 0; i < count; ++i) {
    double high = 2 * (b(1) + b(static_cast<double>(count)));
    double low = -high;
    for (int halving = 0; halving < 64; ++halving) {
      const double middle = (low + high) / 2;
      (walk(middle).first >= count - i ? low : high) = middle;
    }
    table[i] = low;
    table[count + i] = walk(low).second;
  }
  return table;
}

/// The numbers lie in a lasting tensor, since a recorded step would not see them being written into a new one.
FixedRule gauss_rule(Recurrence b, int64_t count, const at::TensorOptions& options) {
  static std::mutex mutex;
  static std::map<std::pair<Recurrence, int64_t>, std::pair<std::vector<double>, Tensor>> tables;
  const std::scoped_lock lock(mutex);
  auto& [numbers, table] = tables[{b, count}];
  if (numbers.empty()) {
    const c10::InferenceMode ordinary_tensor(false);
    numbers = gauss_table(b, count);
    table = at::from_blob(numbers.data(), {2, count}, at::kDouble);
  }
  const Tensor both = table.to(options, /*non_blocking=*/false, /*copy=*/true);
  return {both.select(0, 0), both.select(0, 1)};
}

}  // namespace

FixedRule even_rule(double from, double to, int64_t count, const at::TensorOptions& options) {
  return {at::linspace(from, to, count, options),
          at::full({count}, (to - from) / static_cast<double>(count - 1), options)};
}

FixedRule tanh_sinh_rule(const at::TensorOptions& options) {
  const auto [t, step] = even_rule(-3.2, 3.2, 129, options);
  const Tensor logit = std::numbers::pi * t.sinh();
  const Tensor nodes = logit.sigmoid();
  return {nodes, step * std::numbers::pi * t.cosh() * nodes * at::sigmoid(-logit)};
}

FixedRule gauss_hermite_rule(int64_t count, const at::TensorOptions& options) {
  return gauss_rule([](double k) { return std::sqrt(k); }, count, options);
}

FixedRule gauss_legendre_rule(int64_t count, const at::TensorOptions& options) {
  const auto [nodes, weights] = gauss_rule([](double k) { return k / std::sqrt((4 * k * k) - 1); }, count, options);
  return {0.5 * nodes + 0.5, weights};
}

}  // namespace credence::math
