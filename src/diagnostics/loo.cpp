#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/core/error.h>
#include <credence/diagnostics/convergence.h>
#include <credence/diagnostics/loo.h>
#include <credence/diagnostics/pareto.h>

#include <algorithm>
#include <ostream>

#include "diagnostics/elements.h"
#include "diagnostics/pareto_tail.h"
#include "diagnostics/warnings.h"

namespace credence {
namespace {

using diagnostics::LeftOut;

/// Draws are taken in blocks of about this many numbers, but enough of them to repay a recording.
constexpr int64_t kBlockElements = 1 << 21;
constexpr int64_t kLeastBlockDraws = 64;

void add_draws(std::vector<LeftOut>& observations, const Tensor& block, int64_t first_draw) {
  const int64_t count = std::ssize(observations);
  const double* values = block.const_data_ptr<double>();
  const double* wrong = std::find_if_not(values, values + block.numel(), [](double x) { return std::isfinite(x); });
  if (wrong != values + block.numel()) {
    refuse("loo: the log likelihood of observation {} at draw {} is {}; it must be finite", (wrong - values) % count,
           first_draw + (wrong - values) / count, *wrong);
  }
  at::parallel_for(0, count, 16, [&, draws = block.size(0)](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      for (int64_t draw = 0; draw < draws; ++draw) observations[i].add(values[draw * count + i]);
    }
  });
}

/// `block(begin, end)` gives the log likelihoods [end - begin, observations] at those draws.
LooResult leave_each_out(int64_t draws, double relative_ess, const std::function<Tensor(int64_t, int64_t)>& block) {
  const int64_t count = block(0, 1).size(1);
  require(count >= 2,
          "loo: there is {} observation; it needs at least 2. A distribution's whole event counts as one observation",
          count);
  std::vector<LeftOut> observations;
  observations.reserve(count);
  for (int64_t i = 0; i < count; ++i) observations.emplace_back(diagnostics::tail_length(draws, relative_ess));
  const int64_t length = std::max(kBlockElements / count, kLeastBlockDraws);
  for (int64_t begin = 0; begin < draws; begin += length)
    add_draws(observations, diagnostics::plain_doubles(block(begin, std::min(begin + length, draws))), begin);

  const Tensor table = at::empty({3, count}, at::kDouble);
  at::parallel_for(0, count, 16, [&](int64_t begin, int64_t end) {
    auto out = table.accessor<double, 2>();
    for (int64_t i = begin; i < end; ++i) {
      const LeftOut::Estimate estimate = observations[i].estimate();
      out[0][i] = estimate.left_out;
      out[1][i] = estimate.left_in;
      out[2][i] = estimate.k;
    }
  });
  LooResult result{.elpd = table[0].sum().item<double>(),
                   .standard_error = (table[0].var() * count).sqrt().item<double>(),
                   .effective_parameters = (table[1] - table[0]).sum().item<double>(),
                   .pointwise = table[0],
                   .pareto_k = table[2],
                   .warnings = {}};
  const double limit = pareto_k_limit(draws);
  if (const auto high = (result.pareto_k > limit).sum().item<int64_t>(); high > 0) {
    result.warnings.push_back(fmt::format(
        "Pareto k is above {:.2f} for {} of {} observations, and {:.2f} for observation {}. Leaving one of those out "
        "changes the posterior too much: refit without it, or use a more robust model.",
        limit, high, count, result.pareto_k.max().item<double>(), result.pareto_k.argmax().item<int64_t>()));
  }
  return result;
}

/// The mean over all elements, or 1 for a single chain, as ArviZ takes it.
double relative_ess_of(const Draws& draws) {
  if (draws.is_independent() || draws.chains() == 1) return 1;
  std::vector<Tensor> each;
  for (const auto& [name, tensor] : draws.values()) each.push_back(ess_mean(tensor).flatten());
  const double share = at::cat(each).nanmean().item<double>() / static_cast<double>(draws.chains() * draws.size());
  return share > 0 ? share : 1;
}

}  // namespace

LooResult loo(const Posterior& posterior, const Draws& draws, const std::vector<std::string>& variables) {
  require(draws.size() > 0, "loo: there are no draws");
  require(!posterior.observed().empty(),
          "loo: no variable is pinned. For a likelihood made of added terms, pass their values as a tensor");
  for (const std::string& name : variables) {
    require(posterior.observed().contains(name), "loo: \"{}\" is not pinned; the pinned variables are {}", name,
            posterior.observed().names());
  }
  const Tensor points =
      (draws.unconstrained().defined() ? draws.unconstrained() : posterior.unconstrain(draws.values())).flatten(0, 1);
  LooResult result = leave_each_out(points.size(0), relative_ess_of(draws), [&](int64_t begin, int64_t end) {
    std::vector<Tensor> parts;
    for (const auto& [name, part] : posterior.pointwise_log_likelihood(points.slice(0, begin, end))) {
      if (variables.empty() || std::ranges::count(variables, name) > 0)
        parts.push_back(part.reshape({end - begin, -1}));
    }
    require(!parts.empty(), "loo: none of the pinned variables has a distribution");
    return parts.size() == 1 ? parts.front() : at::cat(parts, 1);
  });
  if (!draws.is_reliable()) result.warnings.push_back("The draws are unreliable. " + draws.warnings().front());
  return result;
}

LooResult loo(const Tensor& log_likelihood, double relative_ess) {
  require(log_likelihood.defined(), "loo: log_likelihood is an undefined tensor");
  require(log_likelihood.dim() >= 3 && log_likelihood.numel() > 0,
          "loo: log_likelihood has shape {}; it must be [chain, draw, observations...]", log_likelihood.sizes());
  require_positive("loo", "relative_ess", relative_ess);
  const Tensor rows = log_likelihood.flatten(0, 1);
  return leave_each_out(rows.size(0), relative_ess,
                        [&](int64_t begin, int64_t end) { return rows.slice(0, begin, end).flatten(1); });
}

std::ostream& operator<<(std::ostream& stream, const LooResult& result) {
  stream << fmt::format("elpd {:.2f} (standard error {:.2f}), {:.1f} effective parameters, {} observations. ",
                        result.elpd, result.standard_error, result.effective_parameters, result.pointwise.numel());
  diagnostics::print_verdict(stream, "estimates", result.warnings);
  return stream;
}

}  // namespace credence
