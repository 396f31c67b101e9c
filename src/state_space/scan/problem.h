#pragma once

#include <array>
#include <cstdint>
#include <vector>

// The Kalman scan over raw float64 memory. Nothing in this folder knows LibTorch.
namespace credence::state_space::scan {

/// Everything that a scan may read or write.
enum Slot : uint8_t {
  // The model, in the order of the distribution's parameters, and the data.
  kTransition,
  kTransitionCovariance,
  kObservation,
  kObservationCovariance,
  kTransitionOffset,
  kObservationOffset,
  kInitialMean,
  kInitialCovariance,
  kInitialDiffuse,
  kSeries,
  kReadout,
  // The gradients of an objective in the first four results. If none is given, the objective is the total.
  kTotalWeight,
  kTermsWeight,
  kNextMeanWeight,
  kNextCovarianceWeight,
  // The results, which start as zeros if they are sums or gradients.
  kTotal,
  kTerms,
  kNextMean,
  kNextCovariance,
  kNextDiffuse,
  kFilteredMean,
  kFilteredCovariance,
  kPredictedMean,
  kPredictedCovariance,
  kSmoothedMean,
  kSmoothedCovariance,
  kUnknownCount,  ///< of diffuse directions that the data do not determine
  kFirstGradient,
  kSlotCount = kFirstGradient + kReadout,
};

constexpr Slot gradient_of(int input) { return static_cast<Slot>(kFirstGradient + input); }

/// The inputs that covariances depend on.
inline constexpr std::array kCovarianceInputs = {
    kTransition,        kTransitionCovariance, kObservation, kObservationCovariance,
    kInitialCovariance, kInitialDiffuse,       kReadout};

/// The matrices, vectors or numbers of one series. `step` is 0 if they do not vary.
struct Array {
  double* data = nullptr;
  int64_t step = 0;
  int64_t row = 0;
  int64_t col = 0;

  explicit operator bool() const { return data != nullptr; }
  double& operator()(int64_t t, int64_t i = 0, int64_t j = 0) const { return data[(t * step) + (i * row) + (j * col)]; }
};

/// The arrays of a batch of series.
struct Field {
  Array first;
  std::vector<int64_t> batch_strides;
  int64_t copy_stride = 0;  ///< a gradient that series share has a copy for each thread's share of the work
};

struct Problem {
  int64_t steps = 0;
  int64_t states = 0;
  int64_t observations = 0;
  int64_t diffuse_columns = 0;
  int64_t readouts = 0;
  std::vector<int64_t> batch;
  /// The batch shape of the covariances among the results: as long as `batch`, with ones where series share them.
  std::vector<int64_t> covariance_batch;
  /// The precision to which the results will be rounded, if it is coarser than float64's.
  double rounding = 0;
  std::array<Field, kSlotCount> fields;

  [[nodiscard]] bool has(Slot slot) const { return static_cast<bool>(fields[slot].first); }
  [[nodiscard]] int64_t offset(Slot slot, int64_t series) const;
  /// Whether it is the first of the series that share a covariance among the results.
  [[nodiscard]] bool leads(int64_t series) const;
};

/// Series that are filtered together, one in each lane, since they have the same covariances.
struct Task {
  const Problem& problem;
  const std::vector<int64_t>& series;
  int64_t copy;

  [[nodiscard]] int64_t size() const { return std::ssize(series); }
  /// Null if the slot is not in use.
  [[nodiscard]] Array array(Slot slot, int64_t lane = 0) const;
  /// For each lane; empty if the slot is not in use.
  [[nodiscard]] std::vector<Array> arrays(Slot slot) const;
  /// For the lanes that lead.
  [[nodiscard]] std::vector<Array> leading_arrays(Slot slot) const;
};

/// The series of each task. Gradients must be told apart as well as values: `separate` lists, for inputs that need a
/// gradient, the strides of their batch if it were contiguous.
std::vector<std::vector<int64_t>> plan(const Problem& problem, const std::vector<std::vector<int64_t>>& separate);

/// Fills the results that the problem has.
void run(const Task& task);

}  // namespace credence::state_space::scan
