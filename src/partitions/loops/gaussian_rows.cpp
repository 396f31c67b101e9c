#include <algorithm>
#include <cmath>
#include <numbers>

#include "partitions/loops/conjugate.h"

namespace credence::partitions {
namespace {

/// With n rows: kappa = mean_weight + n, nu = df + n, mean = sum x / kappa, scale = I + sum x x' - kappa mean mean'.
class GaussianRows final : public Conjugate {
 public:
  GaussianRows(std::vector<double> points, int64_t d, double mean_weight, double df, double log_jacobian)
      : Conjugate({.rows = std::ssize(points) / d,
                   .features = 1 + d + d * (d + 1) / 2,
                   .state = kGaussianHeader + d + d * d}),
        points_(std::move(points)),
        d_(d),
        mean_weight_(mean_weight),
        df_(df),
        log_constants_(rows() + 2) {
    const double half_d = static_cast<double>(d) / 2;
    for (int64_t i = 0; i <= rows(); ++i) {
      const auto n = static_cast<double>(i);
      const double half_nu = (df + n + 1) / 2;
      log_constants_[i + 1] = log_constants_[i] + std::lgamma(half_nu) - std::lgamma(half_nu - half_d) +
                              half_d * std::log(shrinkage(n) / std::numbers::pi) + log_jacobian;
    }
    make_empty_state();
  }

  void write_features(int64_t begin, int64_t count, double* tile) const override {
    std::fill_n(tile, count, 1);
    double* x = tile + kTile;
    double* product = x + d_ * kTile;
    for (int64_t i = 0; i < d_; ++i) {
      for (int64_t t = 0; t < count; ++t) x[i * kTile + t] = points_[(begin + t) * d_ + i];
      for (int64_t j = 0; j <= i; ++j, product += kTile) {
        for (int64_t t = 0; t < count; ++t) product[t] = x[i * kTile + t] * x[j * kTile + t];
      }
    }
  }

  void write_state(const double* sums, double* state) const override {
    double* root = workspace();
    write_inverse_root(sums, root);
    double* mean = state + kGaussianHeader;
    double* inverse = mean + d_;
    double log_det = 0;
    for (int64_t i = 0; i < d_; ++i) {
      mean[i] = sums[1 + i] / (mean_weight_ + sums[0]);
      log_det -= 2 * std::log(root[i * d_ + i]);
      for (int64_t j = 0; j <= i; ++j) inverse[i * d_ + j] = inverse[j * d_ + i] = column_product(root, i, j);
    }
    write_header(state, sums[0], log_det);
  }

  // The precision is B' B, where B = T W for Bartlett's triangle T and the inverse root W. With h = B mean + noise,
  // log p(x) = log |B| - |B x - h|^2 / 2, up to a constant.
  double draw_coefficients(const double* sums, ScalarRandom& random, double* coefficients) const override {
    double* factor = workspace();
    double* h = factor + d_ * d_;
    write_inverse_root(sums, factor);
    const double kappa = mean_weight_ + sums[0];
    double peak = 0;
    double length = 0;
    for (int64_t i = d_ - 1; i >= 0; --i) {  // upwards, so that the rows above still hold W
      double* row = factor + i * d_;
      const double df = df_ + sums[0] - static_cast<double>(d_ - 1 - i);
      const double log_diagonal = (std::numbers::ln2 + random.log_gamma(df / 2)) / 2;
      peak += log_diagonal + std::log(row[i]);
      const double diagonal = std::exp(log_diagonal);
      for (int64_t j = 0; j <= i; ++j) row[j] *= diagonal;
      for (int64_t k = 0; k < i; ++k) {
        const double noise = random.normal();
        for (int64_t j = 0; j <= k; ++j) row[j] += noise * factor[k * d_ + j];
      }
      h[i] = random.normal() / std::sqrt(kappa);
      for (int64_t j = 0; j <= i; ++j) h[i] += row[j] * sums[1 + j] / kappa;
      length += h[i] * h[i];
    }
    coefficients[0] = peak - length / 2;
    double* quadratic = coefficients + 1 + d_;
    for (int64_t i = 0; i < d_; ++i) {
      coefficients[1 + i] = 0;
      for (int64_t k = i; k < d_; ++k) coefficients[1 + i] += factor[k * d_ + i] * h[k];
      for (int64_t j = 0; j <= i; ++j) *quadratic++ = (j == i ? -0.5 : -1) * column_product(factor, i, j);
    }
    return peak;
  }

  [[nodiscard]] double log_marginal(const double* state) const override {
    return log_constants_[static_cast<size_t>(state[0])] - (df_ + state[0]) / 2 * state[kLogDet];
  }

  [[nodiscard]] double log_predictive(const double* state, int64_t row) const override {
    return state[kLogPeak] - (df_ + state[0] + 1) / 2 * std::log(1 + state[kShrinkage] * distance(state, row));
  }

  [[nodiscard]] double log_predictive_without(const double* state, int64_t row) const override {
    const double n = state[0] - 1;
    const double log_det_change = std::log(det_ratio(-distance(state, row) / shrinkage(n)));
    return log_peak(n, state[kLogDet]) + (df_ + n) / 2 * log_det_change;
  }

  // The scale gains c delta delta', so its inverse follows from the Sherman-Morrison formula.
  void update(double* state, int64_t row, double sign) const override {
    const double* x = &points_[row * d_];
    double* mean = state + kGaussianHeader;
    double* inverse = mean + d_;
    double* solved = workspace();
    double squared = 0;
    for (int64_t i = 0; i < d_; ++i) {
      solved[i] = dot_with_offset(inverse + i * d_, x, mean, d_);
      squared += solved[i] * (x[i] - mean[i]);
    }
    const double step = sign / (mean_weight_ + (state[0] + sign));
    const double c = (mean_weight_ + state[0]) * step;
    const double ratio = det_ratio(c * squared);
    const double gain = c / ratio;
    for (int64_t i = 0; i < d_; ++i) {
      mean[i] += step * (x[i] - mean[i]);
      const double scaled = gain * solved[i];
      for (int64_t j = 0; j < d_; ++j) inverse[i * d_ + j] -= scaled * solved[j];
    }
    write_header(state, state[0] + sign, state[kLogDet] + std::log(ratio));
  }

 private:
  static constexpr int64_t kLogDet = 1, kLogPeak = 2, kShrinkage = 3;

  /// Positive but for rounding.
  static double det_ratio(double change) { return std::max(1 + change, 1e-16); }

  static double dot_with_offset(const double* a, const double* x, const double* mean, int64_t count) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t j = 0; j < count; ++j) total += a[j] * (x[j] - mean[j]);
    return total;
  }

  [[nodiscard]] double shrinkage(double n) const { return (mean_weight_ + n) / (mean_weight_ + n + 1); }

  /// The predictive's log density at its centre.
  [[nodiscard]] double log_peak(double n, double log_det) const {
    const auto index = static_cast<int64_t>(n);
    return log_constants_[index + 1] - log_constants_[index] - log_det / 2;
  }

  void write_header(double* state, double n, double log_det) const {
    state[0] = n;
    state[kLogDet] = log_det;
    state[kLogPeak] = log_peak(n, log_det);
    state[kShrinkage] = shrinkage(n);
  }

  /// (x - mean)' scale^-1 (x - mean), from the lower triangle.
  [[nodiscard]] double distance(const double* state, int64_t row) const {
    const double* x = &points_[row * d_];
    const double* mean = state + kGaussianHeader;
    const double* inverse = mean + d_;
    double total = 0;
    for (int64_t i = 0; i < d_; ++i, inverse += d_) {
      const double delta = x[i] - mean[i];
      total += delta * (inverse[i] * delta + 2 * dot_with_offset(inverse, x, mean, i));
    }
    return total;
  }

  /// Entry (i, j) of L' L for a lower triangle L, where j <= i.
  [[nodiscard]] double column_product(const double* lower, int64_t i, int64_t j) const {
    double total = 0;
    for (int64_t k = i; k < d_; ++k) total += lower[k * d_ + i] * lower[k * d_ + j];
    return total;
  }

  /// The lower triangle W [d, d] with W scale W' = I. Each row comes from a row of Cholesky's factor, W scale.
  void write_inverse_root(const double* sums, double* root) const {
    const double* first = sums + 1;
    const double* second = first + d_;
    for (int64_t i = 0; i < d_; second += ++i) {
      double* row = root + i * d_;
      const double mean = first[i] / (mean_weight_ + sums[0]);
      double pivot = 1 + second[i] - mean * first[i];
      std::fill_n(row, i, 0);
      for (int64_t k = 0; k < i; ++k) {
        double entry = 0;
        for (int64_t j = 0; j <= k; ++j) entry += root[k * d_ + j] * (second[j] - mean * first[j]);
        for (int64_t j = 0; j <= k; ++j) row[j] -= entry * root[k * d_ + j];
        pivot -= entry * entry;
      }
      row[i] = 1 / std::sqrt(std::max(pivot, 1.0));  // the scale is at least I
      for (int64_t j = 0; j < i; ++j) row[j] *= row[i];
    }
  }

  /// A matrix and a vector, for this thread.
  [[nodiscard]] double* workspace() const {
    thread_local std::vector<double> space;
    if (std::ssize(space) < d_ * (d_ + 1)) space.resize(d_ * (d_ + 1));
    return space.data();
  }

  std::vector<double> points_;
  int64_t d_;
  double mean_weight_, df_;
  std::vector<double> log_constants_;  // the terms of the log marginal that depend only on n
};

}  // namespace

std::unique_ptr<Conjugate> gaussian_rows(std::vector<double> points, int64_t d, double mean_weight, double df,
                                         double log_jacobian) {
  return std::make_unique<GaussianRows>(std::move(points), d, mean_weight, df, log_jacobian);
}

}  // namespace credence::partitions
