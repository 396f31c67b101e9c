#pragma once

#include <credence/core/tensor.h>

#include <functional>
#include <string_view>

// Rejection of simulations that miss the data, which ABC-SMC and EP-ABC share.
namespace credence::particles {

/// Parameters [count, D], and how far the simulation of each fell from the data: [count], NaN if it failed.
struct Trials {
  Tensor points;
  Tensor distances;
};

/// Refuses unless a simulator gave `count` rows shaped like `observed`, and returns them as float64 on the CPU.
Tensor checked_simulations(std::string_view owner, const Tensor& simulated, int64_t count, const Tensor& observed);

/// The Euclidean length of each row.
Tensor row_lengths(const Tensor& rows);

/// Runs simulations in batches, within a budget.
class Matcher {
 public:
  /// Gives `count` independent trials.
  using Try = std::function<Trials(int64_t count)>;

  Matcher(std::string_view owner, int64_t max_simulations, int64_t batch_size);

  /// Trials within `tolerance`: at least `wanted`, unless the budget runs out. `rate` is a guess at their share, which
  /// sizes the first batch. The budget must not have run out before.
  Trials gather(const Try& attempt, int64_t wanted, double tolerance, double rate);

  /// Counts trials that were run some other way.
  void count(const Tensor& distances);

  [[nodiscard]] int64_t simulations() const { return simulations_; }
  [[nodiscard]] int64_t failures() const { return failures_; }
  [[nodiscard]] int64_t remaining() const { return max_simulations_ - simulations_; }

 private:
  int64_t max_simulations_;
  int64_t batch_size_;
  int64_t simulations_ = 0;
  int64_t failures_ = 0;
};

}  // namespace credence::particles
