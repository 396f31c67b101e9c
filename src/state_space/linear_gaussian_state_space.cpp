#include <credence/distributions/normal.h>
#include <credence/math/linear_algebra.h>
#include <credence/replay/primitives.h>
#include <credence/state_space/linear_gaussian_state_space.h>
#include <torch/csrc/jit/frontend/tracer.h>

#include "state_space/checks.h"
#include "state_space/formulas.h"

namespace credence::dist {
namespace {

using namespace state_space;
using namespace state_space::scan;

constexpr Mask kNextState = mask_of({kNextMean, kNextCovariance, kNextDiffuse});

Shape own_ranks(Mask varying) {
  Shape ranks;
  ranks.reserve(kSeries);
  for (int slot = 0; slot < kSeries; ++slot) ranks.push_back(own_rank(slot, varying));
  return ranks;
}

Shape event_of(const System& system, int64_t steps) {
  const Tensor& observation = system.observation.values;
  return {steps, observation.defined() && observation.dim() >= 2 ? observation.sizes()[observation.dim() - 2] : 0};
}

Slots slots_of(const std::vector<Tensor>& parameters, const Tensor& y) {
  Slots slots;
  std::ranges::copy(parameters, slots.begin());
  slots[kSeries] = y;
  return slots;
}

/// The covariances are broadcast to the means' batch.
Moments moments_of(const Tensor& mean, const Tensor& covariance) {
  return {mean, covariance.expand(concatenate(mean.sizes(), {mean.size(-1)}))};
}

/// Its covariance keeps only the batch dimensions that it needs, so that a later scan shares it too.
State next_of(const Slots& results) { return {results[kNextMean], results[kNextCovariance], results[kNextDiffuse]}; }

/// The system over `count` steps from `first` on.
System window(System system, int64_t first, int64_t count) {
  for (Coefficient* matrix :
       {&system.transition, &system.transition_covariance, &system.observation, &system.observation_covariance}) {
    if (matrix->varies) matrix->values = matrix->values.narrow(-3, first, count);
  }
  for (Coefficient* vector : {&system.transition_offset, &system.observation_offset}) {
    if (vector->varies) vector->values = vector->values.narrow(-2, first, count);
  }
  return system;
}

/// Draws all the noise, and adds it to the offsets and to the initial mean. `like` has the leading dimensions.
void perturb(System& system, State& initial, const Tensor& like, int64_t steps, const Generator& generator) {
  const auto noise = [&](const Tensor& covariance, at::IntArrayRef front) {
    const Tensor own = at::zeros(concatenate(front, {covariance.sizes().back()}), like.options());
    const Tensor all = at::broadcast_tensors({math::unsqueeze_back(like, own.dim()), own}).front();
    return math::matvec(covariance_root(covariance), normal_noise(all, generator));
  };
  initial.mean = initial.mean + noise(initial.covariance, {});
  system.transition_offset =
      per_step(with_steps(system.transition_offset, 1) + noise(with_steps(system.transition_covariance, 2), {steps}));
  system.observation_offset =
      per_step(with_steps(system.observation_offset, 1) + noise(with_steps(system.observation_covariance, 2), {steps}));
}

void require_proper(const LinearGaussianStateSpace& model, std::string_view method) {
  const Tensor unknown = unknown_observations(model.system(), model.initial().diffuse, model.num_steps());
  require(!unknown.defined() || replay::holds(unknown.logical_not()),
          "{}.{}: some observations depend on a diffuse state, of which nothing is known; give it a proper prior, or "
          "condition on enough data with forecast()",
          kFamilyName, method);
}

}  // namespace

LinearGaussianStateSpace::LinearGaussianStateSpace(const System& system, const State& initial, int64_t num_steps,
                                                   Validate validate)
    : Parametric(kFamilyName, parameters_of(system, initial, num_steps), own_ranks(varying_in(system)),
                 event_of(system, num_steps)),
      varying_(varying_in(system)) {
  if (validate == Validate::kNo) return;
  check_values(parameters());
  if (initial.diffuse.defined()) check_diffuse_loadings(kFamilyName, this->system(), this->initial());
}

System LinearGaussianStateSpace::system() const {
  const auto of = [&](Slot slot) {
    return contains(varying_, slot) ? per_step(parameter(slot)) : Coefficient(parameter(slot));
  };
  return {of(kTransition),       of(kTransitionCovariance), of(kObservation), of(kObservationCovariance),
          of(kTransitionOffset), of(kObservationOffset)};
}

State LinearGaussianStateSpace::initial() const {
  return {parameter(kInitialMean), parameter(kInitialCovariance), parameter(kInitialDiffuse)};
}

Tensor LinearGaussianStateSpace::checked_series(std::string_view method, const Tensor& y) const {
  require(y.defined(), "{}.{}: y is an undefined tensor", kFamilyName, method);
  const at::IntArrayRef sizes = y.sizes();
  require(y.dim() >= 2 && sizes.back() == observation_size() &&
              broadcast_shapes(sizes.slice(0, y.dim() - 2), batch_shape()),
          "{}.{}: y has shape {}; it must end in [steps, {}], after sizes that broadcast with the batch shape {}",
          kFamilyName, method, sizes, observation_size(), batch_shape());
  require(varying_ == 0 || sizes[y.dim() - 2] <= num_steps(), "{}.{}: y has {} steps; the coefficients cover only {}",
          kFamilyName, method, sizes[y.dim() - 2], num_steps());
  return Operand(y).to(options());
}

Tensor LinearGaussianStateSpace::checked_data(std::string_view method, const Tensor& y) const {
  Tensor series = checked_series(method, y);
  if (replay::surely_between(series, -kInfinity, kInfinity)) return series;
  require_all(series.isinf().logical_not(), fmt::format("{}.{}", kFamilyName, method), "y", series,
              "it must be finite, or NaN if it is missing");
  return series;
}

Tensor LinearGaussianStateSpace::log_density(const Tensor& value) const {
  if (!torch::jit::tracer::isTracing()) return kalman(slots_of(parameters(), value), varying_, mask_of(kTotal))[kTotal];
  require_proper(*this, "log_prob, in a trace");
  return over_batch(unrolled_log_likelihood(system(), initial(), value).sum(-1));
}

Tensor LinearGaussianStateSpace::pointwise_log_prob(const Tensor& y) const {
  const Tensor series = checked_series("pointwise_log_prob", y);
  if (!torch::jit::tracer::isTracing())
    return kalman(slots_of(parameters(), series), varying_, mask_of(kTerms))[kTerms];
  require_proper(*this, "pointwise_log_prob, in a trace");
  return over_batch(unrolled_log_likelihood(system(), initial(), series), 1);
}

State LinearGaussianStateSpace::state_after(const Tensor& y) const {
  return next_of(kalman(slots_of(parameters(), checked_data("state_after", y)), varying_, kNextState));
}

LinearGaussianStateSpace LinearGaussianStateSpace::forecast(const Tensor& y, int64_t steps) const {
  const State state = state_after(checked_data("forecast", y));
  return continued("forecast", state, steps, y.size(-2));
}

LinearGaussianStateSpace LinearGaussianStateSpace::starting_from(const State& state, int64_t steps,
                                                                 int64_t first) const {
  LinearGaussianStateSpace later = continued("starting_from", state, steps, first);
  check_values(later.parameters(), kInitialMean);
  return later;
}

LinearGaussianStateSpace LinearGaussianStateSpace::continued(std::string_view method, const State& state, int64_t steps,
                                                             int64_t first) const {
  require(steps > 0, "{}.{}: steps is {}; it must be positive", kFamilyName, method, steps);
  require(first >= 0 && (varying_ == 0 || steps <= num_steps() - first),
          "{}.{}: asked for {} steps from step {}; the coefficients cover steps 0 to {}", kFamilyName, method, steps,
          first, num_steps() - 1);
  return {window(system(), first, steps), state, steps, Validate::kNo};
}

Filtered LinearGaussianStateSpace::filter(const Tensor& y) const {
  const Slots found =
      kalman(slots_of(parameters(), checked_data("filter", y)), varying_,
             kNextState | mask_of({kTerms, kFilteredMean, kFilteredCovariance, kPredictedMean, kPredictedCovariance}));
  return {moments_of(found[kFilteredMean], found[kFilteredCovariance]),
          moments_of(found[kPredictedMean], found[kPredictedCovariance]), found[kTerms], next_of(found)};
}

Moments LinearGaussianStateSpace::one_step_predictions(const Tensor& y) const {
  const Slots found = kalman(slots_of(parameters(), checked_data("one_step_predictions", y)), varying_,
                             mask_of({kPredictedMean, kPredictedCovariance}));
  return moments_of(found[kPredictedMean], found[kPredictedCovariance]);
}

Moments LinearGaussianStateSpace::smooth(const Tensor& y) const { return smooth(y, {}); }

Moments LinearGaussianStateSpace::smooth(const Tensor& y, const Coefficient& readout) const {
  Slots slots = slots_of(parameters(), checked_data("smooth", y));
  Mask varying = varying_;
  if (readout.values.defined()) {
    varying |= readout.varies ? mask_of(kReadout) : 0;
    const at::IntArrayRef sizes = readout.values.sizes();
    const int64_t dims = std::ssize(sizes) - own_rank(kReadout, varying);
    const Shape batch = *broadcast_shapes(y.sizes().slice(0, y.dim() - 2), batch_shape());
    require(dims >= 0 && sizes.back() == state_size() && sizes[sizes.size() - 2] > 0 &&
                (!readout.varies || sizes[dims] >= y.size(-2)) && broadcast_shapes(sizes.slice(0, dims), batch),
            "{}.smooth: readout has shape {}; it must end in [{}rows, {}], after sizes that broadcast with {}",
            kFamilyName, sizes, readout.varies ? fmt::format("at least {} steps, ", y.size(-2)) : "", state_size(),
            batch);
    slots[kReadout] = Operand(readout.values).to(options());
  }
  const Slots found = kalman(slots, varying, mask_of({kSmoothedMean, kSmoothedCovariance}));
  return moments_of(found[kSmoothedMean], found[kSmoothedCovariance]);
}

Tensor LinearGaussianStateSpace::posterior_mean(const Tensor& y) const {
  return kalman(slots_of(parameters(), checked_data("posterior_mean", y)), varying_,
                mask_of(kSmoothedMean))[kSmoothedMean];
}

// The posterior mean of a model whose every prior mean is replaced by a draw is a draw from the posterior.
Tensor LinearGaussianStateSpace::posterior_sample(const Tensor& y, at::IntArrayRef shape,
                                                  const Generator& generator) const {
  require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
          "{}.posterior_sample: shape is {}; no size may be negative", kFamilyName, shape);
  const at::NoGradGuard no_grad;
  Slots slots = slots_of(parameters(), checked_data("posterior_sample", y));
  const int64_t steps = y.size(-2);
  const Shape batch = *broadcast_shapes(y.sizes().slice(0, y.dim() - 2), batch_shape());
  System drawn = window(system(), 0, steps);
  State start = initial();
  perturb(drawn, start, at::zeros({}, options()).expand(concatenate(shape, batch)), steps, generator);
  slots[kInitialMean] = start.mean;
  slots[kTransitionOffset] = drawn.transition_offset.values;
  slots[kObservationOffset] = drawn.observation_offset.values;
  const Slots found = kalman(slots, varying_ | mask_of({kTransitionOffset, kObservationOffset}),
                             mask_of({kSmoothedMean, kUnknownCount}));
  require(replay::holds(found[kUnknownCount] == 0),
          "{}.posterior_sample: y leaves part of the diffuse state unknown, so the posterior is improper; give that "
          "part a proper prior",
          kFamilyName);
  return found[kSmoothedMean];
}

Tensor LinearGaussianStateSpace::mean() const {
  return over_batch(observations_of(system(), state_path(system(), parameter(kInitialMean), num_steps())), 2);
}

Tensor LinearGaussianStateSpace::variance() const {
  const Tensor variances = observation_variances(system(), parameter(kInitialCovariance), num_steps());
  const Tensor unknown = unknown_observations(system(), parameter(kInitialDiffuse), num_steps());
  return over_batch(unknown.defined() ? at::where(unknown, kInfinity, variances) : variances, 2);
}

Distribution LinearGaussianStateSpace::marginals() const { return Normal(mean(), stddev(), Validate::kNo); }

Tensor LinearGaussianStateSpace::draw(at::IntArrayRef shape, const Generator& generator) const {
  require_proper(*this, "sample");
  constexpr int64_t kBlockSteps = 4096;  // so that a long series need not hold all its states
  State start = initial();
  std::vector<Tensor> blocks;
  for (int64_t first = 0; first < num_steps(); first += kBlockSteps) {
    const int64_t count = std::min(kBlockSteps, num_steps() - first);
    System drawn = window(system(), first, count);
    perturb(drawn, start, like(shape), count, generator);
    const bool is_last = first + count == num_steps();
    const Tensor states = state_path(drawn, start.mean, is_last ? count : count + 1);
    blocks.push_back(observations_of(drawn, states.narrow(-2, 0, count)));
    if (!is_last) start = {states.select(-2, count), at::zeros_like(start.covariance)};
  }
  return at::cat(blocks, -2);
}

}  // namespace credence::dist
