#include <c10/util/ScopeExit.h>
#include <credence/core/tasks.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "joint/evaluator_state.h"
#include "joint/walk.h"

namespace credence {
namespace {

std::vector<int64_t> first_indices(int64_t count) {
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// Row `index` of an array that may have been left out.
template <class T>
std::span<T> row_in(std::span<T> all, int64_t index, int64_t width) {
  return all.empty() ? all : all.subspan(index * width, width);
}

}  // namespace

void Evaluator::State::evaluate_many(std::span<const double> points, const Many& out) {
  constexpr int64_t kCandidates = 16;
  const int64_t count = std::ssize(points) / dimension_;
  require(std::ssize(points) == count * dimension_,
          "Evaluator.evaluate_many: points has {} elements; that must be a multiple of the dimension, {}",
          points.size(), dimension_);
  const auto check = [](std::string_view name, std::span<double> array, int64_t size, bool is_wanted) {
    require(array.empty() || (is_wanted && std::ssize(array) == size),
            "Evaluator.evaluate_many: {} has {} elements; it must be empty, or have {} if it was wanted", name,
            array.size(), size);
  };
  check("log_density", out.log_density, count, true);
  check("gradient", out.gradient, count * dimension_, wanted_.gradient);
  check("log_prior", out.log_prior, count, wanted_.tempering);
  check("log_likelihood", out.log_likelihood, count, wanted_.tempering);

  const auto keep_terms = c10::make_scope_exit(
      [this, terms = std::pair(log_prior_, log_likelihood_)] { std::tie(log_prior_, log_likelihood_) = terms; });
  // Two or three points fill no vector, and gain only if they share the fetching of a minibatch.
  const bool are_few = count < (wanted_.rows.defined() ? 2 : 4);
  if (!are_few && may_lockstep_ && !lockstep_) record_lockstep(points, first_indices(std::min(count, kCandidates)));
  // A block costs the same however few of its points are wanted.
  if (are_few || !lockstep_ || 8 * count < lockstep_->width()) return share_out(points, first_indices(count), out);
  const std::vector<int64_t> left = run_in_lockstep(points, out);
  lockstep_patience_.note_replays(count - std::ssize(left));
  if (left.empty()) return;
  share_out(points, left, out);
  if (may_lockstep_ && lockstep_patience_.runs_out_after(std::ssize(left)))
    record_lockstep(points, std::span(left).first(std::min(std::ssize(left), kCandidates)));
}

/// At the first candidate that the model accepts. If there is none, the present recording stays.
void Evaluator::State::record_lockstep(std::span<const double> points, std::span<const int64_t> candidates) {
  using Check = replay::Lockstep::Check;
  for (const int64_t index : candidates) {
    std::ranges::copy(row_in(points, index, dimension_), point_.begin());
    std::optional<replay::Lockstep> made;
    const auto record_here = [&] {
      made.emplace([this] { return formula(); }, std::vector{z_}, settings(), std::ssize(points) / dimension_,
                   wanted_.threads);
    };
    if (!is_finite(point_) || refusal_of(record_here) || made->first_check() == Check::kTripped) continue;
    const bool has_served = lockstep_.has_value();
    const std::optional<Check> check = made->first_check();
    if (check) lockstep_ = std::move(made);
    if (check == Check::kAgrees && matches_at_distant_points([&] { return lockstep_matches(); })) {
      ++lockstep_recordings_;
      return;
    }
    // Single points have checks of their own, which tell the reason.
    if (check && has_served) note_mismatch();
    if (check) lockstep_.reset();
    may_lockstep_ = false;
    return;
  }
  constexpr int64_t kMostFailures = 8;
  may_lockstep_ = ++lockstep_failures_ < kMostFailures;
}

/// Gives the points that it could not do.
std::vector<int64_t> Evaluator::State::run_in_lockstep(std::span<const double> points, const Many& out) {
  const int64_t count = std::ssize(points) / dimension_;
  const int64_t terms = wanted_.tempering ? 2 : 1;
  many_terms_.resize(count * terms);
  const std::array<const void*, 1> inputs = {points.data()};
  const std::array<void*, 2> outputs = {many_terms_.data(), out.gradient.empty() ? nullptr : out.gradient.data()};
  std::vector<int64_t> left = lockstep_->run(inputs, outputs, count);
  replayed_ += count - std::ssize(left);

  const auto all_finite = [](std::span<const double> all) {
    return simd::all_finite(simd::Type::kDouble, all.data(), std::ssize(all));
  };
  const bool has_finite_points = all_finite(points);
  const bool has_finite_gradients = all_finite(out.gradient);
  for (int64_t i = 0; i < count; ++i) {
    double* own = many_terms_.data() + (i * terms);
    if (!has_finite_points && !is_finite(row_in(points, i, dimension_))) std::fill_n(own, terms, -HUGE_VAL);
    const double value = read_terms(own);
    write(i, has_finite_gradients || is_finite(row_in(out.gradient, i, dimension_)) ? value : -HUGE_VAL, out);
  }
  return left;
}

void Evaluator::State::run_singly(std::span<const double> points, std::span<const int64_t> indices, const Many& out) {
  for (const int64_t i : indices)
    write(i, evaluate(row_in(points, i, dimension_), row_in(out.gradient, i, dimension_)), out);
}

void Evaluator::State::share_out(std::span<const double> points, std::span<const int64_t> indices, const Many& out) {
  constexpr int64_t kLeastShare = 16;
  const int64_t shares = std::min(std::ssize(indices) / kLeastShare, wanted_.threads);
  if (shares < 2) return run_singly(points, indices, out);
  // The first makes the recording that the helpers copy.
  run_singly(points, indices.first(1), out);
  const std::span<const int64_t> rest = indices.subspan(1);
  helpers_.resize(std::max<size_t>(helpers_.size(), shares));
  run_tasks(shares, shares, [&](int64_t share, const std::stop_token& /*stop*/) {
    if (helpers_[share] == nullptr) helpers_[share] = twin();
    helpers_[share]->set_inverse_temperature(inverse_temperature_);
    const int64_t begin = std::ssize(rest) * share / shares;
    helpers_[share]->run_singly(points, rest.subspan(begin, (std::ssize(rest) * (share + 1) / shares) - begin), out);
  });
  for (const auto& helper : std::span(helpers_).first(shares)) {
    if (!helper->last_refusal_.empty()) last_refusal_ = helper->last_refusal_;
  }
}

/// With the terms that were last read.
void Evaluator::State::write(int64_t index, double value, const Many& out) const {
  if (!out.log_density.empty()) out.log_density[index] = value;
  if (!out.log_prior.empty()) out.log_prior[index] = log_prior_;
  if (!out.log_likelihood.empty()) out.log_likelihood[index] = log_likelihood_;
  if (value == -HUGE_VAL) std::ranges::fill(row_in(out.gradient, index, dimension_), 0);
}

}  // namespace credence
