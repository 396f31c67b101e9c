#pragma once

#include <credence/joint/evaluator.h>

#include <algorithm>
#include <cmath>

#include "replay/lockstep.h"

namespace credence {

/// Single points are in evaluator.cpp, and many at once in evaluator_many.cpp.
class Evaluator::State {
 public:
  State(Posterior posterior, Wanted wanted, Replay replay);

  [[nodiscard]] std::unique_ptr<State> twin() const;
  double evaluate(std::span<const double> z, std::span<double> gradient);
  void evaluate_many(std::span<const double> points, const Many& out);
  void set_inverse_temperature(double beta);
  bool verify(std::span<const double> z);
  const replay::Report& report();
  const std::string& listing();
  [[nodiscard]] int64_t refusals() const;

 private:
  friend class Evaluator;

  struct Results {
    const double* terms;  // the log density, or the log prior and log likelihood
    const double* gradient;
  };

  /// Tells when a recording's guards trip so often that another should be made. Patience grows, in case none holds.
  class Patience {
   public:
    void note_replays(int64_t count) { trips_ -= std::min(trips_, count); }
    bool runs_out_after(int64_t trips) {
      trips_ += trips;
      if (trips_ <= limit_) return false;
      limit_ *= 4;
      trips_ = 0;
      return true;
    }

   private:
    int64_t trips_ = 0;  // less the replays since
    int64_t limit_ = 256;
  };

  static bool is_finite(std::span<const double> values);
  /// What changes between calls, apart from the point.
  [[nodiscard]] std::vector<Tensor> settings() const;
  [[nodiscard]] std::vector<Tensor> varying() const;
  [[nodiscard]] Results addresses(const std::vector<Tensor>& results) const;
  [[nodiscard]] std::vector<Tensor> formula() const;
  double read_terms(const double* terms);
  double read(const Results& results, std::span<double> gradient);
  double evaluate_slowly(std::span<double> gradient);
  double record(std::span<double> gradient);
  bool matches_at_distant_points(const std::function<bool()>& matches_here);
  bool lockstep_matches();
  void note_mismatch();
  void stop_replaying(const std::string& reason);

  void record_lockstep(std::span<const double> points, std::span<const int64_t> candidates);
  std::vector<int64_t> run_in_lockstep(std::span<const double> points, const Many& out);
  void run_singly(std::span<const double> points, std::span<const int64_t> indices, const Many& out);
  void share_out(std::span<const double> points, std::span<const int64_t> indices, const Many& out);
  void write(int64_t index, double value, const Many& out) const;

  Posterior posterior_;
  Wanted wanted_;
  int64_t dimension_;
  Tensor z_;
  Tensor beta_;
  std::span<double> point_;  // the memory of z_
  replay::Step usual_;
  replay::Step unusual_;
  std::optional<Results> recorded_;
  Patience patience_;

  std::optional<replay::Lockstep> lockstep_;
  bool may_lockstep_ = true;
  Patience lockstep_patience_;
  int64_t lockstep_recordings_ = 0;
  int64_t lockstep_failures_ = 0;  // to find a point to record at
  std::vector<double> many_terms_;
  std::vector<std::unique_ptr<State>> helpers_;  // one for each thread that shares out single points

  double inverse_temperature_ = 1;
  double log_prior_ = -HUGE_VAL;
  double log_likelihood_ = -HUGE_VAL;
  int64_t replayed_ = 0;
  int64_t eager_ = 0;
  int64_t refusals_ = 0;
  bool has_mismatched_ = false;
  std::string last_refusal_;
  replay::Report report_;
  std::string listing_;
};

}  // namespace credence
