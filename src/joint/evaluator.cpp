#include <ATen/ATen.h>
#include <credence/core/scalar_random.h>
#include <torch/autograd.h>

#include <algorithm>
#include <cmath>

#include "joint/evaluator_state.h"
#include "joint/walk.h"

namespace credence {
namespace {

constexpr const char* kMismatch =
    "a replay differed from the model's own code, which reads a tensor through a pointer, keeps state, or is too "
    "ill-conditioned to check";

/// A point at which the replay runs and the model throws is a mismatch too.
bool step_matches(replay::Step& step) {
  bool agrees = false;
  std::ignore = refusal_of([&] { agrees = step.matches_eager(); });
  return agrees;
}

}  // namespace

Evaluator::State::State(Posterior posterior, Wanted wanted, Replay replay)
    : posterior_(std::move(posterior)),
      wanted_(std::move(wanted)),
      dimension_(posterior_.dimension()),
      z_(at::zeros({dimension_}, at::kDouble)),
      beta_(at::ones({}, at::kDouble)),
      point_(z_.data_ptr<double>(), dimension_),
      usual_([this] { return formula(); }, varying()),
      unusual_([this] { return formula(); }, varying()) {
  require(wanted_.threads >= 0, "Evaluator: threads is {}; it must not be negative", wanted_.threads);
  if (replay == Replay::kNo) stop_replaying("replay is turned off");
}

std::unique_ptr<Evaluator::State> Evaluator::State::twin() const {
  auto other = std::make_unique<State>(posterior_, wanted_, Replay::kYes);
  if (const std::string& reason = usual_.report().eager_reason; !reason.empty()) other->stop_replaying(reason);
  if (const auto* results = recorded_ ? other->usual_.copy_recording(usual_) : nullptr)
    other->recorded_ = addresses(*results);
  return other;
}

double Evaluator::State::evaluate(std::span<const double> z, std::span<double> gradient) {
  if (z.size() != point_.size() || (!gradient.empty() && (!wanted_.gradient || gradient.size() != z.size()))) {
    refuse("Evaluator: z has {} elements and gradient {}; z must have {}, and gradient the same if one was wanted",
           z.size(), gradient.size(), dimension_);
  }
  log_prior_ = log_likelihood_ = -HUGE_VAL;
  if (!is_finite(z)) return -HUGE_VAL;
  std::ranges::copy(z, point_.begin());
  if (recorded_ && usual_.replay_unchecked()) {
    ++replayed_;
    patience_.note_replays(1);
    return read(*recorded_, gradient);
  }
  return evaluate_slowly(gradient);
}

void Evaluator::State::set_inverse_temperature(double beta) { *beta_.data_ptr<double>() = inverse_temperature_ = beta; }

bool Evaluator::State::verify(std::span<const double> z) {
  require(z.size() == point_.size(), "Evaluator.verify: z has {} elements; it must have {}", z.size(), dimension_);
  std::ranges::copy(z, point_.begin());
  const auto helper_matches = [&](const auto& helper) { return helper == nullptr || helper->verify(z); };
  if (!step_matches(usual_) || !step_matches(unusual_) || !lockstep_matches() ||
      !std::ranges::all_of(helpers_, helper_matches)) {
    note_mismatch();
  }
  return !has_mismatched_;
}

const replay::Report& Evaluator::State::report() {
  report_ = usual_.report();
  report_.replayed += replayed_;
  report_.eager += eager_;
  report_.recordings += lockstep_recordings_;
  const auto add = [&](const replay::Report& other) {
    report_.replayed += other.replayed;
    report_.eager += other.eager;
    report_.recordings += other.recordings;
  };
  add(unusual_.report());
  for (const auto& helper : helpers_) {
    if (helper != nullptr) add(helper->report());
  }
  return report_;
}

const std::string& Evaluator::State::listing() {
  return listing_ = lockstep_ ? lockstep_->listing() : usual_.listing();
}

int64_t Evaluator::State::refusals() const {
  int64_t count = refusals_;
  for (const auto& helper : helpers_) count += helper != nullptr ? helper->refusals_ : 0;
  return count;
}

bool Evaluator::State::is_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

std::vector<Tensor> Evaluator::State::settings() const {
  return wanted_.rows.defined() ? std::vector{beta_, wanted_.rows} : std::vector{beta_};
}

std::vector<Tensor> Evaluator::State::varying() const {
  std::vector<Tensor> tensors = settings();
  tensors.push_back(z_);
  return tensors;
}

Evaluator::State::Results Evaluator::State::addresses(const std::vector<Tensor>& results) const {
  return {results[0].const_data_ptr<double>(), wanted_.gradient ? results[1].const_data_ptr<double>() : nullptr};
}

std::vector<Tensor> Evaluator::State::formula() const {
  const at::AutoGradMode mode(wanted_.gradient);
  const Tensor z = z_.detach().requires_grad_(wanted_.gradient);
  const auto [prior, likelihood] = posterior_.log_terms(z, wanted_.rows);
  const Tensor total = prior + (wanted_.tempering ? beta_ * likelihood : likelihood);
  std::vector<Tensor> results = {wanted_.tempering ? at::stack({prior.detach(), likelihood.detach()}) : total};
  if (!wanted_.gradient) return results;
  const Tensor gradient =
      total.requires_grad() ? torch::autograd::grad({total}, {z}, {}, {}, false, /*allow_unused=*/true)[0] : Tensor();
  results.push_back(gradient.defined() ? gradient : at::zeros_like(z_));
  return results;
}

/// Gives the log density, which is finite or -inf.
double Evaluator::State::read_terms(const double* terms) {
  const auto or_impossible = [](double term) { return std::isfinite(term) ? term : -HUGE_VAL; };
  if (!wanted_.tempering) return or_impossible(terms[0]);
  log_prior_ = or_impossible(terms[0]);
  log_likelihood_ = or_impossible(terms[1]);
  return or_impossible(log_prior_ + (inverse_temperature_ * log_likelihood_));
}

double Evaluator::State::read(const Results& results, std::span<double> gradient) {
  const double value = read_terms(results.terms);
  if (!gradient.empty()) std::copy_n(results.gradient, dimension_, gradient.begin());
  return is_finite(gradient) ? value : -HUGE_VAL;
}

/// Before there is a recording, or where one of its guards trips. A sampler's wild first steps must not replace the
/// recording of the quick branches, so other branches get one of their own.
double Evaluator::State::evaluate_slowly(std::span<double> gradient) {
  constexpr int64_t kEagerTrips = 16;  // branches that are taken this seldom are not worth a recording
  double value = -HUGE_VAL;
  const auto refusal = refusal_of([&] {
    if (recorded_ && patience_.runs_out_after(1)) recorded_.reset();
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
double Evaluator::State::record(std::span<double> gradient) {
  const bool may_replay = usual_.report().eager_reason.empty();
  if (may_replay) usual_.forget();
  const int64_t replays_before = usual_.report().replayed;
  const Results results = addresses(usual_.run());
  const double value = read(results, gradient);
  if (!may_replay) return value;
  if (usual_.draws()) {
    refuse_model("the log density draws random numbers; it must be a fixed function of the model's variables");
  }
  if (usual_.report().disagreements > 0 || !matches_at_distant_points([&] { return step_matches(usual_); })) {
    if (replayed_ > 0) has_mismatched_ = true;
    stop_replaying(kMismatch);
  } else if (usual_.report().replayed > replays_before) {
    recorded_ = results;
  }
  return value;
}

bool Evaluator::State::matches_at_distant_points(const std::function<bool()>& matches_here) {
  constexpr int kDistantPoints = 3;
  const std::vector<double> centre(point_.begin(), point_.end());
  ScalarRandom random(0);
  for (int i = 0; i < kDistantPoints; ++i) {
    // The first is the mirror image, so that every sign changes.
    std::ranges::transform(centre, point_.begin(), [&](double x) {
      return (i == 0 ? -std::clamp(x, -2.0, 2.0) : x) + (i == 0 ? 0.1 : 2) * (2 * random.uniform() - 1);
    });
    if (!matches_here()) return false;
  }
  return true;
}

bool Evaluator::State::lockstep_matches() {
  bool agrees = false;
  std::ignore = refusal_of([&] { agrees = !lockstep_ || lockstep_->check() != replay::Lockstep::Check::kDiffers; });
  return agrees;
}

void Evaluator::State::note_mismatch() {
  has_mismatched_ = true;
  stop_replaying(kMismatch);
}

void Evaluator::State::stop_replaying(const std::string& reason) {
  recorded_.reset();
  usual_.disable(reason);
  unusual_.disable(reason);
  lockstep_.reset();
  may_lockstep_ = false;
  for (const auto& helper : helpers_) {
    if (helper != nullptr) helper->stop_replaying(reason);
  }
}

Evaluator::Evaluator(const Posterior& posterior, Wanted wanted, Replay replay)
    : state_(std::make_unique<State>(posterior, std::move(wanted), replay)) {}
Evaluator::Evaluator(std::unique_ptr<State> state) : state_(std::move(state)) {}
Evaluator::Evaluator(Evaluator&&) noexcept = default;
Evaluator& Evaluator::operator=(Evaluator&&) noexcept = default;
Evaluator::~Evaluator() = default;

Evaluator Evaluator::twin() const { return Evaluator(state_->twin()); }
int64_t Evaluator::dimension() const { return state_->dimension_; }
double Evaluator::evaluate(std::span<const double> z, std::span<double> gradient) {
  return state_->evaluate(z, gradient);
}
void Evaluator::evaluate_many(std::span<const double> points, const Many& out) { state_->evaluate_many(points, out); }

void Evaluator::set_inverse_temperature(double beta) {
  require(state_->wanted_.tempering, "Evaluator: set_inverse_temperature needs Wanted::tempering");
  state_->set_inverse_temperature(beta);
}

double Evaluator::log_prior() const { return state_->log_prior_; }
double Evaluator::log_likelihood() const { return state_->log_likelihood_; }
bool Evaluator::verify(std::span<const double> z) { return state_->verify(z); }
const replay::Report& Evaluator::report() const { return state_->report(); }
const std::string& Evaluator::listing() const { return state_->listing(); }
int64_t Evaluator::refusals() const { return state_->refusals(); }
const std::string& Evaluator::last_refusal() const { return state_->last_refusal_; }

}  // namespace credence
