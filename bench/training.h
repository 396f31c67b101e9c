#pragma once

#include <credence/credence.h>

#include "clock.h"

// The ways to train that steps.cpp and the train suite both time.
namespace credence::bench {

inline constexpr double kLearningRate = 1e-3;

struct Sizes {
  int64_t rows = 0;
  int64_t batch = 0;
  int64_t size = 0;

  [[nodiscard]] Tensor draw_rows(at::Device device = at::kCPU) const {
    return batch >= rows ? torch::arange(rows, device)
                         : torch::randint(rows, {batch}, at::dtype(at::kLong).device(device));
  }
};

struct FitTimes {
  double us_per_step = std::numeric_limits<double>::infinity();
  double first_epoch_seconds = 0;
  double replayed_share = 0;
};

/// The best of five stretches of whole epochs, after those that include compiling. A short last batch counts as
/// its share of a step.
inline FitTimes time_fit(const Sequential& model, const Tensor& x, const Tensor& y, const Sizes& sizes,
                         double stretch_seconds) {
  FitTimes times;
  int stretches = 0;
  int64_t start_epoch = 0;
  double start_seconds = 0;
  const int64_t warm_up = x.is_cpu() ? 0 : kDeviceWarmUp;
  const auto watch = [&](EpochEnd& end) {
    const double seconds = end.history.seconds - start_seconds;
    if (end.epoch == 0) times.first_epoch_seconds = seconds;
    if (end.epoch < warm_up || (end.epoch > warm_up && seconds < stretch_seconds)) return;
    const double steps = static_cast<double>((end.epoch - start_epoch) * sizes.rows) / static_cast<double>(sizes.batch);
    if (end.epoch > warm_up) times.us_per_step = std::min(times.us_per_step, 1e6 * seconds / steps);
    start_epoch = end.epoch;
    start_seconds = end.history.seconds;
    end.stop = ++stretches > 5;
  };
  const auto options = FitOptions().epochs(1'000'000'000).batch_size(sizes.batch).learning_rate(kLearningRate);
  const History history = fit(model, x, y, FitOptions(options).progress(false).on_epoch_end(watch));
  times.replayed_share = static_cast<double>(history.replayed_steps) / static_cast<double>(history.steps);
  return times;
}

/// From the indices of a batch's rows to its loss.
using RowsToLoss = std::function<Tensor(const Tensor&)>;

inline Batch batch_at(const Tensor& x, const Tensor& y, const Tensor& rows) {
  const Tensor inputs = x.index_select(0, rows);
  return {inputs, y.is_same(x) ? inputs : y.defined() ? y.index_select(0, rows) : y, rows};
}

inline RowsToLoss objective_of(const Sequential& model, const Tensor& x, const Tensor& y,
                               const LossOptions& options = {}) {
  return [=](const Tensor& rows) { return loss(model, batch_at(x, y, rows), options).total; };
}

/// A step of a hand-written loop. It gives the loss.
inline Tensor take_step(torch::optim::Optimizer& optimizer, const RowsToLoss& objective, const Tensor& rows) {
  optimizer.zero_grad();
  const Tensor value = objective(rows);
  value.backward();
  optimizer.step();
  return value.detach();
}

}  // namespace credence::bench
