#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/kl.h>

#include <map>
#include <mutex>
#include <typeindex>

namespace credence {
namespace {

struct KLRegistry {
  std::mutex mutex;
  std::map<std::pair<std::type_index, std::type_index>, KLFormula> formulas;
};

KLRegistry& kl_registry() {
  static KLRegistry registry;
  return registry;
}

KLFormula find_formula(const Family& q, const Family& p) {
  KLRegistry& registry = kl_registry();
  const std::scoped_lock lock(registry.mutex);
  const auto found = registry.formulas.find({typeid(q), typeid(p)});
  return found == registry.formulas.end() ? nullptr : found->second;
}

Shape joint_batch(const Distribution& q, const Distribution& p) {
  const auto batch = broadcast_shapes(q.batch_shape(), p.batch_shape());
  if (!batch || q.event_shape() != p.event_shape()) {
    refuse("kl_divergence: q is {} and p is {}; their events must match and their batches broadcast", q, p);
  }
  return *batch;
}

}  // namespace

void register_kl(const std::type_info& q, const std::type_info& p, KLFormula formula) {
  KLRegistry& registry = kl_registry();
  const std::scoped_lock lock(registry.mutex);
  registry.formulas[{q, p}] = std::move(formula);
}

std::optional<Tensor> closed_form_kl(const Distribution& q, const Distribution& p) {
  joint_batch(q, p);
  const KLFormula formula = find_formula(q.family(), p.family());
  return formula ? formula(q.family(), p.family()) : std::nullopt;
}

Tensor kl_divergence(const Distribution& q, const Distribution& p, int64_t samples, const Generator& generator) {
  require(samples > 0, "kl_divergence: samples is {}; it must be positive", samples);
  if (auto exact = closed_form_kl(q, p)) return *exact;
  if (at::GradMode::is_enabled() && q.requires_grad() && !q.is_reparameterized()) {
    refuse("kl_divergence: there is no formula for {} and {}, and draws from the first carry no gradient", q.name(),
           p.name());
  }
  const auto [value, log_q] = q.expand(joint_batch(q, p)).sample_and_log_prob({samples}, generator);
  return (log_q - p.log_prob(value)).mean(0);
}

}  // namespace credence
