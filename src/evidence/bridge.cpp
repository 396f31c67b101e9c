#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/evidence/bridge.h>

#include <ostream>

#include "diagnostics/warnings.h"
#include "evidence/estimator.h"
#include "evidence/warps.h"
#include "joint/many_points.h"

namespace credence {
namespace {

constexpr std::string_view kBridge = "bridge_sampling";
constexpr double kEndless = std::numeric_limits<double>::infinity();

Warp checked_warp(const BridgeOptions& options) {
  require(options.fit_fraction() > 0 && options.fit_fraction() < 1, "{}: fit_fraction is {}; it must be in (0, 1)",
          kBridge, options.fit_fraction());
  require(options.proposals().value_or(2) >= 2, "{}: proposals is {}; it must be at least 2", kBridge,
          options.proposals().value_or(2));
  const bool has_mixture = options.components() || options.mixture();
  const Warp warp = options.warp().value_or(has_mixture ? Warp::kU : Warp::kIII);
  require(warp == Warp::kU || !has_mixture, "{}: components and mixture belong to Warp::kU, but warp is another",
          kBridge);
  require(!options.mixture() || !(options.components() || options.covariance()),
          "{}: a given mixture is not fitted, so components and covariance must be left out", kBridge);
  return warp;
}

em::Normals normals_for(Warp warp, const Tensor& points, const BridgeOptions& options) {
  const int64_t columns = points.size(1);
  if (options.mixture()) return em::Normals::matching(kBridge, "mixture", *options.mixture(), columns);
  if (warp == Warp::kNone || warp == Warp::kI) {
    const Tensor ones = at::ones({1, columns, 1}, at::kDouble);
    return {at::zeros({1, 1, 1}, at::kDouble), warp == Warp::kI ? points.mean(0).view_as(ones) : 0 * ones, ones};
  }
  const auto components = warp == Warp::kU ? options.components() : 1;
  return bridging::fit_normals(
      kBridge, points,
      WarpMixtureOptions().components(components).covariance(options.covariance()).generator(options.generator()));
}

struct Bridged {
  BridgeResult result;
  Tensor log_density;  // at the last draws of each chain, which entered the estimate
};

Bridged run_bridge(const BatchLogDensity& log_density, const Tensor& chains, const BridgeOptions& options) {
  constexpr int64_t kLeastDraws = 4;
  const Warp warp = checked_warp(options);
  const int64_t length = chains.size(1);
  const bool is_fitted = warp != Warp::kNone && !options.mixture();
  const int64_t split =
      is_fitted ? std::max<int64_t>(std::llround(options.fit_fraction() * static_cast<double>(length)), 1) : 0;
  require(length - split >= kLeastDraws, "{}: {} of each chain's {} draws are left for the estimate; it needs {}",
          kBridge, length - split, length, kLeastDraws);
  const em::Normals normals = normals_for(warp, chains.narrow(1, 0, split).flatten(0, 1), options);
  const bridging::Warping warping(normals, warp == Warp::kIII);

  const bridging::Warping::Warped warped = warping.warp(chains.slice(1, split).flatten(0, 1), options.generator());
  const int64_t count = warped.points.size(0);
  const Tensor proposals =
      normal_noise(at::empty({options.proposals().value_or(count), chains.size(2)}, at::kDouble), options.generator());
  const auto [log_ratio, at_own_images] = warping.evaluate(log_density, warped, proposals);
  const Tensor at_draws = at_own_images.view({chains.size(0), -1});
  if (at_draws.min().item<double>() == -kEndless) {
    const auto index = at_draws.argmin().item<int64_t>();
    refuse("{}: the log density is -inf at draw {} of chain {}; the draws must come from this density", kBridge,
           split + index % at_draws.size(1), index / at_draws.size(1));
  }

  BridgeResult result = bridging::estimate({log_ratio.slice(0, 0, count).view_as(at_draws)},
                                           {log_ratio.slice(0, count).unsqueeze(0), /*are_independent=*/true});
  result.evaluations = warping.images() * log_ratio.numel();
  result.components = normals.components();
  return {std::move(result), at_draws};
}

/// Whether the sampler's own log densities differ from these by more than a constant.
bool is_of_another_density(const Draws& draws, const Tensor& log_density) {
  const Tensor* own = draws.statistics().find("lp");
  if (own == nullptr || own->dim() != 2) return false;
  const Tensor gap = own->slice(1, -log_density.size(1)).to(log_density.options()) - log_density;
  const auto spread = [](const Tensor& values) { return std::sqrt(bridging::variance_of(values)); };
  return spread(gap) > 1e-6 + 0.1 * spread(log_density);
}

bridging::LogRatios checked_ratios(std::string_view name, const Tensor& values, double impossible) {
  require(values.defined() && (values.dim() == 1 || values.dim() == 2) && values.numel() > 0 && values.size(-1) >= 4,
          "bridge_ratio: {} must be [chain, draw] or [draw], with at least 4 draws", name);
  require_all((values != impossible).logical_and(~values.isnan()), "bridge_ratio", name, values,
              "it must be a number, at a point where the drawn density is positive");
  return {at::atleast_2d(values.detach().to(at::kCPU, at::kDouble))};
}

}  // namespace

BridgeResult bridge_sampling(const Posterior& posterior, const Draws& draws, const BridgeOptions& options) {
  require(posterior.has_proper_prior() || posterior.is_bare_density(),
          "{}: the model has an improper flat prior, so it has no evidence; give every variable a distribution",
          kBridge);
  require(!draws.values().empty() || draws.unconstrained().defined(), "{}: there are no draws", kBridge);
  for (const char* name : {"lp_approx", "log_weight"}) {
    require(!draws.statistics().contains(name),
            "{}: draws has the statistic {}, as those of vi do; they must come from the posterior itself, as those of "
            "nuts do",
            kBridge, name);
  }
  const Tensor chains = bridging::as_chains(
      kBridge, draws.unconstrained().defined() ? draws.unconstrained() : posterior.unconstrain(draws.values()));
  require(chains.size(2) == posterior.dimension(), "{}: the draws have {} coordinates and the posterior has {}",
          kBridge, chains.size(2), posterior.dimension());
  Evaluator evaluator(posterior, {.gradient = false, .threads = at::get_num_threads()});
  const auto evaluate = [&](const Tensor& points) {
    Tensor values = at::empty({points.size(0)}, at::kDouble);
    evaluate_checked(evaluator, points, {.log_density = numbers_in(values)});
    return values;
  };
  auto [result, log_density] = run_bridge(evaluate, chains, options);
  if (is_of_another_density(draws, log_density)) {
    result.warnings.emplace_back("the draws' lp is not this posterior's log density; are they of another model?");
  }
  for (const std::string& warning : draws.warnings()) result.warnings.push_back("the draws: " + warning);
  return std::move(result);
}

BridgeResult bridge_sampling(const BatchLogDensity& log_density, const Tensor& draws, const BridgeOptions& options) {
  require(log_density != nullptr, "{}: log_density is an empty function", kBridge);
  const auto in_batches = [&](const Tensor& points) {
    constexpr int64_t kBatch = 1024;  // bounds the memory of a likelihood over many rows
    const at::NoGradGuard no_grad;
    std::vector<Tensor> parts;
    for (const Tensor& batch : points.split(kBatch)) {
      const Tensor values = log_density(batch.to(draws.options()));
      require(values.defined(), "{}: log_density gave an undefined tensor", kBridge);
      require(values.sizes() == at::IntArrayRef(batch.size(0)),
              "{}: log_density gave shape {} for points of shape {}; it must give one number for each", kBridge,
              values.sizes(), batch.sizes());
      parts.push_back(values.to(points.options()));
    }
    Tensor all = at::cat(parts);
    if (!(all.sum().item<double>() < kEndless))
      require_all(all < kEndless, kBridge, "log_density", all, "it must be finite, or -inf outside the support");
    return all;
  };
  return run_bridge(in_batches, bridging::as_chains(kBridge, draws), options).result;
}

BridgeResult bridge_ratio(const Tensor& at_first, const Tensor& at_second) {
  return bridging::estimate(checked_ratios("at_first", at_first, -kEndless),
                            checked_ratios("at_second", at_second, kEndless));
}

std::ostream& operator<<(std::ostream& stream, const BridgeResult& result) {
  stream << fmt::format("log evidence {:.4f} (standard error {:.2g}), overlap {:.2g}\n", result.log_evidence,
                        result.standard_error, result.overlap);
  diagnostics::print_verdict(stream, "estimates", result.warnings);
  return stream;
}

}  // namespace credence
