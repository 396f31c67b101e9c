#include <credence/bijectors/reshape.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/kl.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/transformed.h>
#include <credence/layers/variational.h>

#include "default_prior.h"
#include "initial_weights.h"

namespace credence::layers {
namespace {

/// The number of draws that a posterior_model starts from.
constexpr int64_t kStartingWeightDraws = 64;

/// The model gets a pass of its own, since the rows, copies and targets of the present one are not its business.
Distribution run_weight_model(const Stage& model, const Tensor& input) {
  const Pass apart(Pass::current().purpose, Pass::current().generator);
  const Activation output = model(input);
  if (std::holds_alternative<Tensor>(output) || stands_for_tensor(std::get<Distribution>(output)))
    refuse("{} gives a tensor; a posterior_model or prior_model must give a distribution", type_name(*model.module()));
  return std::get<Distribution>(output);
}

/// The distribution of a matrix as that of its elements, row by row. Independent elements keep their KL formulas.
Distribution over_weight_vector(const Distribution& distribution) {
  const Shape& shape = distribution.event_shape();
  if (shape.size() == 1) return distribution;
  Distribution base = distribution;
  while (base.is<dist::Independent>()) base = base.as<dist::Independent>().base();
  if (!base.event_shape().empty())
    return dist::Transformed(distribution, bijectors::Reshape({shape[0] * shape[1]}, shape));
  return dist::Independent(base.map_batch([](const Tensor& t) { return t.flatten(0, 1); }), 1);
}

}  // namespace

void VariationalLayer::check_options(std::string_view name, const WeightOptions& options) const {
  const bool is_full = options.posterior() == WeightPosterior::kFullCovariance;
  require(!options.prior() || !options.prior_model(), "{}: prior and prior_model are both set; give one", name);
  require(!is_full || !options.posterior_model(),
          "{}: posterior is kFullCovariance and posterior_model is set; give one", name);
  require(options.estimator() != Estimator::kFlipout || (!is_full && !options.posterior_model()),
          "{}: estimator is kFlipout, which needs independent weights; the posterior must be kMeanField", name);
  require(is_full == is_full_ && start_.defined() == (options.posterior_model() || options.prior_model()),
          "{}: posterior, posterior_model and prior_model cannot change once the layer is made", name);
}

void VariationalLayer::declare_weights(std::string_view name, WeightOptions& options) {
  require_positive(name, "initial_scale", options.initial_scale());
  is_full_ = options.posterior() == WeightPosterior::kFullCovariance;
  if (!options.posterior_model()) {
    loc = declare("loc");
    scale = declare("scale", bijectors::Softplus());
    if (is_full_) lower = declare("lower");
  }
  for (const auto& [key, model] :
       {std::pair("posterior_model", &options.posterior_model()), std::pair("prior_model", &options.prior_model())}) {
    if (!*model) continue;
    require((*model)->module() != nullptr, "{}: {} is a null pointer", name, key);
    *model = (*model)->with(adopt(key, (*model)->module()));
  }
  if (options.posterior_model() || options.prior_model()) start_ = module().register_buffer("start", at::empty({0}));
  check_options(name, options);
}

void VariationalLayer::build_weights(int64_t inputs, int64_t units, const Tensor& x) {
  const WeightOptions& options = weight_options();
  const bool is_new = matrix().numel() == 0 || !is_built();
  if (!is_new && Pass::current().purpose != Pass::Purpose::kBuild) return;
  const std::string name = type_name(module());
  check_options(name, options);
  if (is_new) {
    const at::NoGradGuard no_grad;
    const Shape shape = {inputs + (options.bias() ? 1 : 0), units};
    const int64_t count = shape[0] * shape[1];
    require(!is_full_ || count <= kMaxFullCovarianceWeights,
            "{}: there are {} weights; a full covariance takes at most {}. Use kMeanField, or a low-rank "
            "posterior_model",
            name, count, kMaxFullCovarianceWeights);
    const at::Generator generator = make_generator(seed_);
    const Tensor start = initial_weights(shape, x, generator, inputs);
    if (const auto& model = options.posterior_model()) {
      const Tensor noise = at::randn({kStartingWeightDraws / 2, count}, generator, at::kDouble).to(x.options());
      run_weight_model(*model, start.flatten() + options.initial_scale() * at::cat({noise, -noise}));
    } else {
      loc.initialize_if_empty(start);
      scale.initialize_if_empty(at::full(shape, options.initial_scale(), x.options()));
      if (is_full_) lower.initialize_if_empty(at::zeros({count, count}, x.options()));
    }
    if (start_.defined()) start_.set_data(start);
  }
  std::ignore = prior();  // builds a prior_model, and checks the shape
}

Tensor VariationalLayer::scale_tril() const {
  const Tensor diagonal = scale.value().flatten();
  return diagonal.unsqueeze(1) * lower.value().tril(-1) + at::diag_embed(diagonal);
}

Distribution VariationalLayer::posterior() const {
  const auto& model = weight_options().posterior_model();
  if (is_full_) return dist::MultivariateNormalTriL(loc.value().flatten(), scale_tril(), Validate::kNo);
  if (!model) return dist::Independent(dist::Normal(loc.value(), scale.value(), Validate::kNo), 2);

  require(matrix().numel() > 0, "the posterior has no values yet; build the model first");
  const Distribution given = run_weight_model(*model, matrix().reshape({1, -1}));
  Distribution q = given;
  if (!q.batch_shape().empty() && q.batch_shape().front() == 1)
    q = q.map_batch([](const Tensor& t) { return t.squeeze(0); });
  if (!q.batch_shape().empty()) q = dist::Independent(q, std::ssize(q.batch_shape()));
  if (q.event_shape() != Shape{matrix().numel()} && q.event_shape() != matrix().sizes().vec()) {
    refuse("{}: posterior_model gives {}; a draw must have shape [{}] or {}", type_name(module()), given,
           matrix().numel(), matrix().sizes());
  }
  if (!q.is_reparameterized()) {
    refuse("{}: posterior_model gives {}, whose draws carry no gradient; it must be reparameterised",
           type_name(module()), given);
  }
  return q;
}

Distribution VariationalLayer::prior() const {
  require(matrix().numel() > 0, "the prior has no shape yet; build the model first");
  const WeightOptions& options = weight_options();
  const auto given = options.prior_model() ? run_weight_model(*options.prior_model(), matrix()) : options.prior();
  const Shape vector = {matrix().numel()};
  const bool is_over_vector = given && given->event_shape() == vector && given->batch_shape().empty();
  return match_prior(given, is_over_vector ? vector : matrix().sizes().vec(), matrix().options());
}

Tensor VariationalLayer::global_kl() const {
  if (matrix().numel() == 0) return {};
  const Distribution q = posterior();
  if (!weight_options().prior_model()) {
    if (const auto kl = kl_to_default_prior(q, weight_options().prior())) return *kl;
  }
  const Distribution p = prior();
  const Generator& generator = Pass::current().generator;
  if (q.event_shape() == p.event_shape()) return kl_divergence(q, p, 1, generator);
  return kl_divergence(over_weight_vector(q), over_weight_vector(p), 1, generator);
}

std::string VariationalLayer::describe_weights() const {
  constexpr std::array kEstimators = {"", ", estimator=kReparameterization", ", estimator=kLocalReparameterization",
                                      ", estimator=kFlipout"};
  const WeightOptions& options = weight_options();
  return fmt::format("bias={}{}{}", options.bias(), kEstimators.at(static_cast<size_t>(options.estimator())),
                     is_full_ ? ", posterior=kFullCovariance" : "");
}

}  // namespace credence::layers
