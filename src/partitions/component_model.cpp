#include "partitions/component_model.h"

#include <credence/distributions/bernoulli.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/multivariate_student_t.h>
#include <credence/distributions/student_t.h>
#include <credence/math/clustering.h>
#include <credence/math/linear_algebra.h>

#include <algorithm>
#include <numeric>

#include "partitions/tensors.h"

namespace credence::partitions {
namespace {

Tensor plain_double(const Tensor& tensor) { return tensor.detach().to(at::kCPU, at::kDouble); }

/// A hyperparameter as [d], or `fallback` if it is unset.
Tensor per_column(std::string_view owner, std::string_view name, const std::optional<Operand>& given,
                  const Tensor& fallback) {
  if (!given) return fallback;
  const Tensor value = plain_double(given->tensor());
  require(value.dim() == 0 || value.sizes() == fallback.sizes(),
          "{}: {} has shape {}, but must be a number or {}, for the points' columns", owner, name, value.sizes(),
          fallback.sizes());
  require_finite(owner, name, value);
  return value.expand_as(fallback).clone();
}

/// The standard deviation of the values, once their wide gaps are closed up. A gap is wide if it exceeds all the
/// narrower ones together, and those are many; the wide ones then share that much.
double close_spread(std::vector<double> values) {
  constexpr int64_t kLeastNarrowGaps = 10;
  std::ranges::sort(values);
  std::vector<double> gaps(values.size());
  std::adjacent_difference(values.begin(), values.end(), gaps.begin());
  gaps.front() = 0;
  std::vector<double> ordered = gaps;
  std::erase(ordered, 0.0);
  std::ranges::sort(ordered);
  int64_t narrow = std::min(std::max(kLeastNarrowGaps, std::ssize(ordered) / 2), std::ssize(ordered));
  double filled = std::accumulate(ordered.begin(), ordered.begin() + narrow, 0.0);
  while (narrow < std::ssize(ordered) && ordered[narrow] <= filled) filled += ordered[narrow++];
  if (narrow == std::ssize(ordered)) return HUGE_VAL;
  const double closed = filled / static_cast<double>(std::ssize(ordered) - narrow);
  std::ranges::replace_if(gaps, [&](double gap) { return gap >= ordered[narrow]; }, closed);
  return at::tensor(gaps, at::kDouble).cumsum(0).std(/*unbiased=*/false).item<double>();
}

class GaussianModel final : public ComponentModel {
 public:
  /// `x` is the points as float64 [N, d].
  GaussianModel(std::string_view caller, const Tensor& points, const Tensor& x, const NormalInverseWishart& given)
      : ComponentModel(points),
        d_(x.size(1)),
        df_(given.df().value_or(static_cast<double>(2 * d_ + 1))),
        mean_(per_column(kOwner, "mean", given.mean(), x.mean(0))) {
    const Tensor whole = math::column_spread(x);
    const Tensor spread = given.scale() ? whole : spread_without_gaps(x, whole);
    // The means must be free to lie as far apart as they do.
    mean_weight_ = given.mean_weight().value_or(0.05 * (spread / whole).square().min().item<double>());
    require_positive(kOwner, "mean_weight", mean_weight_);
    require(std::isfinite(df_) && df_ > static_cast<double>(d_ - 1),
            "{}: df is {}, but must be finite and above {}, one less than the points' columns", kOwner, df_, d_ - 1);
    const Tensor scale = scale_of(spread, df_, given.scale());
    const auto [factor, failure] = at::linalg_cholesky_ex(scale);
    require(failure.item<int>() == 0 && at::allclose(scale, scale.t()),
            "{}: scale must be symmetric and positive definite", kOwner);
    factor_ = factor;
    prior_ = NormalInverseWishart().mean(mean_).mean_weight(mean_weight_).df(df_).scale(scale);

    // Farther out, the prior's scale would be lost in the rounding of the sums of squares.
    const Tensor white = math::solve_lower(factor_, x - mean_);
    const auto [distance, row] = white.square().sum(1).sqrt().max(0);
    require(distance.item<double>() <= 1e5,
            "{}: row {} lies {:g} of the prior's scales from its mean, but may lie at most 1e5; widen the scale, or "
            "leave both to follow the data",
            caller, row.item<int64_t>(), distance.item<double>());
    data_ = gaussian_rows(to_vector<double>(white), d_, mean_weight_, df_,
                          -math::triangular_log_det(factor_).item<double>());
    if (is_flat(x)) {
      warnings_.emplace_back(
          "A column is constant, or a linear function of the others. Normal components then gain from being large, "
          "which merges clusters: drop that column.");
    }
  }

  [[nodiscard]] Distribution predictive(const Tensor& states) const override {
    const Tensor n = states.select(1, 0);
    const Tensor df = n + (df_ + 1 - static_cast<double>(d_));
    const Tensor loc = like_points(unwhiten(states.narrow(1, kGaussianHeader, d_)));
    const Tensor inverse = states.slice(1, kGaussianHeader + d_).reshape({-1, d_, d_});
    const Tensor widening = ((1 + (n + mean_weight_).reciprocal()) / df).sqrt().view({-1, 1, 1});
    const Tensor tril = like_points(factor_.matmul(at::linalg_cholesky(inverse.inverse())) * widening);
    if (is_scalar_) return dist::StudentT(like_points(df), loc.flatten(), tril.flatten());
    return dist::MultivariateStudentT(like_points(df), loc, tril);
  }

  [[nodiscard]] Values parameters(const Tensor& coefficients) const override {
    const Tensor linear = coefficients.narrow(-1, 1, d_);
    const Tensor lower =
        at::zeros(concatenate(linear.sizes(), {d_}), linear.options())
            .masked_scatter(at::ones({d_, d_}, at::kBool).tril(), coefficients.slice(-1, 1 + d_).contiguous());
    const Tensor white = (-lower - lower.mT()).inverse();
    const Tensor mean = like_points(unwhiten(math::matvec(white, linear)));
    const Tensor covariance = like_points(factor_.matmul(white).matmul(factor_.t()));
    if (is_scalar_) return {{"mean", mean.squeeze(-1)}, {"variance", covariance.flatten(-3)}};
    return {{"mean", mean}, {"covariance", (covariance + covariance.mT()) / 2}};
  }

 private:
  static constexpr std::string_view kOwner = "NormalInverseWishart";

  /// [d], no more than the columns' `whole` spread.
  Tensor spread_without_gaps(const Tensor& x, const Tensor& whole) {
    std::vector<double> spreads;
    for (const Tensor& column : x.unbind(1)) spreads.push_back(close_spread(to_vector<double>(column)));
    const Tensor wanted = at::minimum(at::tensor(spreads, at::kDouble), whole);
    const Tensor least = at::minimum((x - mean_).abs().amax(0) * (std::sqrt(d_) * 1e-4), whole);  // for rounding's sake
    if ((10 * wanted < least).any().item<bool>()) {
      warnings_.emplace_back(
          "Some points lie so far from the others that near clusters may be merged: cluster each far group by itself.");
    }
    return at::maximum(wanted, least);
  }

  static Tensor scale_of(const Tensor& spread, double df, const std::optional<Operand>& given) {
    const int64_t d = spread.size(0);
    if (!given || given->tensor().dim() < 2) {
      const Tensor covariance = spread.square() / std::pow(5, 2 / static_cast<double>(d));
      const Tensor usual = covariance * std::max(df - static_cast<double>(d + 1), 1.0);
      const Tensor diagonal = per_column(kOwner, "scale", given, usual);
      require_positive(kOwner, "scale", diagonal);
      return diagonal.diag();
    }
    Tensor scale = plain_double(given->tensor()).clone();
    require(scale.sizes() == at::IntArrayRef{d, d},
            "{0}: scale has shape {1}, but must be a number, [{2}] or [{2}, {2}]", kOwner, scale.sizes(), d);
    require_finite(kOwner, "scale", scale);
    return scale;
  }

  /// Whether the rows lie in a hyperplane, although there are enough of them not to.
  static bool is_flat(const Tensor& x) {
    if (x.size(0) <= x.size(1) + 1) return false;
    const Tensor standard = (x - x.mean(0)) / math::column_spread(x);
    return at::linalg_eigvalsh(standard.t().mm(standard))[0].item<double>() < 1e-10 * static_cast<double>(x.size(0));
  }

  [[nodiscard]] Tensor unwhiten(const Tensor& white) const { return mean_ + math::matvec(factor_, white); }

  int64_t d_;
  double mean_weight_ = 0;
  double df_;
  Tensor mean_, factor_;
};

class BernoulliModel final : public ComponentModel {
 public:
  BernoulliModel(const Tensor& points, const Tensor& x, const BetaBernoulli& given) : ComponentModel(points) {
    const auto checked = [](std::string_view name, const std::optional<Operand>& value, const Tensor& fallback) {
      Tensor counts = per_column("BetaBernoulli", name, value, fallback);
      require_all(counts.ge(1e-9) & counts.le(1e9), "BetaBernoulli", name, counts, "it must be in [1e-9, 1e9]");
      return counts;
    };
    const Tensor share = (x.sum(0) + 1) / (x.size(0) + 2);
    const Tensor ones = checked("concentration1", given.concentration1(), 2 * share);
    const Tensor zeros = checked("concentration0", given.concentration0(), 2 - 2 * share);
    prior_ = BetaBernoulli().concentration1(ones).concentration0(zeros);
    prior_counts_ = at::stack({zeros, ones}, 1);
    data_ = bernoulli_rows(to_vector<uint8_t>(x), to_vector<double>(prior_counts_));
  }

  [[nodiscard]] Distribution predictive(const Tensor& states) const override {
    const Tensor logs = (states.slice(1, 1).unflatten(1, {-1, 2}) + prior_counts_).log();
    const Tensor logits = like_points(logs.select(2, 1) - logs.select(2, 0));
    if (is_scalar_) return dist::Bernoulli(logits.flatten());
    return dist::Independent(dist::Bernoulli(logits), 1);
  }

  [[nodiscard]] Values parameters(const Tensor& coefficients) const override {
    const Tensor probs = like_points(coefficients.slice(-1, 1).sigmoid());
    return {{"probs", is_scalar_ ? probs.squeeze(-1) : probs}};
  }

 private:
  Tensor prior_counts_;
};

}  // namespace

std::shared_ptr<const ComponentModel> ComponentModel::of(std::string_view caller, const Tensor& points,
                                                         const std::optional<ComponentPrior>& prior) {
  require(points.defined(), "{}: points is an undefined tensor", caller);
  require((points.dim() == 1 || points.dim() == 2) && points.numel() > 0 && !points.is_complex(),
          "{}: points has shape {}, but must be real, [N] or [N, D], and not empty", caller, points.sizes());
  require(points.size(0) < std::numeric_limits<int32_t>::max(), "{}: there are {} points, but must be under 2^31 - 1",
          caller, points.size(0));
  const Tensor values = plain_double(points);
  require_finite(caller, "points", values);
  const Tensor is_bit = values.eq(0) | values.eq(1);
  const ComponentPrior chosen =
      prior.value_or(is_bit.all().item<bool>() ? ComponentPrior(BetaBernoulli()) : NormalInverseWishart());
  const Tensor x = values.reshape({points.size(0), -1});
  if (const auto* normal = std::get_if<NormalInverseWishart>(&chosen))
    return std::make_shared<GaussianModel>(caller, points, x, *normal);
  require_all(is_bit, caller, "points", values, "it must be 0 or 1 for BetaBernoulli components");
  return std::make_shared<BernoulliModel>(points, x, std::get<BetaBernoulli>(chosen));
}

}  // namespace credence::partitions
