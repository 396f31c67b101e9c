#include "replay/agreement.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

namespace credence::replay {
namespace {

/// Of a replayed result and the eager one, over their finite elements.
struct Comparison {
  bool is_alike = true;  // in where they are finite
  double difference = 0;
  double size = 0;  // of the eager one
};

/// One pass, since a small step has many results and ATen would take twenty operations for each.
template <class T>
Comparison compare_elements(const Tensor& replayed, const Tensor& eager) {
  const auto plain = [](const Tensor& t) {
    return t.to(at::kCPU, c10::CppTypeToScalarType<T>::value).resolve_neg().contiguous();
  };
  const Tensor first = plain(replayed);
  const Tensor second = plain(eager);
  const T* const a = first.const_data_ptr<T>();
  const T* const b = second.const_data_ptr<T>();
  T difference = 0;
  T size = 0;
  for (int64_t i = 0, count = first.numel(); i < count; ++i) {
    const T gap = std::abs(a[i] - b[i]);
    if (gap <= difference && std::abs(b[i]) <= size) continue;
    // Regrouping a product may turn an infinity into NaN, so all values that are not finite count as alike.
    if (std::isfinite(a[i]) != std::isfinite(b[i])) return {.is_alike = false};
    if (!std::isfinite(b[i])) continue;
    difference = std::max(difference, gap);
    size = std::max(size, std::abs(b[i]));
  }
  return {.difference = difference, .size = size};
}

Comparison compare_results(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return {.is_alike = a.defined() == b.defined()};
  if (a.sizes() != b.sizes() || a.dtype() != b.dtype()) return {.is_alike = false};
  if (!a.is_floating_point()) return {.is_alike = a.equal(b)};
  return a.scalar_type() == at::kDouble ? compare_elements<double>(a, b) : compare_elements<float>(a, b);
}

}  // namespace

bool agree(const std::vector<Tensor>& replayed, const std::vector<Tensor>& eager, bool is_single) {
  if (replayed.size() != eager.size()) return false;
  std::vector<Comparison> results(eager.size());
  std::ranges::transform(replayed, eager, results.begin(), compare_results);
  // A gradient near an optimum is the small difference of large terms, so the other results set a floor to its scale.
  double overall = 0;
  for (const Comparison& result : results) overall = std::max(overall, result.size);
  is_single = is_single ||
              std::ranges::any_of(eager, [](const Tensor& t) { return t.defined() && t.scalar_type() == at::kFloat; });
  // Solves against a jittered kernel matrix lose about half of the digits.
  const double tolerance = is_single ? 2e-2 : 1e-6;
  return std::ranges::all_of(results, [&](const Comparison& result) {
    return result.is_alike && result.difference <= tolerance * (result.size + (0.1 * overall));
  });
}

}  // namespace credence::replay
