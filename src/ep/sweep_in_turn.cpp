#include <ATen/ATen.h>

#include "core/numbers.h"
#include "ep/sites.h"
#include "simd/calls.h"

namespace credence::propagation {
namespace {

/// Adds [factor_i v_i, last_i]' v_i to `sum` [D + 1, D], for the rows v_i of a block.
class RankUpdate {
 public:
  RankUpdate(int64_t block, int64_t width) : width_(width), left_(block * (width + 1)) {}

  void set(int64_t row, const double* vector, double factor, double last) {
    double* out = &left_[row * (width_ + 1)];
    for (int64_t k = 0; k < width_; ++k) out[k] = factor * vector[k];
    out[width_] = last;
  }
  void add_to(double* sum, const double* vectors, int64_t step, int64_t rows, simd::Triangle wanted) const {
    simd::Product{width_ + 1, rows, width_, width_, {1, width_ + 1, 0}, step, wanted}(sum, left_.data(), vectors, true);
  }

 private:
  int64_t width_;
  std::vector<double> left_;
};

}  // namespace

// Each site changes the covariance C by a multiple of (C x)(C x)'. Within a block of rows those changes are applied
// only to the rows' own C x and x' C x. The whole of C takes them afterwards, as one matrix product.
Natural RegressionSites::sweep_in_turn(const Moments& current, double step) {
  const int64_t count = x_.size(0);
  const int64_t width = x_.size(1);
  const int64_t block = 8 * std::clamp<int64_t>(width / 24, 1, 6);
  const int64_t pitch = width + block;
  const Tensor moments = at::cat({current.covariance(), current.mean.unsqueeze(0)}).contiguous();  // [D + 1, D]
  const Tensor product = at::zeros_like(moments);
  auto* covariance = moments.data_ptr<double>();
  auto* natural = product.data_ptr<double>();
  std::vector<double> columns(width * block);  // the block of x, transposed
  std::vector<double> work(block * pitch);     // row i is C x_i, and then x_j' C x_i for each j
  std::vector<double> means(block);
  std::vector<double> gains(block);
  std::vector<double> factors(block);
  RankUpdate of_moments(block, width);
  RankUpdate of_product(block, width);
  const std::span<const double> inputs = numbers_in(x_);
  for (int64_t first = 0; first < count; first += block) {
    const double* x = &inputs[first * width];
    const int64_t rows = std::min(block, count - first);
    simd::transpose_into(columns.data(), block, x, width, rows, width);
    simd::Product{rows, width, width, pitch, {width, 1, 0}, width}(work.data(), x, covariance);
    simd::Product{rows, width, block, pitch, {pitch, 1, 0}, block}(&work[width], work.data(), columns.data());
    simd::Product{1, width, block, block, {0, 1, 0}, block}(means.data(), covariance + (width * width), columns.data());
    for (int64_t i = 0; i < rows; ++i) {
      double* own = &work[i * pitch];
      for (int64_t j = 0; j < i; ++j) factors[j] = gains[j] * work[(j * pitch) + width + i];
      if (i > 0) simd::Product{1, i, pitch, pitch, {0, 1, 0}, pitch}(own, factors.data(), work.data(), true);
      const double variance = std::max(own[width + i], 0.0);
      const int64_t row = first + i;
      const auto [old_precision, old_shift] = std::pair(precisions_[row], shifts_[row]);
      update(row, 1, &means[i], &variance, step);
      const double added = precisions_[row] - old_precision;
      const double scale = 1 / (1 + (added * variance));
      const double push = (shifts_[row] - old_shift - (added * means[i])) * scale;
      gains[i] = -added * scale;
      for (int64_t j = i + 1; j < rows; ++j) means[j] += push * own[width + j];
      of_moments.set(i, own, gains[i], push);
      of_product.set(i, x + (i * width), precisions_[row], shifts_[row]);
    }
    of_moments.add_to(covariance, work.data(), pitch, rows, simd::Triangle::kFull);
    of_product.add_to(natural, x, width, rows, simd::Triangle::kLower);
  }
  return product_from(product);
}

}  // namespace credence::propagation
