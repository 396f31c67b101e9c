#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/layers/kl_divergence.h>
#include <credence/layers/stage.h>

namespace credence::layers {

KLDivergenceImpl::KLDivergenceImpl(KLDivergenceOptions options) : options(std::move(options)) {}

Distribution KLDivergenceImpl::forward(const Distribution& q) {
  require(!stands_for_tensor(q),
          "KLDivergence: the input is a tensor; put a distribution layer, such as IndependentNormal, before it");
  Pass& pass = Pass::current();
  if (!pass.is_loss() && pass.purpose != Pass::Purpose::kBuild) return q;  // building checks the prior's shape
  // A row's scalars make one event, so that a prior over vectors fits them too.
  const int64_t loose = q.event_shape().empty() ? std::ssize(q.batch_shape()) - 1 : 0;
  pass.add_row_kl(*this, kl_to_prior(loose > 0 ? dist::Independent(q, loose) : q, options.prior()));
  return q;
}

std::string KLDivergenceImpl::describe() const {
  const auto& prior = options.prior();
  return "prior=" + (prior ? prior->name() : "N(0, I)");
}

}  // namespace credence::layers
