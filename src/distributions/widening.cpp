#include "distributions/widening.h"

#include <credence/distributions/kl.h>
#include <credence/math/stirling.h>

#include "distributions/combining.h"

namespace credence::dist {

bool needs_float64(const Tensor& n) { return n.scalar_type() == at::kFloat && !math::is_modest(n); }

Distribution in_float64(const Family& family) {
  return family.map_batch([](const Tensor& parameter) { return parameter.to(at::kDouble); });
}

std::optional<Tensor> kl_if_widened(const Family& q, const Family& p) {
  const std::vector<Tensor> all = joined(q.parameters(), p.parameters());
  const at::TensorOptions options = common_options(all);
  // A float64 number is rounded where it meets a float32 tensor.
  const auto is_large = [&](const Tensor& t) { return needs_float64(t.dim() == 0 ? t.detach().to(options) : t); };
  if (std::ranges::none_of(all, is_large)) return std::nullopt;
  return closed_form_kl(in_float64(q), in_float64(p)).value().to(options.dtype());
}

}  // namespace credence::dist
