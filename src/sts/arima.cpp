#include <credence/core/error.h>
#include <credence/sts/arima.h>

#include <bit>

#include "sts/pieces.h"

namespace credence::sts {
namespace {

/// The coefficients of the autoregression with these partial autocorrelations, by the Durbin-Levinson recursion.
Tensor from_partials(const Tensor& partials) {
  Tensor coefficients = partials.narrow(-1, 0, 1);
  for (int64_t i = 1; i < partials.sizes().back(); ++i) {
    const Tensor next = partials.narrow(-1, i, 1);
    coefficients = at::cat({coefficients - next * coefficients.flip(-1), next}, -1);
  }
  return coefficients;
}

/// polynomial(B) (1 - coefficients[0] B^lag - coefficients[1] B^(2 lag) - ...), with the constant terms first.
Tensor times_lags(const Tensor& polynomial, const Tensor& coefficients, int64_t lag) {
  const int64_t order = coefficients.sizes().back();
  const int64_t size = polynomial.sizes().back() + (order * lag);
  Tensor product = placed(polynomial, 0, size);
  for (int64_t i = 0; i < order; ++i)
    product = product - coefficients.narrow(-1, i, 1) * placed(polynomial, (i + 1) * lag, size);
  return product;
}

/// One side of the model, "ar" or "ma".
Tensor side_polynomial(const Values& values, const std::string& side, int64_t period, const at::TensorOptions& like) {
  Tensor polynomial = at::ones({1}, like);
  for (const auto& [name, lag] : {std::pair(side, int64_t{1}), std::pair("seasonal_" + side, period)}) {
    if (const Tensor* partials = values.find(name + "_partials"))
      polynomial = times_lags(polynomial, from_partials(*partials), lag);
  }
  return polynomial;
}

/// The sum of transition^k covariance transition^k' over k below 2^doublings.
Tensor stationary_covariance(Tensor transition, Tensor covariance, int doublings) {
  for (int i = 0; i < doublings; ++i) {
    covariance = covariance + transition.matmul(covariance).matmul(transition.mT());
    transition = transition.matmul(transition);
  }
  return 0.5 * (covariance + covariance.mT());
}

}  // namespace

ArimaImpl::ArimaImpl(const ArimaOptions& options) : options(options) {
  const auto& o = options;
  for (const auto& [name, order] :
       {std::pair("ar", o.ar()), std::pair("differences", o.differences()), std::pair("ma", o.ma()),
        std::pair("seasonal_ar", o.seasonal_ar()), std::pair("seasonal_differences", o.seasonal_differences()),
        std::pair("seasonal_ma", o.seasonal_ma())}) {
    require(order >= 0 && order <= kMostStates, "Arima: {} is {}; it must be from 0 to {}", name, order, kMostStates);
  }
  const int64_t least = o.seasonal_ar() + o.seasonal_differences() + o.seasonal_ma() > 0 ? 2 : 1;
  require(o.period() >= least && o.period() <= kMostStates, "Arima: period is {}; it must be from {} to {}", o.period(),
          least, kMostStates);
  require(lags() + arma_states() <= kMostStates, "Arima: the orders need {} states; at most {} are allowed",
          lags() + arma_states(), kMostStates);
  ArimaImpl::reset();
}

void ArimaImpl::reset() {
  noise_scale = declare("noise_scale", bijectors::Exp());
  if (options.ar() > 0) ar_partials = declare("ar_partials", bijectors::Tanh());
  if (options.ma() > 0) ma_partials = declare("ma_partials", bijectors::Tanh());
  if (options.seasonal_ar() > 0) seasonal_ar_partials = declare("seasonal_ar_partials", bijectors::Tanh());
  if (options.seasonal_ma() > 0) seasonal_ma_partials = declare("seasonal_ma_partials", bijectors::Tanh());
  if (options.constant()) mean = declare("mean");
}

std::string ArimaImpl::describe() const {
  std::string text = fmt::format("{}, {}, {}", options.ar(), options.differences(), options.ma());
  if (options.period() == 1) return text;
  return fmt::format("{}, seasonal=({}, {}, {}), period={}", text, options.seasonal_ar(),
                     options.seasonal_differences(), options.seasonal_ma(), options.period());
}

std::string ArimaImpl::kind() const {
  return lags() + options.ma() + options.seasonal_ma() == 0 ? "autoregressive" : "arima";
}

int64_t ArimaImpl::lags() const { return options.differences() + (options.seasonal_differences() * options.period()); }

int64_t ArimaImpl::arma_states() const {
  return std::max(options.ar() + (options.seasonal_ar() * options.period()),
                  options.ma() + (options.seasonal_ma() * options.period()) + 1);
}

std::vector<Unknown> ArimaImpl::unknowns(const Units& units) const {
  std::vector<Unknown> all = {Unknown::scale(noise_scale, 0.7 * units.change)};
  const auto add = [&](const Parameter& partials, int64_t order, double first) {
    if (order == 0) return;
    const Tensor start = first * first_of(order, units.change.options());
    all.push_back(Unknown::correlation(partials, start.expand(concatenate(units.change.sizes(), {order}))));
  };
  // With no correlation at the start, it could not be told from the observation noise.
  add(ar_partials, options.ar(), lags() == 0 ? 0.5 : 0.1);
  add(ma_partials, options.ma(), 0);
  add(seasonal_ar_partials, options.seasonal_ar(), 0.1);
  add(seasonal_ma_partials, options.seasonal_ma(), 0);
  if (!options.constant()) return all;
  const bool is_slope = options.differences() + options.seasonal_differences() == 1;
  const Tensor start = lags() == 0 ? units.mean : units.mean_change * (is_slope ? lags() : 0);
  const Tensor size = lags() == 0 ? intercept_size(units) : start.hypot(units.change);
  all.push_back(Unknown::real(mean, start, units.change, 2.5 * size));
  return all;
}

Tensor ArimaImpl::loading(const at::TensorOptions& like) const {
  Tensor arma = first_of(arma_states(), like);
  if (lags() == 0) return arma;
  const Tensor one = at::ones({1}, like);
  Tensor differences = one;
  for (int64_t i = 0; i < options.differences(); ++i) differences = times_lags(differences, one, 1);
  for (int64_t i = 0; i < options.seasonal_differences(); ++i)
    differences = times_lags(differences, one, options.period());
  return at::cat({-differences.slice(0, 1), arma});
}

Dynamics ArimaImpl::dynamics(const Values& values, const at::TensorOptions& like) const {
  // Harvey's form: state i is what the past has already settled of the value i steps ahead.
  const int64_t size = arma_states();
  const Tensor ar = side_polynomial(values, "ar", options.period(), like);
  const Tensor noise =
      values["noise_scale"].unsqueeze(-1) * placed(side_polynomial(values, "ma", options.period(), like), 0, size);
  const Tensor covariance = noise.unsqueeze(-1) * noise.unsqueeze(-2);
  const bool has_ar = ar.sizes().back() > 1;
  Tensor transition = shift_on(size, like).mT();
  if (has_ar) transition = transition - placed(ar.slice(-1, 1), 0, size).unsqueeze(-1) * first_of(size, like);
  // A moving average forgets within `size` steps. 2^24 steps cover any root that lies 1e-6 outside the unit circle.
  const int doublings = has_ar ? 24 : static_cast<int>(std::bit_width(static_cast<uint64_t>(size - 1)));

  const int64_t states = lags() + size;
  Dynamics result{
      .transition = placed_block(transition, lags(), states),
      .covariance = placed_block(covariance, lags(), states),
      .initial_covariance = placed_block(stationary_covariance(transition, covariance, doublings), lags(), states),
      .diffuse = lags()};
  if (lags() == 0) return result;
  const Tensor latest = first_of(states, like);
  result.transition =
      result.transition + (placed_block(shift_on(lags(), like), 0, states) + latest.unsqueeze(1) * loading(like));
  if (options.constant()) result.drift = values["mean"].unsqueeze(-1) * latest;
  return result;
}

Effect ArimaImpl::effect(const Values& values, const Steps& steps) const {
  return {.loading = loading(steps.index.options()).unsqueeze(0),
          .offset = options.constant() ? values["mean"].unsqueeze(-1) : Tensor()};
}

Values ArimaImpl::derived(const Values& values) const {
  Values coefficients;
  for (const std::string name : {"ar", "ma", "seasonal_ar", "seasonal_ma"}) {
    if (const Tensor* partials = values.find(name + "_partials"))
      coefficients.set(name, from_partials(*partials) * (name.ends_with("ma") ? -1 : 1));
  }
  return coefficients;
}

}  // namespace credence::sts
