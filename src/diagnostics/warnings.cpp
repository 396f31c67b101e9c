#include "diagnostics/warnings.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/diagnostics/convergence.h>

#include <algorithm>
#include <cmath>
#include <ostream>

namespace credence::diagnostics {
namespace {

constexpr double kRhatLimit = 1.01;
constexpr int64_t kEssPerChain = 100;
constexpr double kEbfmiLimit = 0.3;

using Warnings = std::vector<std::string>;

/// The elements whose `excess` is positive, and the worst of them.
struct Offenders {
  int64_t count = 0;
  const ElementSummary* worst = nullptr;

  Offenders(const DrawsSummary& summary, const std::function<double(const ElementSummary&)>& excess) {
    for (const ElementSummary& row : summary) {
      if (row.is_constant || !(excess(row) > 0)) continue;
      ++count;
      if (worst == nullptr || excess(row) > excess(*worst)) worst = &row;
    }
  }
  [[nodiscard]] std::string others() const { return count > 1 ? fmt::format(" (and for {} more)", count - 1) : ""; }
};

/// Whether a chain's draws [draw, ...] differ at all.
bool moves(const Tensor& chain) {
  return !at::equal(chain[0], chain[-1]) || !at::equal(chain, chain[0].expand_as(chain));
}

void check_movement(const Draws& draws, Warnings& warnings) {
  const std::vector<Tensor> tensors = draws.values().tensors();
  std::vector<int64_t> stuck;
  for (int64_t chain = 0; chain < draws.chains(); ++chain) {
    if (std::ranges::none_of(tensors, [&](const Tensor& tensor) { return moves(tensor[chain]); }))
      stuck.push_back(chain);
  }
  if (!stuck.empty()) {
    warnings.push_back(fmt::format("{} {} never moved: every draw is the same point.",
                                   stuck.size() == 1 ? "Chain" : "Chains", fmt::join(stuck, ", ")));
    return;
  }
  // A constant value may be deterministic, but every unconstrained coordinate is free.
  const Tensor& z = draws.unconstrained();
  if (!z.defined() || z.numel() == 0 || (z.select(1, 0) != z.select(1, -1)).all().item<bool>()) return;
  const Tensor still = (z == z.narrow(1, 0, 1)).all(1).nonzero();
  if (still.size(0) > 0) {
    warnings.push_back(fmt::format("Unconstrained coordinate {} never moved in chain {}.", still[0][1].item<int64_t>(),
                                   still[0][0].item<int64_t>()));
  }
}

void check_mixing(const Draws& draws, Warnings& warnings) {
  if (const Offenders high(draws.summary(), [](const auto& row) { return row.rhat - kRhatLimit; }); high.count > 0) {
    warnings.push_back(
        fmt::format("R-hat is {:.3f} for {}, above {}{}: the chains disagree. Run them for longer, and look for "
                    "several modes.",
                    high.worst->rhat, high.worst->name, kRhatLimit, high.others()));
  }
  const auto needed = static_cast<double>(kEssPerChain * std::min<int64_t>(draws.chains(), 4));
  for (const auto& [kind, ess] :
       {std::pair("bulk", &ElementSummary::ess_bulk), std::pair("tail", &ElementSummary::ess_tail)}) {
    const Offenders low(draws.summary(), [&, member = ess](const auto& row) { return needed - row.*member; });
    if (low.count == 0) continue;
    warnings.push_back(fmt::format("The {} effective sample size is {:.0f} for {}, below {}{}. Take more draws.", kind,
                                   std::floor(low.worst->*ess), low.worst->name, needed, low.others()));
  }
}

void check_sampler(const Draws& draws, Warnings& warnings) {
  const int64_t total = draws.chains() * draws.size();
  if (const int64_t count = draws.divergences(); count > 0) {
    warnings.push_back(
        fmt::format("{} of {} transitions diverged, so part of the posterior may have been missed. Raise the target "
                    "acceptance rate, or reparameterise the model.",
                    count, total));
  }
  if (const int64_t count = count_flagged(draws, "reached_max_treedepth"); count > 0) {
    warnings.push_back(
        fmt::format("{} of {} transitions were cut short at the greatest tree depth. Raise it, use a dense metric, or "
                    "rescale the model.",
                    count, total));
  }
  const Tensor* energy = draws.statistics().find("energy");
  if (energy == nullptr || energy->dim() != 2) return;
  const auto [least, chain] = ebfmi(*energy).nan_to_num(INFINITY).min(0);
  if (least.item<double>() < kEbfmiLimit) {
    warnings.push_back(
        fmt::format("E-BFMI is {:.2f} in chain {}, below {}: the sampler is slow to reach the tails. Reparameterise "
                    "the model.",
                    least.item<double>(), chain.item<int64_t>(), kEbfmiLimit));
  }
}

}  // namespace

int64_t count_flagged(const Draws& draws, std::string_view statistic) {
  const Tensor* flags = draws.statistics().find(statistic);
  return flags == nullptr ? 0 : flags->count_nonzero().item<int64_t>();
}

std::vector<std::string> find_warnings(const Draws& draws) {
  if (draws.size() == 0) return {"There are no draws."};
  Warnings warnings;
  const Offenders broken(draws.summary(), [](const auto& row) { return std::isfinite(row.mean) ? 0.0 : 1.0; });
  if (broken.count > 0)
    warnings.push_back(fmt::format("Some draws are not finite for {}{}.", broken.worst->name, broken.others()));
  if (draws.is_independent()) return warnings;
  if (draws.size() < 4) {
    warnings.push_back(fmt::format("Chains of {} draws are too short to check.", draws.size()));
    return warnings;
  }
  check_movement(draws, warnings);
  check_mixing(draws, warnings);
  check_sampler(draws, warnings);
  return warnings;
}

void print_verdict(std::ostream& stream, std::string_view things, const std::vector<std::string>& warnings) {
  if (warnings.empty()) {
    stream << "The checks found no problem.\n";
    return;
  }
  stream << "These " << things << " should not be trusted:\n";
  for (const std::string& warning : warnings) stream << "- " << warning << '\n';
}

}  // namespace credence::diagnostics
