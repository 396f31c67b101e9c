#pragma once

#include <credence/layers/gp.h>

#include "support/models.h"

namespace credence::test {

struct GPVariant {
  std::string name;
  layers::GPOptions (*change)(layers::GPOptions);

  /// Two outputs and five inducing points.
  [[nodiscard]] layers::GPOptions options() const { return change(layers::GPOptions(2).inducing(5)); }
};

inline void PrintTo(const GPVariant& variant, std::ostream* stream) { *stream << variant.name; }

inline std::vector<GPVariant> gp_variants() {
  using layers::GPOptions;
  return {
      {"Shared", [](GPOptions o) { return o; }},
      {"Unwhitened", [](GPOptions o) { return o.whiten(false); }},
      {"Diagonal", [](GPOptions o) { return o.diagonal(true); }},
      {"UnwhitenedDiagonal", [](GPOptions o) { return o.whiten(false).diagonal(true); }},
      {"ClonedKernels", [](GPOptions o) { return o.kernel(kernels::Matern52()).separate_kernels(true); }},
      {"SeparateInducing", [](GPOptions o) { return o.separate_inducing(true).mean(means::Linear()); }},
      {"AllSeparate",
       [](GPOptions o) {
         return o.kernels({kernels::Matern32(), kernels::SquaredExponential()}).separate_inducing(true).whiten(false);
       }},
      {"OneLatent", [](GPOptions o) { return o.latents(1); }},
      {"ThreeLatents", [](GPOptions o) { return o.latents(3).separate_kernels(true).mean(means::Linear()); }},
  };
}

}  // namespace credence::test
