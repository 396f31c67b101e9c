#include "state_space/scan/report.h"

#include <cmath>

namespace credence::state_space::scan {

Report::Report(const Task& task, const Start& start, Slot mean, Slot covariance, int64_t size)
    : size_(size),
      states_(task.problem.states),
      start_(start),
      // Rounding moves each correlation by less than that precision, so this keeps every eigenvalue from going
      // negative.
      inflation_(1 + (static_cast<double>(size - 1) * task.problem.rounding)),
      means_(task.arrays(mean)),
      covariances_(task.leading_arrays(covariance)),
      lanes_(size, start.belief.lanes.stride()),
      lanes_transposed_(lanes_.stride(), size),
      covariance_(size, size) {}

void Report::write(int64_t t, const Estimate* estimate, const Operator* readout, const std::vector<Array>& diffuse) {
  if (!wants_covariance()) return repeat(t);
  // A variance that rounding has made negative is zero.
  for (int64_t i = 0; i < size_; ++i) {
    if (covariance_[i][i] < 0) cross_out(covariance_, i, size_);
  }
  if (estimate != nullptr) {
    kernels_.transpose(lanes_transposed_, lanes_, padded(size_), lanes_.stride());
    multiply(Product::kAddLower, covariance_, lanes_.from(0, estimate->series),
             lanes_transposed_.from(estimate->series), size_, estimate->known, padded(size_));
  }
  if (estimate != nullptr && estimate->known < estimate->directions) {
    const Rows unknown = lanes_.from(0, estimate->series + estimate->known);
    const int64_t count = estimate->directions - estimate->known;
    drop_rounding_errors(unknown, count, readout);
    if (diffuse.empty()) mark_infinite(unknown, count);
    for (const Array& out : diffuse) {
      for (int64_t i = 0; i < size_; ++i) std::copy_n(unknown[i], count, &out(t, i));
    }
  }
  kernels_.mirror(covariance_, padded(size_));
  for (int64_t i = 0; i < size_; ++i) covariance_[i][i] *= inflation_;
  repeat(t);
}

void Report::repeat(int64_t t) const {
  for (int64_t s = 0; s < std::ssize(means_); ++s) {
    for (int64_t i = 0; i < size_; ++i) means_[s](t, i) = lanes_[i][s];
  }
  for (const Array& out : covariances_) copy({&out(t), out.row}, covariance_, size_, size_);
}

void Report::drop_rounding_errors(Rows unknown, int64_t count, const Operator* readout) const {
  const double most = largest(unknown, size_, count);
  for (int64_t i = 0; i < size_; ++i) {
    const double terms = readout != nullptr ? start_.direction_size * start_.size_of(readout->row(i), states_)
                                            : std::max(start_.direction_size, most);
    std::replace_if(unknown[i], unknown[i] + count, [=](double x) { return std::abs(x) <= kNegligible * terms; }, 0.0);
  }
}

void Report::mark_infinite(Rows unknown, int64_t count) const {
  std::vector<double> norms(size_);
  for (int64_t i = 0; i < size_; ++i) {
    norms[i] = std::sqrt(dot(unknown[i], unknown[i], count));
    for (int64_t j = 0; j <= i && norms[i] > 0; ++j) {
      const double shared = dot(unknown[i], unknown[j], count);
      if (std::abs(shared) > kNegligible * norms[i] * norms[j]) covariance_[i][j] = std::copysign(HUGE_VAL, shared);
    }
  }
}

}  // namespace credence::state_space::scan
