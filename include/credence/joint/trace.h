#pragma once

#include <credence/distributions/distribution.h>

#include <string_view>

namespace credence {

/// The rows of the data that this run of a model sees: all of them, or a minibatch during variational inference.
class Rows {
 public:
  Rows(int64_t total, Tensor indices) : total_(total), indices_(std::move(indices)) {}

  /// Those rows of a tensor whose first dimension has all of them.
  Tensor operator()(const Tensor& all) const;
  [[nodiscard]] int64_t size() const { return indices_.defined() ? indices_.size(0) : total_; }
  [[nodiscard]] int64_t total() const { return total_; }

 private:
  int64_t total_;
  Tensor indices_;  // undefined for all
};

/// What a model's function calls to name its variables. Each name is used once in a run, and every run has the same
/// names and shapes. A variable has the distribution's batch and event shape, and its log density is summed.
class Trace {
 public:
  Trace() = default;
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  virtual ~Trace() = default;

  /// A random variable: its pinned value, the one that inference proposes, or a draw.
  Tensor sample(std::string_view name, const Distribution& distribution) { return visit(name, distribution, nullptr); }
  /// A pinned variable of which `distribution` describes only `rows`. A minibatch is scaled to stand for all rows.
  Tensor sample(std::string_view name, const Distribution& distribution, const Rows& rows) {
    return visit(name, distribution, &rows);
  }
  /// A variable with the improper prior of density 1 on its support.
  virtual Tensor flat(std::string_view name, const Shape& shape = {}, const Support& support = Support::real()) = 0;
  /// Keeps a function of other variables with the results, and returns it.
  virtual Tensor deterministic(std::string_view name, const Tensor& value) = 0;
  /// Adds the sum of `log_density` to the model's. It counts as likelihood.
  void factor(std::string_view name, const Tensor& log_density) { add(name, log_density, nullptr); }
  /// The same for terms of `rows` only.
  void factor(std::string_view name, const Tensor& log_density, const Rows& rows) { add(name, log_density, &rows); }
  /// Declares that the data have `total` rows, which may be taken in minibatches.
  virtual Rows rows(int64_t total) = 0;

 private:
  virtual Tensor visit(std::string_view name, const Distribution& distribution, const Rows* rows) = 0;
  virtual void add(std::string_view name, const Tensor& log_density, const Rows* rows) = 0;
};

}  // namespace credence
