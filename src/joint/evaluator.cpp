#include <ATen/ATen.h>
#include <credence/core/scalar_random.h>
#include <credence/joint/evaluator.h>
#include <torch/autograd.h>

#include <algorithm>
#include <cmath>

#include "joint/walk.h"

namespace credence {

class Evaluator::State {
 public:
  State(Posterior posterior, Wanted wanted, Replay replay)
      : posterior_(std::move(posterior)),
        wanted_(std::move(wanted)),
        dimension_(posterior_.dimension() * wanted_.points),
        z_(at::zeros({dimension_}, at::kDouble)),
        beta_(at::ones({}, at::kDouble)),
        point_(z_.data_ptr<double>(), dimension_),
        usual_([this] { return formula(); }, varying()),
        unusual_([this] { return formula(); }, varying()) {
    if (replay == Replay::kNo) stop_replaying("replay is turned off");
  }

  double evaluate(std::span<const double> z, std::span<double> gradient) {
    if (z.size() != point_.size() || (!gradient.empty() && (!wanted_.gradient || gradient.size() != z.size()))) {
      refuse("Evaluator: z has {} elements and gradient {}; z must have {}, and gradient the same if one was wanted",
             z.size(), gradient.size(), dimension_);
    }
    log_prior_ = log_likelihood_ = -HUGE_VAL;
    if (!is_finite(z)) return -HUGE_VAL;
    std::ranges::copy(z, point_.begin());
    if (recorded_ && usual_.replay_unchecked()) {
      ++replayed_;
      trips_ -= trips_ > 0 ? 1 : 0;
      return read(*recorded_, gradient);
    }
    return evaluate_slowly(gradient);
  }

  bool verify(std::span<const double> z) {
    require(z.size() == point_.size(), "Evaluator.verify: z has {} elements; it must have {}", z.size(), dimension_);
    std::ranges::copy(z, point_.begin());
    if (!matches(usual_) || !matches(unusual_)) note_mismatch();
    return !has_mismatched_;
  }

  const replay::Report& report() {
    report_ = usual_.report();
    report_.replayed += replayed_ + unusual_.report().replayed;
    report_.eager += eager_ + unusual_.report().eager;
    report_.recordings += unusual_.report().recordings;
    return report_;
  }

 private:
  friend class Evaluator;

  /// Branches that are taken this seldom are not worth a recording.
  static constexpr int64_t kEagerTrips = 16;
  static constexpr int kDistantPoints = 3;

  struct Results {
    const double* terms;  // the log density, or the log prior and log likelihood
    const double* gradient;
  };

  static bool is_finite(std::span<const double> values) {
    return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
  }

  [[nodiscard]] std::vector<Tensor> varying() const {
    return wanted_.rows.defined() ? std::vector{z_, beta_, wanted_.rows} : std::vector{z_, beta_};
  }

  [[nodiscard]] Results addresses(const std::vector<Tensor>& results) const {
    return {results[0].const_data_ptr<double>(), wanted_.gradient ? results[1].const_data_ptr<double>() : nullptr};
  }

  [[nodiscard]] LogTerms summed_terms(const Tensor& z) const {
    if (wanted_.points == 1) return posterior_.log_terms(z, wanted_.rows);
    LogTerms sum;
    for (const Tensor& point : z.chunk(wanted_.points)) {
      const LogTerms terms = posterior_.log_terms(point, wanted_.rows);
      sum = sum.prior.defined() ? LogTerms{sum.prior + terms.prior, sum.likelihood + terms.likelihood} : terms;
    }
    return sum;
  }

  [[nodiscard]] std::vector<Tensor> formula() const {
    const at::AutoGradMode mode(wanted_.gradient);
    const Tensor z = z_.detach().requires_grad_(wanted_.gradient);
    const auto [prior, likelihood] = summed_terms(z);
    const Tensor total = prior + (wanted_.tempering ? beta_ * likelihood : likelihood);
    std::vector<Tensor> results = {wanted_.tempering ? at::stack({prior.detach(), likelihood.detach()}) : total};
    if (!wanted_.gradient) return results;
    const Tensor gradient =
        total.requires_grad() ? torch::autograd::grad({total}, {z}, {}, {}, false, /*allow_unused=*/true)[0] : Tensor();
    results.push_back(gradient.defined() ? gradient : at::zeros_like(z_));
    return results;
  }

  double read(const Results& results, std::span<double> gradient) {
    double value = results.terms[0];
    if (wanted_.tempering) {
      const auto or_impossible = [](double term) { return std::isfinite(term) ? term : -HUGE_VAL; };
      log_prior_ = or_impossible(value);
      log_likelihood_ = or_impossible(results.terms[1]);
      value = log_prior_ + (inverse_temperature_ * log_likelihood_);
    }
    if (!gradient.empty()) std::copy_n(results.gradient, dimension_, gradient.begin());
    return std::isfinite(value) && is_finite(gradient) ? value : -HUGE_VAL;
  }

  /// Before there is a recording, or where one of its guards trips. A sampler's wild first steps must not replace the
  /// recording of the quick branches, so other branches get one of their own.
  double evaluate_slowly(std::span<double> gradient) {
    double value = -HUGE_VAL;
    const auto refusal = refusal_of([&] {
      if (recorded_ && ++trips_ > trips_to_record_again_) {
        trips_to_record_again_ *= 4;
        trips_ = 0;
        recorded_.reset();
      }
      if (!recorded_) {
        value = record(gradient);
      } else if (eager_ - refusals_ < kEagerTrips) {
        ++eager_;
        std::vector<Tensor> results = formula();
        results.back() = results.back().contiguous();
        value = read(addresses(results), gradient);
      } else {
        value = read(addresses(unusual_.run()), gradient);
        if (unusual_.report().disagreements > 0) note_mismatch();
      }
    });
    if (refusal) {
      ++refusals_;
      last_refusal_ = *refusal;
    }
    return value;
  }

  /// Runs eagerly, if there can be no recording.
  double record(std::span<double> gradient) {
    const bool may_replay = usual_.report().eager_reason.empty();
    if (may_replay) usual_.forget();
    const int64_t replays_before = usual_.report().replayed;
    const Results results = addresses(usual_.run());
    const double value = read(results, gradient);
    if (!may_replay) return value;
    if (usual_.draws()) {
      refuse_model("the log density draws random numbers; it must be a fixed function of the model's variables");
    }
    if (usual_.report().disagreements > 0 || !matches_at_distant_points()) {
      if (replayed_ > 0) has_mismatched_ = true;
      stop_replaying(kMismatch);
    } else if (usual_.report().replayed > replays_before) {
      recorded_ = results;
    }
    return value;
  }

  bool matches_at_distant_points() {
    const std::vector<double> centre(point_.begin(), point_.end());
    ScalarRandom random(0);
    for (int i = 0; i < kDistantPoints; ++i) {
      // The first is the mirror image, so that every sign changes.
      std::ranges::transform(centre, point_.begin(), [&](double x) {
        return (i == 0 ? -std::clamp(x, -2.0, 2.0) : x) + (i == 0 ? 0.1 : 2) * (2 * random.uniform() - 1);
      });
      if (!matches(usual_)) return false;
    }
    return true;
  }

  /// A point at which the replay runs and the model throws is a mismatch too.
  static bool matches(replay::Step& step) {
    bool agrees = false;
    std::ignore = refusal_of([&] { agrees = step.matches_eager(); });
    return agrees;
  }

  void note_mismatch() {
    has_mismatched_ = true;
    stop_replaying(kMismatch);
  }

  void stop_replaying(const std::string& reason) {
    recorded_.reset();
    usual_.disable(reason);
    unusual_.disable(reason);
  }

  static constexpr const char* kMismatch =
      "a replay differed from the model's own code, which reads a tensor through a pointer, keeps state, or is too "
      "ill-conditioned to check";

  Posterior posterior_;
  Wanted wanted_;
  int64_t dimension_;
  Tensor z_;
  Tensor beta_;
  std::span<double> point_;  // the memory of z_
  replay::Step usual_;
  replay::Step unusual_;
  std::optional<Results> recorded_;
  double inverse_temperature_ = 1;
  double log_prior_ = -HUGE_VAL;
  double log_likelihood_ = -HUGE_VAL;
  int64_t replayed_ = 0;
  int64_t eager_ = 0;
  int64_t trips_ = 0;  // less the replays since
  int64_t trips_to_record_again_ = 256;
  int64_t refusals_ = 0;
  bool has_mismatched_ = false;
  std::string last_refusal_;
  replay::Report report_;
};

Evaluator::Evaluator(const Posterior& posterior, Wanted wanted, Replay replay)
    : state_(std::make_unique<State>(posterior, std::move(wanted), replay)) {}
Evaluator::Evaluator(Evaluator&&) noexcept = default;
Evaluator& Evaluator::operator=(Evaluator&&) noexcept = default;
Evaluator::~Evaluator() = default;

Evaluator Evaluator::twin() const {
  Evaluator other(state_->posterior_, state_->wanted_);
  State& state = *other.state_;
  if (const std::string& reason = state_->usual_.report().eager_reason; !reason.empty()) state.stop_replaying(reason);
  if (const auto* results = state_->recorded_ ? state.usual_.copy_recording(state_->usual_) : nullptr)
    state.recorded_ = state.addresses(*results);
  return other;
}

int64_t Evaluator::dimension() const { return state_->dimension_; }
double Evaluator::evaluate(std::span<const double> z, std::span<double> gradient) {
  return state_->evaluate(z, gradient);
}

void Evaluator::set_inverse_temperature(double beta) {
  require(state_->wanted_.tempering, "Evaluator: set_inverse_temperature needs Wanted::tempering");
  *state_->beta_.data_ptr<double>() = state_->inverse_temperature_ = beta;
}

double Evaluator::log_prior() const { return state_->log_prior_; }
double Evaluator::log_likelihood() const { return state_->log_likelihood_; }
bool Evaluator::verify(std::span<const double> z) { return state_->verify(z); }
const replay::Report& Evaluator::report() const { return state_->report(); }
const std::string& Evaluator::listing() const { return state_->usual_.listing(); }
int64_t Evaluator::refusals() const { return state_->refusals_; }
const std::string& Evaluator::last_refusal() const { return state_->last_refusal_; }

}  // namespace credence
