#include <c10/util/ScopeExit.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/kl.h>
#include <credence/layers/kl_divergence.h>
#include <credence/math/functions.h>

#include "default_prior.h"

namespace credence::layers {

KLDivergenceImpl::KLDivergenceImpl(KLDivergenceOptions options) : options(std::move(options)) {}

KLDivergenceImpl::KLDivergenceImpl(const Stage& prior) : prior_model_(prior) {
  require(prior.module() != nullptr, "KLDivergence: prior is a null pointer");
  KLDivergenceImpl::reset();
}

void KLDivergenceImpl::reset() {
  if (prior_model_) prior_model_ = prior_model_->with(adopt("prior", prior_model_->module()));
}

Distribution KLDivergenceImpl::prior_from(const Stage& model, const Tensor& draws) {
  // The prior is a density over the draws, and must not start from the whole model's targets.
  Pass& pass = Pass::current();
  const auto restore = c10::make_scope_exit(
      [&pass, some = std::exchange(pass.targets, Tensor()), all = std::exchange(pass.all_targets, Tensor())] {
        pass.targets = some;
        pass.all_targets = all;
      });
  Distribution prior = to_distribution(model(draws));
  require(!stands_for_tensor(prior), "KLDivergence: the prior gives a tensor; it must end in a distribution layer");
  // A batch may stand for the elements of one draw, but not for the rows.
  const int64_t rank = std::ssize(prior.batch_shape()) + std::ssize(prior.event_shape());
  if (!prior.batch_shape().empty() && rank >= draws.dim()) {
    refuse("KLDivergence: the prior {} gives {}; it must be a density model, which gives one distribution for all rows",
           type_name(*model.module()), prior);
  }
  return prior;
}

Distribution KLDivergenceImpl::forward(const Distribution& q) {
  require(!stands_for_tensor(q),
          "KLDivergence: the input is a tensor; put a distribution layer, such as IndependentNormal, before it");
  require(!prior_model_ || !options.prior(), "KLDivergence: it has a trained prior, so options.prior must not be set");
  Pass& pass = Pass::current();
  if (!pass.is_loss() && pass.purpose != Pass::Purpose::kBuild) return q;  // building checks the prior's shape
  if (const auto kl = prior_model_ || pass.repeats > 1 ? std::nullopt : kl_to_default_prior(q, options.prior()))
    return pass.add_row_kl(*this, *kl), q;
  // A row's scalars make one event, so that a prior over vectors fits them too.
  const int64_t loose = q.event_shape().empty() ? std::max<int64_t>(std::ssize(q.batch_shape()) - 1, 0) : 0;
  const Shape event = loose > 0 ? dist::Independent(q, loose).event_shape() : q.event_shape();
  const auto prior = prior_model_ ? prior_from(*prior_model_, pass.sample_ahead(q).value) : options.prior();
  pass.add_row_kl(*this, q, match_prior(prior, event, q.options()), loose);
  return q;
}

std::string KLDivergenceImpl::describe() const {
  if (prior_model_) return "prior=" + type_name(*prior_model_->module());
  const auto& prior = options.prior();
  return "prior=" + (prior ? prior->name() : "N(0, I)");
}

}  // namespace credence::layers
