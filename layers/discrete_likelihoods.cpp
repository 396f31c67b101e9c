#include <credence/bijectors/cumulative.h>
#include <credence/distributions/bernoulli.h>
#include <credence/distributions/categorical.h>
#include <credence/distributions/log_normal.h>
#include <credence/distributions/poisson.h>
#include <credence/layers/discrete_likelihoods.h>
#include <credence/math/stirling.h>

namespace credence::layers {
namespace {

/// Labels beyond this are more likely a mistake than so many ordered classes.
constexpr int64_t kMostInferredClasses = 1000;
/// The standard deviation of f + noise that the cut points start from: f explains three quarters of its variance.
constexpr double kOrdinalSpread = 2;

/// The standard deviation of f plus standard normal noise.
Tensor probit_spread(const dist::Normal& f) { return (f.variance() + 1).sqrt(); }

dist::Bernoulli probit_bernoulli(const Tensor& z) {
  return dist::Bernoulli(at::special_log_ndtr(z) - at::special_log_ndtr(-z), Validate::kNo);
}

/// table[..., label] for labels [..., 1]. Unlike a gather it is replayed, with its gradient.
Tensor entry_at_label(const Tensor& table, const Tensor& label) {
  return at::where(label == at::arange(table.sizes().back(), label.options()), table, 0).sum(-1);
}

/// log P(low < Z < high) for a standard normal Z, reflected into the lower tail where the digits are.
Tensor log_normal_between(const Tensor& low, const Tensor& high) {
  const Tensor inner = at::special_log_ndtr(at::minimum(high, -low));
  return inner + at::log(-at::expm1(at::special_log_ndtr(at::minimum(low, -high)) - inner));
}

/// Where each class begins and ends. The outer ones end far from zero, and not at infinity, which has no gradient.
std::pair<Tensor, Tensor> class_bounds(const Tensor& cuts) {
  constexpr double kFar = 1e3;
  const Tensor fixed = cuts.detach();
  return {at::cat({fixed.slice(-1, 0, 1).clamp_max(0) - kFar, cuts}, -1),
          at::cat({cuts, fixed.slice(-1, -1).clamp_min(0) + kFar}, -1)};
}

/// The number of `cuts` [..., K - 1] that lie below a standard normal draw.
dist::Categorical ordinal_label(const Tensor& cuts) {
  const auto [low, high] = class_bounds(cuts);
  return dist::Categorical(log_normal_between(low, high), Validate::kNo);
}

/// The share of each class, with half a label added so that none is empty. There are at least `classes`.
Tensor smoothed_class_shares(const Tensor& labels, int64_t classes) {
  const Tensor counts = labels.flatten().bincount({}, classes).to(at::kDouble) + 0.5;
  return counts / counts.sum();
}

}  // namespace

void BernoulliLikelihoodImpl::check_targets(const Tensor& targets) const {
  require_whole_targets(targets, 1, "targets must be 0 or 1");
}

std::optional<Tensor> BernoulliLikelihoodImpl::input_for_targets(const Tensor& targets) const {
  // Unit variance, about the level at which that gives the share of ones.
  const Tensor y = as_columns(targets).clamp(0, 1);
  const Tensor share = (y.sum(0) + 0.5) / (y.size(0) + 1);
  const Tensor probit = std::numbers::sqrt2 * at::special_ndtri(share) + (y - share) / (share * (1 - share)).sqrt();
  return (options.link() == Link::kProbit ? probit : 1.7 * probit).reshape_as(targets);
}

std::string BernoulliLikelihoodImpl::describe() const {
  return options.link() == Link::kProbit ? "link=probit" : "link=logit";
}

Conditional BernoulliLikelihoodImpl::conditional() const {
  if (options.link() == Link::kLogit)
    return {.given = [](const Tensor& f, const Parameters&) { return dist::Bernoulli(f, Validate::kNo); }};
  return {
      .given = [](const Tensor& f, const Parameters&) { return probit_bernoulli(f); },
      .is_costly = true,
      .log_density = [](const Tensor& f, const Tensor& y,
                        const Parameters&) { return at::special_log_ndtr((2 * y - 1) * f); },
      .predictive = [](const dist::Normal& f,
                       const Parameters&) { return probit_bernoulli(f.loc() / probit_spread(f)); },
  };
}

void SoftmaxLikelihoodImpl::check_targets(const Tensor& targets) const {
  require_whole_targets(targets, dist::kInfinity, "labels must be whole numbers, and not negative");
}

Conditional SoftmaxLikelihoodImpl::conditional() const {
  const auto given = [](const Tensor& f, const Parameters&) {
    require(f.dim() > 1 && f.sizes().back() > 1,
            "SoftmaxLikelihood: the input has shape {}; its last size is the number of classes, and must be at least 2",
            f.sizes());
    return dist::Categorical(f.unsqueeze(-2), Validate::kNo);
  };
  const auto log_density = [](const Tensor& f, const Tensor& y, const Parameters&) {
    require_all(y < f.sizes().back(), "SoftmaxLikelihood", "y", y, "labels must be below the width of its input");
    return (entry_at_label(f, y) - math::log_sum_exp(f, -1)).unsqueeze(-1);
  };
  return {.given = given, .is_elementwise = false, .log_density = log_density};
}

void PoissonLikelihoodImpl::check_targets(const Tensor& targets) const {
  require_whole_targets(targets, dist::kInfinity, "counts must be whole numbers, and not negative");
}

std::optional<Tensor> PoissonLikelihoodImpl::input_for_targets(const Tensor& targets) const {
  // A zero stands for half an event, or for less where events are rare.
  const Tensor y = as_columns(targets).clamp_min(0);
  const Tensor rate = (y.sum(0) + 0.5) / y.size(0);
  return (y + 0.5 * rate.clamp_max(1)).log().reshape_as(targets);
}

Conditional PoissonLikelihoodImpl::conditional() const {
  const auto expected = [](const dist::Normal& f, const Tensor& y, const Parameters&) {
    const Tensor half_variance = 0.5 * f.scale().square();
    const Tensor log_mean = f.loc() + half_variance;
    return math::log_poisson(y, log_mean.exp(), log_mean) - y * half_variance;
  };
  const auto moments = [](const dist::Normal& f, const Parameters&) {
    const dist::LogNormal rate(f.loc(), f.scale(), Validate::kNo);
    return dist::NormalCompound::Moments{rate.mean(), rate.variance(), rate.mean()};
  };
  return {.given = [](const Tensor& f, const Parameters&) { return dist::Poisson(f.exp(), Validate::kNo); },
          .expected_log_density = expected,
          .moments = moments};
}

OrdinalLikelihoodImpl::OrdinalLikelihoodImpl(const OrdinalLikelihoodOptions& options) : options(options) {
  const int64_t given = options.classes().value_or(2);
  require(given >= 2, "OrdinalLikelihood: classes is {}; it must be at least 2", given);
  OrdinalLikelihoodImpl::reset();
}

void OrdinalLikelihoodImpl::reset() {
  cut_points = declare("cut_points", bijectors::Ascending()).trainable(options.trainable());
}

std::optional<int64_t> OrdinalLikelihoodImpl::classes() const {
  return is_built() ? cut_points.raw().numel() + 1 : options.classes();
}

std::string OrdinalLikelihoodImpl::describe() const {
  const std::optional<int64_t> count = classes();
  return count ? fmt::format("classes={}", *count) : "";
}

void OrdinalLikelihoodImpl::check_targets(const Tensor& targets) const {
  const int64_t last = classes().value_or(kMostInferredClasses) - 1;
  require_whole_targets(targets, static_cast<double>(last),
                        fmt::format("labels must be whole numbers from 0 to {}{}", last,
                                    options.classes() ? "" : ", unless classes is given"));
}

std::optional<Tensor> OrdinalLikelihoodImpl::input_for_targets(const Tensor& targets) const {
  const Tensor labels = targets.to(at::kLong).clamp(0, classes().value_or(kMostInferredClasses) - 1);
  const Tensor shares = smoothed_class_shares(labels, classes().value_or(2));
  return kOrdinalSpread * at::special_ndtri(shares.cumsum(0) - shares / 2).take(labels);
}

void OrdinalLikelihoodImpl::start(const Distribution& f, const Tensor& targets) {
  const Pass& pass = Pass::current();
  const Tensor& all = pass.all_targets;
  // A build may rehearse without targets. If it never brings them, check_targets() refuses a third class.
  require(targets.defined() || options.classes() || pass.purpose == Pass::Purpose::kBuild,
          "OrdinalLikelihood: there are no labels to count the classes from; give classes, or call build(x, y)");
  const Tensor none = at::empty({0});
  const Tensor labels = (all.defined() ? all : targets.defined() ? targets : none).to(at::kLong).clamp_min(0);
  const Tensor below = smoothed_class_shares(labels, options.classes().value_or(2)).cumsum(0).slice(0, 0, -1);
  cut_points.initialize((kOrdinalSpread * at::special_ndtri(below)).to(f.options()));
}

Conditional OrdinalLikelihoodImpl::conditional() const {
  // The cut points belong to no one element, so the functions keep them.
  const Tensor cuts = cut_points.value();
  const auto given = [cuts](const Tensor& f, const Parameters&) { return ordinal_label(cuts - f.unsqueeze(-1)); };
  const auto predictive = [cuts](const dist::Normal& f, const Parameters&) {
    return ordinal_label((cuts - f.loc().unsqueeze(-1)) / probit_spread(f).unsqueeze(-1));
  };
  const auto log_density = [cuts](const Tensor& f, const Tensor& y, const Parameters&) {
    const auto [low, high] = class_bounds(cuts);
    return log_normal_between(entry_at_label(low, y.unsqueeze(-1)) - f, entry_at_label(high, y.unsqueeze(-1)) - f);
  };
  return {.given = given, .is_costly = true, .log_density = log_density, .predictive = predictive};
}

}  // namespace credence::layers
