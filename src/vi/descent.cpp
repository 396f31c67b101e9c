#include "vi/descent.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/replay/primitives.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "training/progress.h"
#include "vi/elbo_gradient.h"

namespace credence::surrogates {
namespace {

constexpr int64_t kRecentreEvery = 50;
constexpr int64_t kMostRefusalsInARow = 200;

/// The mean of a parameter's gradient over the last steps, which is zero at the optimum.
class Drift {
 public:
  Drift(const Parameter& parameter, const std::vector<Tensor>& trainable)
      : index_(std::ranges::find_if(trainable, [&](const Tensor& t) { return t.is_same(parameter.raw()); }) -
               trainable.begin()),
        sums_(parameter.raw().numel()),
        squares_(sums_.size()) {}

  void add(std::span<const Tensor> gradients) {
    if (index_ == gradients.size() || !gradients[index_].defined()) return;
    const double* gradient = gradients[index_].const_data_ptr<double>();
    for (size_t i = 0; i < sums_.size(); ++i) {
      sums_[i] += gradient[i];
      squares_[i] += gradient[i] * gradient[i];
    }
    ++count_;
  }

  /// The coordinate whose mean gradient, times `scale`, is beyond noise and worth a quarter of a standard deviation.
  [[nodiscard]] std::optional<int64_t> unsettled(const Tensor& scale) const {
    if (count_ == 0) return std::nullopt;
    const Tensor mean = at::tensor(sums_) / count_;
    const Tensor error = ((at::tensor(squares_) / count_ - mean.square()).clamp_min(0) / count_).sqrt();
    const auto [most, index] = ((mean.abs() - 5 * error) * scale).max(0);
    return most.item<double>() > 0.25 ? std::optional(index.item<int64_t>()) : std::nullopt;
  }

 private:
  size_t index_;
  std::vector<double> sums_, squares_;
  int64_t count_ = 0;
};

std::vector<Tensor> trainable_of(const Updater& updater, const Surrogate& surrogate) {
  const std::vector<Tensor> own = surrogate.module().parameters();
  std::vector<Tensor> trainable;
  std::ranges::copy_if(updater.parameters(), std::back_inserter(trainable), &Tensor::requires_grad);
  require(!trainable.empty(), "vi: the optimizer has no parameter to train");
  for (const Tensor& parameter : trainable) {
    require(std::ranges::any_of(own, [&](const Tensor& t) { return t.is_same(parameter); }),
            "vi: the optimizer has a parameter of shape {} that is not the surrogate's. To train others too, write a "
            "loop with elbo()",
            parameter.sizes());
  }
  return trainable;
}

/// One attempt at the training.
class Run {
 public:
  Run(const Posterior& posterior, Surrogate& surrogate, Updater& updater, const ViOptions& options, uint64_t seed,
      Replay replay)
      : posterior_(posterior),
        surrogate_(surrogate),
        updater_(updater),
        options_(options),
        steps_(options.steps().value()),
        trainable_(trainable_of(updater, surrogate)),
        inputs_(surrogate.noise_size() == 0 ? 1 : options.samples(), surrogate.noise_size(),
                options.batch_size().value_or(posterior.rows()), posterior.rows(), seed),
        gradient_(posterior, surrogate, trainable_, inputs_, replay),
        loc_drift_(surrogate.loc, trainable_),
        scale_drift_(surrogate.log_scale, trainable_) {}

  /// Nothing if the model's replay proved wrong. `before_step` gets the share of the steps that are done.
  std::optional<Descent> train(const std::function<void(double)>& before_step) {
    std::optional<Progress> progress;
    if (options_.progress().value_or(isatty(STDERR_FILENO) != 0)) progress.emplace();
    const Tensor losses = at::empty({steps_}, at::kDouble);
    double* loss = losses.data_ptr<double>();
    for (int64_t step = 0, next_check = 64, in_a_row = 0; step < steps_; ++step) {
      before_step(static_cast<double>(step) / static_cast<double>(steps_));
      loss[step] = take_step(/*is_late=*/5 * step >= 4 * steps_);
      in_a_row = std::isfinite(loss[step]) ? 0 : in_a_row + 1;
      if (step == next_check || step + 1 == steps_ || in_a_row == kMostRefusalsInARow) {
        if (!gradient_.verify()) return std::nullopt;
        if (step == next_check) next_check *= 8;
      }
      if (in_a_row == kMostRefusalsInARow) {
        throw NumericalError(fmt::format("vi: the loss or its gradient was not finite in {} steps up to step {}.{}",
                                         in_a_row, step, advice()));
      }
      if (options_.adapt() && step % kRecentreEvery == kRecentreEvery - 1) surrogate_.recentre();
      if (progress) {
        progress->update(static_cast<double>(step + 1) / static_cast<double>(steps_),
                         [&] { return fmt::format("step {}/{}  loss {:.6g}", step + 1, steps_, loss[step]); });
      }
    }
    return Descent{.losses = losses, .warnings = objections(losses), .replay = gradient_.model().report()};
  }

 private:
  /// Gives the loss, or infinity if the step had to be left out.
  double take_step(bool is_late) {
    inputs_.advance();
    const std::optional<Updater::Evaluation> first = gradient_.evaluate();
    if (!first) return HUGE_VAL;
    const double loss = *first->loss.const_data_ptr<double>();
    if (is_late) {
      loc_drift_.add(first->gradients);
      scale_drift_.add(first->gradients);
    }
    try {
      updater_.step(trainable_, *first, [this] {
        const std::optional<Updater::Evaluation> again = gradient_.evaluate();
        if (!again) throw NumericalError("the optimizer tried a point that has no finite loss");
        return *again;
      });
    } catch (const NumericalError&) {
      return HUGE_VAL;  // the updater has taken the step back
    }
    return loss;
  }

  [[nodiscard]] std::string advice() const {
    const std::string& refusal = gradient_.model().last_refusal();
    return " Lower the learning rate, or declare each variable with the support on which the model is finite." +
           (refusal.empty() ? "" : " The model last said: " + refusal);
  }

  [[nodiscard]] std::vector<std::string> objections(const Tensor& losses) const {
    std::vector<std::string> warnings;
    const Tensor late = losses.slice(0, steps_ / 2);
    if (const auto count = late.isinf().sum().item<int64_t>(); 100 * count > late.numel()) {
      warnings.push_back(fmt::format("{} of the last {} steps were left out, as their loss was not finite.{}", count,
                                     late.numel(), advice()));
    }
    const Tensor one = at::ones({}, at::kDouble);
    std::optional<int64_t> moving =
        loc_drift_.unsettled(surrogate_.log_scale.is_initialized() ? surrogate_.log_scale.raw().detach().exp() : one);
    if (!moving) moving = scale_drift_.unsettled(one);
    if (moving) {
      warnings.push_back(fmt::format("Training had not converged: the ELBO was still rising along {}. Take more steps.",
                                     posterior_.coordinate_name(*moving)));
    }
    return warnings;
  }

  const Posterior& posterior_;
  Surrogate& surrogate_;
  Updater& updater_;
  const ViOptions& options_;
  int64_t steps_;
  std::vector<Tensor> trainable_;
  StepInputs inputs_;
  ElboGradient gradient_;
  Drift loc_drift_, scale_drift_;
};

}  // namespace

Descent descend(const Posterior& posterior, Surrogate& surrogate, torch::optim::Optimizer& optimizer, Decay decay,
                const ViOptions& options) {
  std::vector<double> rates;
  for (const auto& group : optimizer.param_groups()) {
    if (decay == Decay::kYes) rates.push_back(group.options().get_lr());
  }
  const auto set_rates = [&](double share) {
    for (size_t i = 0; i < rates.size(); ++i)
      optimizer.param_groups()[i].options().set_lr(rates[i] * (1 + std::cos(std::numbers::pi * share)) / 2);
  };
  std::vector<std::pair<Tensor, Tensor>> saved;
  for (const auto& tensors : {surrogate.module().parameters(), surrogate.module().buffers()}) {
    for (const Tensor& tensor : tensors) saved.emplace_back(tensor.detach(), tensor.detach().clone());
  }
  const uint64_t seed = replay::draw_seed(options.generator());
  Updater updater(optimizer, /*may_fuse=*/true);
  updater.refresh();
  std::optional<Descent> result = Run(posterior, surrogate, updater, options, seed, options.replay()).train(set_rates);
  if (result) return std::move(*result);

  // What was learnt from a wrong replay goes, and with it the optimizer's moments.
  for (const auto& [live, copy] : saved) live.copy_(copy);
  optimizer.state().clear();
  updater.refresh();
  result = Run(posterior, surrogate, updater, options, seed, Replay::kNo).train(set_rates);
  result.value().replay.eager_reason = "a replay differed from the model's own code, so training was done again";
  return std::move(*result);
}

}  // namespace credence::surrogates
