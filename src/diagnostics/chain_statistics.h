#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace credence::diagnostics {

/// The statistics of one scalar's draws at a time. It sorts them at most once, and reuses its buffers.
class ChainStatistics {
 public:
  /// `scores` are normal_scores(chains, draws). Values within `rounding` of each other, relatively, count as equal.
  ChainStatistics(int64_t chains, int64_t draws, std::span<const double> scores, double rounding);

  /// Draw d of chain c is first[(c * draws + d) * stride].
  void load(const double* first, int64_t stride);

  [[nodiscard]] bool is_constant() const { return is_constant_; }
  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] double sd() const;
  double quantile(double probability);
  double rhat();
  double ess_bulk();
  double ess_tail(double probability);
  double ess_mean();
  double mcse_mean();
  double mcse_sd();

 private:
  struct Ranked {
    double value;
    int64_t place;  ///< in the split chains; their size for the middle draw of an odd chain, which they leave out
  };
  struct Variances {
    double within;
    double pooled;
  };

  [[nodiscard]] bool is_usable() const { return is_finite_ && half_ >= 2; }
  void sort();
  std::span<const Ranked> sorted_split();
  void fill_scores(std::span<const Ranked> sorted);
  template <class Function>
  void fill(const Function& function);
  Variances centre();
  double filled_ess();
  double filled_rhat();

  int64_t chains_, draws_, half_, split_size_;
  std::span<const double> scores_;
  double rounding_;
  std::vector<double> values_;
  std::vector<double> split_;  // [2 chains, half], and a spare place
  std::vector<Ranked> sorted_, kept_, folded_;
  std::vector<uint64_t> keys_, spare_keys_;
  double mean_ = 0, least_ = 0, most_ = 0, squares_ = 0;
  bool is_finite_ = true, is_constant_ = false, is_sorted_ = false;
};

/// For split chains of S draws in all, the normal quantile of rank 1 + i / 2 at each i < 2 S - 1. Ties take half ranks.
std::vector<double> normal_scores(int64_t chains, int64_t draws);

/// For each lag, the sum over the rows of x [rows, length] of x[t] x[t + lag], by Fourier transform.
std::vector<double> all_lagged_products(const double* x, int64_t rows, int64_t length);

}  // namespace credence::diagnostics
