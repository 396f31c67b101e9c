#pragma once

#include <credence/core/scalar_random.h>

#include <memory>
#include <vector>

namespace credence::partitions {

/// Rows of data under an exponential family, log p(x) = coefficients . features(x), with a conjugate prior.
///
/// A cluster has two forms, both arrays of doubles that start with its number of rows. Its sums are those of its rows'
/// features. Its state is the posterior of its parameters, in the form that is quickest to predict from.
class Conjugate {
 public:
  struct Sizes {
    int64_t rows, features, state;
  };
  /// How many rows have their features written out at a time.
  static constexpr int64_t kTile = 160;

  explicit Conjugate(Sizes sizes) : sizes_(sizes) {}
  Conjugate(const Conjugate&) = delete;
  Conjugate& operator=(const Conjugate&) = delete;
  virtual ~Conjugate() = default;

  [[nodiscard]] int64_t rows() const { return sizes_.rows; }
  [[nodiscard]] int64_t features() const { return sizes_.features; }
  [[nodiscard]] int64_t state_size() const { return sizes_.state; }

  /// Fills the first `count` columns of `tile` [features, kTile], for the rows from `begin`.
  virtual void write_features(int64_t begin, int64_t count, double* tile) const = 0;
  virtual void write_state(const double* sums, double* state) const = 0;
  /// Draws parameters from their posterior. Returns the greatest log density that any point can have under them.
  virtual double draw_coefficients(const double* sums, ScalarRandom& random, double* coefficients) const = 0;

  /// Of the cluster's rows.
  [[nodiscard]] virtual double log_marginal(const double* state) const = 0;
  /// Of a row outside the cluster.
  [[nodiscard]] virtual double log_predictive(const double* state, int64_t row) const = 0;
  /// Of one of the cluster's rows given the others, of which there is at least one.
  [[nodiscard]] virtual double log_predictive_without(const double* state, int64_t row) const = 0;
  /// Adds the row if `sign` is 1, and removes it if `sign` is -1. The last row is never removed.
  virtual void update(double* state, int64_t row, double sign) const = 0;

  [[nodiscard]] const std::vector<double>& empty_state() const { return empty_state_; }

 protected:
  /// The last step of a family's constructor.
  void make_empty_state() {
    empty_state_.resize(state_size());
    write_state(std::vector<double>(features()).data(), empty_state_.data());
  }

 private:
  Sizes sizes_;
  std::vector<double> empty_state_;
};

/// Normal rows [rows, d] in the coordinates where their normal-inverse-Wishart prior has mean 0 and scale I. The change
/// of coordinates adds `log_jacobian` to each row's log density.
///
/// The features are 1, x, and x_i x_j for j <= i. A state is kGaussianHeader numbers, the mean [d], and the inverse of
/// the scale [d, d].
std::unique_ptr<Conjugate> gaussian_rows(std::vector<double> points, int64_t d, double mean_weight, double df,
                                         double log_jacobian);
inline constexpr int64_t kGaussianHeader = 4;

/// Rows [rows, d] of independent bits, with the prior's counts of zeros and ones in `prior` [d, 2].
///
/// The features are 1 and x. A state is the number of rows, and their counts of zeros and ones [d, 2].
std::unique_ptr<Conjugate> bernoulli_rows(std::vector<uint8_t> bits, std::vector<double> prior);

}  // namespace credence::partitions
