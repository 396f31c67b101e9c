#include <algorithm>
#include <cmath>

#include "partitions/loops/conjugate.h"

namespace credence::partitions {
namespace {

/// The sum of the logarithms of term(0) to term(count - 1), each in [1e-12, 1e12], with few calls of log.
template <class Term>
double sum_of_logs(int64_t count, const Term& term) {
  constexpr int64_t kRun = 24;
  double total = 0;
  for (int64_t begin = 0; begin < count; begin += kRun) {
    double product = 1;
    for (int64_t j = begin; j < std::min(begin + kRun, count); ++j) product *= term(j);
    total += std::log(product);
  }
  return total;
}

class BernoulliRows final : public Conjugate {
 public:
  BernoulliRows(std::vector<uint8_t> bits, std::vector<double> prior)
      : Conjugate({.rows = 2 * std::ssize(bits) / std::ssize(prior),
                   .features = 1 + std::ssize(prior) / 2,
                   .state = 1 + std::ssize(prior)}),
        bits_(std::move(bits)),
        prior_(std::move(prior)),
        d_(features() - 1),
        log_totals_(rows() + 1) {
    for (int64_t n = 0; n <= rows(); ++n)
      log_totals_[n] = sum_of_logs(d_, [&](int64_t j) { return prior_total(j) + static_cast<double>(n); });
    make_empty_state();
  }

  void write_features(int64_t begin, int64_t count, double* tile) const override {
    std::fill_n(tile, count, 1);
    for (int64_t j = 0; j < d_; ++j) {
      for (int64_t t = 0; t < count; ++t) tile[(1 + j) * kTile + t] = bits_[(begin + t) * d_ + j];
    }
  }

  void write_state(const double* sums, double* state) const override {
    state[0] = sums[0];
    for (int64_t j = 0; j < d_; ++j) {
      state[1 + 2 * j] = sums[0] - sums[1 + j];
      state[2 + 2 * j] = sums[1 + j];
    }
  }

  // A beta draw's logit is the difference of two log-gamma draws.
  double draw_coefficients(const double* sums, ScalarRandom& random, double* coefficients) const override {
    double peak = 0;
    coefficients[0] = 0;
    for (int64_t j = 0; j < d_; ++j) {
      const double zeros = random.log_gamma(prior_[2 * j] + (sums[0] - sums[1 + j]));
      const double logit = random.log_gamma(prior_[2 * j + 1] + sums[1 + j]) - zeros;
      const double log_likelier = -std::log1p(std::exp(-std::abs(logit)));
      coefficients[0] += log_likelier - std::max(logit, 0.0);
      coefficients[1 + j] = logit;
      peak += log_likelier;
    }
    return peak;
  }

  [[nodiscard]] double log_marginal(const double* state) const override {
    const auto log_rising = [](double start, double count) { return std::lgamma(start + count) - std::lgamma(start); };
    double total = 0;
    for (int64_t j = 0; j < d_; ++j) {
      total += log_rising(prior_[2 * j], state[1 + 2 * j]) + log_rising(prior_[2 * j + 1], state[2 + 2 * j]) -
               log_rising(prior_total(j), state[0]);
    }
    return total;
  }

  [[nodiscard]] double log_predictive(const double* state, int64_t row) const override {
    return predict(state, row, 0);
  }

  [[nodiscard]] double log_predictive_without(const double* state, int64_t row) const override {
    return predict(state, row, 1);
  }

  void update(double* state, int64_t row, double sign) const override {
    state[0] += sign;
    for (int64_t j = 0; j < d_; ++j) state[1 + cell(row, j)] += sign;
  }

 private:
  [[nodiscard]] double prior_total(int64_t j) const { return prior_[2 * j] + prior_[2 * j + 1]; }
  [[nodiscard]] int64_t cell(int64_t row, int64_t j) const { return 2 * j + bits_[row * d_ + j]; }

  /// `own` is how often the state counts this row.
  [[nodiscard]] double predict(const double* state, int64_t row, double own) const {
    const auto agreeing = [&](int64_t j) { return prior_[cell(row, j)] + (state[1 + cell(row, j)] - own); };
    return sum_of_logs(d_, agreeing) - log_totals_[static_cast<size_t>(state[0] - own)];
  }

  std::vector<uint8_t> bits_;
  std::vector<double> prior_;
  int64_t d_;
  std::vector<double> log_totals_;  // the predictive's denominator, for each number of rows
};

}  // namespace

std::unique_ptr<Conjugate> bernoulli_rows(std::vector<uint8_t> bits, std::vector<double> prior) {
  return std::make_unique<BernoulliRows>(std::move(bits), std::move(prior));
}

}  // namespace credence::partitions
