#include "replay/agreement.h"

#include <ATen/ATen.h>

#include <algorithm>

namespace credence::replay {
namespace {

double largest_finite(const Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_floating_point() || tensor.numel() == 0) return 0;
  return tensor.nan_to_num(0, 0, 0).abs_().max().item<double>();
}

}  // namespace

bool agree(const std::vector<Tensor>& replayed, const std::vector<Tensor>& eager, bool is_single) {
  if (replayed.size() != eager.size()) return false;
  // A gradient near an optimum is the small difference of large terms, so the other results set a floor to its scale.
  double overall = 0;
  for (const Tensor& tensor : eager) overall = std::max(overall, largest_finite(tensor));
  is_single = is_single ||
              std::ranges::any_of(eager, [](const Tensor& t) { return t.defined() && t.scalar_type() == at::kFloat; });
  // Solves against a jittered kernel matrix lose about half of the digits.
  const double tolerance = is_single ? 2e-2 : 1e-6;

  return std::ranges::equal(replayed, eager, [&](const Tensor& a, const Tensor& b) {
    if (!a.defined() || !b.defined()) return a.defined() == b.defined();
    if (a.sizes() != b.sizes() || a.dtype() != b.dtype()) return false;
    if (!a.is_floating_point()) return a.equal(b);
    // Regrouping a product may turn an infinity into NaN, so all values that are not finite count as alike.
    if (!a.isfinite().equal(b.isfinite())) return false;
    return largest_finite(a - b) <= tolerance * (largest_finite(b) + (0.1 * overall));
  });
}

}  // namespace credence::replay
