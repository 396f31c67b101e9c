#include "vi/step_inputs.h"

#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/replay/primitives.h>

#include <algorithm>

#include "training/shuffle.h"

namespace credence::surrogates {

StepInputs::StepInputs(int64_t samples, int64_t noise_size, int64_t batch_size, int64_t total_rows, uint64_t seed)
    : generator_(make_generator(seed)),
      noise_(at::zeros({samples, noise_size}, at::kDouble)),
      stock_(at::empty({1 + 4096 / (1 + noise_.numel()), (samples + 1) / 2 * noise_size}, at::kDouble)),
      next_noise_(stock_.size(0)),
      order_(batch_size < total_rows ? total_rows : 0),
      next_row_(total_rows) {
  if (!order_.empty()) rows_ = at::arange(batch_size, at::kLong);
}

void StepInputs::advance() {
  if (noise_.numel() > 0) advance_noise();
  if (rows_.defined()) advance_rows();
}

void StepInputs::advance_noise() {
  if (next_noise_ == stock_.size(0)) {
    stock_ = normal_noise(stock_, generator_);
    next_noise_ = 0;
  }
  const int64_t fresh = stock_.size(1);
  const double* from = stock_.const_data_ptr<double>() + fresh * next_noise_++;
  double* mirrored = std::copy_n(from, fresh, noise_.data_ptr<double>());
  std::transform(from, from + (noise_.numel() - fresh), mirrored, std::negate());
}

// Each pass has its own order, and leaves out the rows that do not fill a batch.
void StepInputs::advance_rows() {
  if (next_row_ + rows_.numel() > std::ssize(order_)) {
    shuffle_rows(order_, replay::draw_seed(generator_));
    next_row_ = 0;
  }
  std::copy_n(order_.begin() + next_row_, rows_.numel(), rows_.data_ptr<int64_t>());
  next_row_ += rows_.numel();
}

}  // namespace credence::surrogates
