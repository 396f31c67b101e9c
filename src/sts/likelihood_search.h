#pragma once

#include <credence/replay/step.h>

#include "ascent/lbfgs.h"
#include "sts/assembly.h"

namespace credence::sts {

/// The likelihoods of a batch of series, with one row for each. All is float64 on the CPU.
struct LikelihoodProblem {
  /// Some of the parameters, laid end to end.
  struct Layout {
    std::vector<std::pair<std::string, Shape>> parameters;
    Tensor starts;  ///< [series, elements]

    /// Adds each parameter's part of `flat`, [..., elements], to `values`.
    void unpack(const Tensor& flat, Values& values) const;
  };

  explicit LikelihoodProblem(const SumImpl& model);

  Structure structure;
  Layout free;
  Layout held;
  Tensor units;                      ///< like free.starts
  std::vector<Unknown::Role> roles;  ///< of each free element
  Tensor y;                          ///< [series, steps, 1]
  Tensor regressors;                 ///< [series or 1, steps, columns]; undefined if there are none
  bool has_frozen_scale = false;
  bool has_shrinkage = false;
};

/// Climbs the likelihood of one series after another, with one recording for all. Each thread needs its own.
class LikelihoodSearch {
 public:
  struct Result {
    ascent::Vector values;  ///< of the free elements
    double log_likelihood = 0;
    bool converged = false;
    bool is_exact = false;  ///< every scale went to zero, so there is no maximum
    int64_t evaluations = 0;
  };

  explicit LikelihoodSearch(const LikelihoodProblem& problem);
  LikelihoodSearch(const LikelihoodSearch&) = delete;
  LikelihoodSearch& operator=(const LikelihoodSearch&) = delete;

  Result run(int64_t series, int64_t max_iterations);

 private:
  [[nodiscard]] std::vector<Tensor> formula() const;
  [[nodiscard]] std::vector<Tensor> varying() const;
  const std::vector<Tensor>& evaluate();

  const LikelihoodProblem& problem_;
  Tensor free_;
  Tensor held_;
  Tensor y_;
  Tensor regressors_;
  replay::Step step_;
  std::vector<Tensor> replayed_;  // where a replay leaves its results
};

}  // namespace credence::sts
