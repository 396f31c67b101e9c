#pragma once

#include <limits>
#include <span>
#include <vector>

namespace credence::diagnostics {

/// How many of the largest weights are smoothed.
size_t tail_length(size_t draws, double relative_ess);

/// Smooths and normalises log weights in place, and gives k. None may be NaN or +inf, and one must be finite.
double smooth_log_weights(std::span<double> log_weights, double relative_ess);

/// log sum exp, a term at a time.
class LogSum {
 public:
  void add(double term);
  [[nodiscard]] double value() const;

 private:
  double most_ = std::numeric_limits<double>::lowest();
  double sum_ = 0;
};

/// Leaves one observation out, from its log likelihood at each draw in turn. Only the tail of the weights is kept.
class LeftOut {
 public:
  struct Estimate {
    double left_out;  ///< its log predictive density given the others
    double left_in;   ///< and given all
    double k;
  };

  explicit LeftOut(size_t tail) : kept_(tail + 1) { largest_.reserve(kept_); }

  void add(double log_likelihood);
  [[nodiscard]] Estimate estimate() const;

 private:
  size_t kept_;
  size_t count_ = 0;
  std::vector<double> largest_;  // log weights, as a heap with the least on top
  LogSum others_, likelihoods_;
};

}  // namespace credence::diagnostics
