#include <cmath>
#include <numbers>
#include <optional>

#include "state_space/scan/report.h"
#include "state_space/scan/reverse.h"

namespace credence::state_space::scan {
namespace {

bool wants_gradient(const Problem& problem) {
  return std::any_of(problem.fields.begin() + kFirstGradient, problem.fields.end(),
                     [](const Field& field) { return static_cast<bool>(field.first); });
}

Filter::Keep what_to_keep(const Problem& problem) {
  if (problem.has(kSmoothedMean) || problem.has(gradient_of(kTransition)) || problem.has(gradient_of(kObservation))) {
    return Filter::Keep::kBeliefs;
  }
  return wants_gradient(problem) ? Filter::Keep::kUpdates : Filter::Keep::kNothing;
}

/// An initial variance of r times the noise's costs the filter log r digits, and the smoother's covariances twice that.
double vague_ratio(const Problem& problem) { return problem.has(kSmoothedCovariance) ? 1e3 : 1e7; }

/// The pass forwards, and what is reported on the way.
class Forward {
 public:
  Forward(const Task& task, const Reach* reach)
      : task_(task),
        states_(task.problem.states),
        is_scored_(task.problem.has(kTotal) || task.problem.has(kTerms)),
        filter_(task, what_to_keep(task.problem), vague_ratio(task.problem)),
        information_(filter_.start(), task.size(), reach),
        terms_out_(task.arrays(kTerms)),
        term_weights_(task.arrays(kTermsWeight)),
        terms_(task.size()),
        totals_(task.size()) {
    if (task.problem.has(kFilteredMean))
      filtered_.emplace(task, filter_.start(), kFilteredMean, kFilteredCovariance, states_);
    if (!task.problem.has(kPredictedMean)) return;
    predicted_.emplace(task, filter_.start(), kPredictedMean, kPredictedCovariance, task.problem.observations);
    observation_.emplace(task.array(kObservation), task.problem.observations, states_);
    y_offsets_ = task.arrays(kObservationOffset);
  }

  void step(int64_t t) {
    if (predicted_) predict(t);
    filter_.observe(t);
    score(t);
    if (filtered_ && filter_.is_copied(t)) {
      copy(filtered_->lanes(), filter_.belief().lanes, states_, filter_.width(t));
      filtered_->repeat(t);
    } else if (filtered_) {
      write_state(*filtered_, t, filter_.has_directions(t), {});
    }
    filter_.advance(t);
    if (t + 1 == task_.problem.steps || !filter_.has_directions(t + 1)) return;
    if (t >= next_collapse_ && information_.known() == filter_.start().directions) {
      filter_.try_to_collapse(t + 1, estimate());
      next_collapse_ = t + 2 + (t / 4);
    }
    const auto changes = [t](const Array& weight) { return weight(t) != weight(t + 1); };
    if (filter_.has_directions(t + 1) && std::ranges::any_of(term_weights_, changes)) {
      snapshots_.push_back({t, information_.known(), information_.solve()});
    }
  }

  /// After the last step: what the data do determine, if the pass must be made again with that.
  std::optional<Reach> corrected_reach() {
    const Start& start = filter_.start();
    if (start.diffuse_columns.size() < 2 || !information_.doubts(estimate())) return std::nullopt;
    Reach reach = reach_of(task_, start);
    const int64_t knowable = std::ssize(start.vague_variances) + reach.rank;
    if (knowable == start.directions || knowable > information_.known()) return std::nullopt;
    return reach;
  }

  void finish() {
    const Problem& problem = task_.problem;
    for (int64_t s = 0; s < task_.size(); ++s) {
      if (const Array out = task_.array(kTotal, s)) out(0) = totals_[s];
      if (const Array out = task_.array(kUnknownCount, s))
        out(0) = static_cast<double>(filter_.start().directions - information_.known());
    }
    if (problem.has(kNextMean)) {
      Report next(task_, filter_.start(), kNextMean, kNextCovariance, states_);
      write_state(next, 0, filter_.has_directions(problem.steps), task_.leading_arrays(kNextDiffuse));
    }
    if (what_to_keep(problem) == Filter::Keep::kNothing) return;
    filter_.rebase(estimate());
    if (problem.has(kSmoothedMean)) return smooth(task_, filter_, estimate());
    for (const Snapshot& snapshot : snapshots_) information_.standardize(snapshot.solution);
    differentiate(task_, filter_, estimate(), std::move(snapshots_));
  }

 private:
  const Estimate& estimate() {
    if (!estimate_) estimate_ = information_.estimate();
    return *estimate_;
  }

  void score(int64_t t) {
    if (!is_scored_ && !filter_.has_directions(t)) return;
    const int64_t series = task_.size();
    std::ranges::fill(terms_, 0.0);
    for (int64_t i = 0; i < task_.problem.observations; ++i) {
      const Filter::Update update = filter_.update(t, i);
      if (update.kind != Filter::Update::Kind::kNoisy) {
        for (int64_t s = 0; s < series; ++s) terms_[s] -= update.errors[s] == 0 ? 0 : HUGE_VAL;
        continue;
      }
      Information::Innovation innovation{update.errors, update.variance};
      if (filter_.has_directions(t)) {
        innovation = information_.add(update.errors, update.variance);
        estimate_.reset();
      }
      if (innovation.pivot > 0) {
        for (double& term : terms_) term -= std::log(innovation.pivot);
        continue;
      }
      const double constant = 0.5 * std::log(2 * std::numbers::pi * innovation.variance);
      const double factor = 0.5 / innovation.variance;
      for (int64_t s = 0; s < series; ++s)
        terms_[s] -= constant + (factor * innovation.errors[s] * innovation.errors[s]);
    }
    for (int64_t s = 0; s < series; ++s) totals_[s] += terms_[s];
    for (int64_t s = 0; s < std::ssize(terms_out_); ++s) terms_out_[s](t) = terms_[s];
  }

  void predict(int64_t t) {
    const int64_t count = task_.problem.observations;
    const Rows lanes = predicted_->lanes();
    observation_->move_to(t);
    observation_->apply(lanes, filter_.belief().lanes, filter_.width(t));
    for (int64_t s = 0; s < task_.size(); ++s) {
      for (int64_t i = 0; i < count; ++i) lanes[i][s] += y_offsets_[s](t, i);
    }
    filter_.sensors().move_to(t);
    observation_->sandwich(predicted_->covariance(), filter_.belief().covariance, filter_.sensors().noise());
    if (filter_.has_directions(t)) estimate().apply(lanes, count);
    predicted_->write(t, filter_.has_directions(t) ? &estimate() : nullptr, &*observation_);
  }

  void write_state(Report& report, int64_t t, bool has_directions, const std::vector<Array>& diffuse) {
    copy(report.lanes(), filter_.belief().lanes, states_, filter_.width(0));
    copy(report.covariance(), filter_.belief().covariance, states_, padded(states_));
    if (has_directions) estimate().apply(report.lanes(), states_);
    report.write(t, has_directions ? &estimate() : nullptr, nullptr, diffuse);
  }

  const Task& task_;
  int64_t states_;
  bool is_scored_;
  Filter filter_;
  Information information_;
  std::optional<Estimate> estimate_;
  int64_t next_collapse_ = 0;  ///< the step after which to try
  std::vector<Snapshot> snapshots_;
  std::optional<Report> filtered_;
  std::optional<Report> predicted_;
  std::optional<Operator> observation_;
  std::vector<Array> y_offsets_;
  std::vector<Array> terms_out_;
  std::vector<Array> term_weights_;
  std::vector<double> terms_;
  std::vector<double> totals_;
};

}  // namespace

void run(const Task& task) {
  std::optional<Forward> forward;
  const auto filter = [&](const Reach* reach) -> Forward& {
    Forward& pass = forward.emplace(task, reach);
    for (int64_t t = 0; t < task.problem.steps; ++t) pass.step(t);
    return pass;
  };
  Forward& first = filter(nullptr);
  const std::optional<Reach> reach = first.corrected_reach();
  (reach ? filter(&*reach) : first).finish();
}

}  // namespace credence::state_space::scan
