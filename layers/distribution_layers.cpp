#include <ATen/ATen.h>
#include <credence/bijectors/fill_scale_tril.h>
#include <credence/core/error.h>
#include <credence/distributions/bernoulli.h>
#include <credence/distributions/logistic.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/one_hot_categorical.h>
#include <credence/distributions/poisson.h>
#include <credence/layers/distribution_layers.h>
#include <credence/math/functions.h>
#include <credence/math/stirling.h>
#include <credence/replay/primitives.h>

namespace credence::layers {
namespace {

/// The floor keeps a density and its gradient finite in float32 when softplus underflows.
Tensor scale_of_head(const Tensor& raw) { return math::softplus(raw) + 1e-6; }

void require_head_probabilities(std::string_view owner, const Tensor& targets) {
  if (replay::surely_between(targets, std::nextafter(0.0, -1.0), std::nextafter(1.0, 2.0))) return;
  require_all((targets >= 0).logical_and(targets <= 1), owner, "y", targets, "targets must lie in [0, 1]");
}

void require_head_counts(std::string_view owner, const Tensor& targets, double last, std::string_view rule) {
  if (!targets.is_floating_point() && replay::surely_between(targets, -1, last + 1)) return;
  const Tensor real = targets.is_floating_point() ? targets : targets.to(at::kDouble);
  require_all(dist::CountRange{.last = last}.contains(real), owner, "y", real, rule);
}

void require_head_classes(std::string_view owner, int64_t classes) {
  require(classes > 1, "{}: classes is {}; it must be at least 2. For one logit, use IndependentBernoulli", owner,
          classes);
}

}  // namespace

IndependentNormalImpl::IndependentNormalImpl(const EventOptions& options) : BuiltInHead(options) {}

Distribution IndependentNormalImpl::distribution(const Tensor& x) const {
  return independent(dist::Normal(event_block(x, 0), scale_of_head(event_block(x, 1)), Validate::kNo));
}

IndependentLogisticImpl::IndependentLogisticImpl(const EventOptions& options) : BuiltInHead(options) {}

Distribution IndependentLogisticImpl::distribution(const Tensor& x) const {
  return independent(dist::Logistic(event_block(x, 0), scale_of_head(event_block(x, 1)), Validate::kNo));
}

MultivariateNormalTriLImpl::MultivariateNormalTriLImpl(const EventOptions& options) : BuiltInHead(options) {
  require_vector_event();
}

Distribution MultivariateNormalTriLImpl::distribution(const Tensor& x) const {
  const Tensor scale = bijectors::FillScaleTriL().forward(x.slice(-1, event_size()));
  return dist::MultivariateNormalTriL(event_block(x, 0), scale, Validate::kNo);
}

IndependentBernoulliImpl::IndependentBernoulliImpl(const EventOptions& options) : BuiltInHead(options) {}

Distribution IndependentBernoulliImpl::distribution(const Tensor& x) const {
  const Tensor logits = event_block(x, 0);
  const auto cross_entropy = [logits, rank = event_rank()](const Tensor& targets) {
    return -math::sum_last(math::softplus(logits) - targets * logits, rank);
  };
  return independent(dist::Bernoulli(logits, Validate::kNo)).annotated({.expected_log_prob = cross_entropy});
}

void IndependentBernoulliImpl::check_targets(const Tensor& targets) const {
  require_head_probabilities("IndependentBernoulli", targets);
}

IndependentPoissonImpl::IndependentPoissonImpl(const EventOptions& options) : BuiltInHead(options) {}

Distribution IndependentPoissonImpl::distribution(const Tensor& x) const {
  // A gradient of exp(30) can still be squared in float32, as Adam does.
  constexpr double kBend = 30;
  Tensor log_rate = event_block(x, 0);
  if (!replay::surely_between(log_rate, -dist::kInfinity, kBend))
    log_rate = log_rate.clamp_max(kBend) + (log_rate - kBend).relu().log1p();
  const Tensor rate = log_rate.exp();
  // From the logarithm, which keeps its gradient where the rate underflows.
  const auto log_mass = [log_rate, rate, rank = event_rank()](const Tensor& counts) {
    return math::sum_last(math::log_poisson(counts, rate, log_rate), rank);
  };
  return independent(dist::Poisson(rate, Validate::kNo)).annotated({.expected_log_prob = log_mass});
}

void IndependentPoissonImpl::check_targets(const Tensor& targets) const {
  require_head_counts("IndependentPoisson", targets, dist::kInfinity, "targets must be whole and not negative");
}

OneHotCategoricalImpl::OneHotCategoricalImpl(const EventOptions& options) : BuiltInHead(options) {
  require_vector_event();
  require_head_classes("OneHotCategorical", event_size());
}

Distribution OneHotCategoricalImpl::distribution(const Tensor& x) const {
  const auto cross_entropy = [x](const Tensor& targets) {
    return dist::weighted_log(targets, x.log_softmax(-1)).sum(-1);
  };
  return Distribution(dist::OneHotCategorical(x, Validate::kNo)).annotated({.expected_log_prob = cross_entropy});
}

void OneHotCategoricalImpl::check_targets(const Tensor& targets) const {
  constexpr double kSlack = 1e-3;
  require_head_probabilities("OneHotCategorical", targets);
  Tensor vectors = targets;
  while (vectors.dim() > 1 && vectors.sizes().back() == 1) vectors = vectors.squeeze(-1);
  const Tensor total = vectors.sum(-1);
  if (replay::surely_between(total, 1 - kSlack, 1 + kSlack)) return;
  require_all((total - 1).abs() < kSlack, "OneHotCategorical", "the sum of y", total,
              "each target must sum to 1 over the classes");
}

CategoricalImpl::CategoricalImpl(CategoricalOptions options) : options(std::move(options)) {
  require_head_classes("Categorical", this->options.classes());
}

Distribution CategoricalImpl::distribution(const Tensor& x) const {
  // A comparison fuses with its neighbours in a replay, which a look-up does not.
  const auto log_mass = [x](const Tensor& labels) {
    const Tensor is_label = labels.unsqueeze(-1) == at::arange(x.sizes().back(), x.options());
    return at::where(is_label, x, 0).sum(-1) - math::log_sum_exp(x, -1);
  };
  return Distribution(dist::Categorical(x, Validate::kNo)).annotated({.expected_log_prob = log_mass});
}

void CategoricalImpl::check_targets(const Tensor& targets) const {
  const int64_t last = options.classes() - 1;
  require_head_counts("Categorical", targets, static_cast<double>(last),
                      fmt::format("labels must be whole numbers from 0 to {}", last));
}

std::string CategoricalImpl::describe() const {
  return options.to_tensor().described_after(fmt::format("classes={}", options.classes()));
}

}  // namespace credence::layers
