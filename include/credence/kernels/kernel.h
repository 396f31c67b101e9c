#pragma once

#include <credence/parameters/part.h>
#include <credence/parameters/shared.h>
#include <torch/arg.h>

namespace credence::kernels {

/// The base of covariance functions. A kernel needs only matrix() and diagonal(). Leading dimensions broadcast.
class Kernel : public Part {
 public:
  /// Covariances [..., n, m] between the rows of a [..., n, d] and b [..., m, d]. They are the same points, and not
  /// just equal ones, if a.is_same(b).
  [[nodiscard]] virtual Tensor matrix(const Tensor& a, const Tensor& b) = 0;
  /// The variance at each row of x [..., n, d]; it broadcasts to [..., n].
  [[nodiscard]] virtual Tensor diagonal(const Tensor& x) = 0;

  /// How many standard normal numbers make one random feature, for points with this many columns.
  [[nodiscard]] virtual int64_t noise_width(int64_t inputs);
  /// Random features [..., n, count] of x [..., n, d], from standard normal noise [..., count, noise_width(d)]. Each
  /// column has E phi(a) = 0 and E phi(a) phi(b) = k(a, b).
  [[nodiscard]] virtual Tensor features(const Tensor& x, const Tensor& noise);

  /// Gives values to the parameters that have none, for inputs like `x` and a function of about this variance.
  virtual void build(const Tensor& /*x*/, double /*variance*/) {}
  /// May come before build(), with the function's rough values [n, outputs] at x [n, d]. Periods start from them.
  virtual void start_from_targets(const Tensor& /*x*/, const Tensor& /*targets*/) {}
  /// Whether it and the kernels inside it are built.
  [[nodiscard]] virtual bool has_values() const { return is_built(); }
  /// The nearest points at which it is defined, for points that are learnt. Only a column of indices changes.
  [[nodiscard]] virtual Tensor nearest_valid(const Tensor& points) { return points; }
};

/// The base of our kernels. It checks the arguments, picks the active columns and builds on first use, so that a
/// subclass holds only its formulas, which see only those columns.
class Formula : public Kernel {
 public:
  [[nodiscard]] Tensor matrix(const Tensor& a, const Tensor& b) override;
  [[nodiscard]] Tensor diagonal(const Tensor& x) override;
  [[nodiscard]] int64_t noise_width(int64_t inputs) override;
  [[nodiscard]] Tensor features(const Tensor& x, const Tensor& noise) override;
  void build(const Tensor& x, double function_variance) override;
  void start_from_targets(const Tensor& x, const Tensor& targets) override;
  [[nodiscard]] Tensor nearest_valid(const Tensor& points) override;
  [[nodiscard]] std::string describe() const override;

  /// The columns that it reads; all, if empty. Negative ones count from the end.
  [[nodiscard]] virtual const std::vector<int64_t>& active_dims() const = 0;

 protected:
  [[nodiscard]] virtual Tensor covariances(const Tensor& a, const Tensor& b) const = 0;
  [[nodiscard]] virtual Tensor variances(const Tensor& x) const = 0;
  [[nodiscard]] virtual int64_t noise_count(int64_t columns) const = 0;
  [[nodiscard]] virtual Tensor random_features(const Tensor& x, const Tensor& noise) const = 0;
  /// `rows` is [n, columns].
  virtual void initialize(const Tensor& rows, double function_variance) = 0;
  virtual void initialize_from_targets(const Tensor& /*rows*/, const Tensor& /*targets*/) {}
  /// Refuses a number of columns that does not fit the parameters.
  virtual void check_columns(int64_t /*columns*/) const {}
  [[nodiscard]] virtual Tensor rounded(const Tensor& points) const { return points; }

  /// Refuses a parameter that has neither one element for each column nor one for all.
  void check_per_column(const Parameter& parameter, int64_t columns) const;

 private:
  [[nodiscard]] Tensor active(const Tensor& x) const;
  /// The active columns, after any building and checks.
  [[nodiscard]] Tensor prepare(const Tensor& x);
};

}  // namespace credence::kernels
