#pragma once

#include <ATen/ATen.h>
#include <credence/diagnostics/draws.h>

#include <array>

#include "support/example.h"
#include "support/figure.h"

namespace credence::examples {

/// NAME_mean and NAME_sd for each of `scalars`, and then the diagnostics of all the draws.
inline Metrics posterior_metrics(const Draws& draws, const Values& scalars) {
  Metrics metrics;
  for (const auto& [name, values] : scalars) {
    metrics.emplace_back(name + "_mean", values.mean().item<double>());
    metrics.emplace_back(name + "_sd", values.std().item<double>());
  }
  metrics.emplace_back("max_rhat", draws.max_rhat());
  metrics.emplace_back("min_ess_bulk", draws.min_ess_bulk());
  metrics.emplace_back("divergences", draws.divergences());
  return metrics;
}

/// Adds a panel with a line for each chain of `values`, which is [chain, draw].
inline void plot_chains(Figure& figure, const Tensor& values, const std::string& name) {
  constexpr std::array kColors = {kBlue, kOrange, kGreen, kPurple};
  Panel& panel = figure.panel("Chains", "draw", name);
  for (int64_t chain = 0; chain < values.size(0); ++chain) {
    panel.line(at::arange(values.size(1)), values[chain],
               {.color = kColors[chain % kColors.size()], .size = 0.4, .alpha = 0.6});
  }
}

}  // namespace credence::examples
