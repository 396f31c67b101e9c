#include "ep/sites.h"

#include <ATen/ATen.h>
#include <credence/math/functions.h>

#include "ep/tilts.h"
#include "simd/kernels.h"

namespace credence::propagation {
namespace {

std::span<const double> numbers_of(const Tensor& tensor) {
  return {tensor.const_data_ptr<double>(), static_cast<size_t>(tensor.numel())};
}

/// out [rows, cols] = a [rows, depth] b [depth, cols] on plain doubles, since a call to ATen would cost more.
struct Product {
  int64_t rows, depth, cols;
  int64_t out_step;  ///< from one row to the next
  simd::Strides a_steps;
  int64_t b_step;
  simd::Triangle wanted = simd::Triangle::kFull;  ///< of out

  void operator()(double* out, const double* a, const double* b, bool accumulate = false) const {
    const simd::Loop loop{.rows = rows,
                          .depth = depth,
                          .cols = cols,
                          .strides = {{{out_step, 0, 1}, a_steps, {0, b_step, 1}}},
                          .row_col = wanted};
    const std::array<void*, 3> data = {out, const_cast<double*>(a), const_cast<double*>(b)};
    simd::matmul_kernel(simd::Type::kDouble)(loop, data.data(), accumulate);
  }
};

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
    Product{width_ + 1, rows, width_, width_, {1, width_ + 1, 0}, step, wanted}(sum, left_.data(), vectors, true);
  }

 private:
  int64_t width_;
  std::vector<double> left_;
};

}  // namespace

RegressionSites::RegressionSites(Tensor x, Tensor y, const EpLikelihood& likelihood)
    : x_(std::move(x)), y_(std::move(y)), targets_(numbers_of(y_)), kind_(likelihood.kind()), sites_(y_.size(0)) {
  if (kind_ != EpLikelihood::Kind::kGaussian) return;
  noise_ = likelihood.scale().square().expand_as(y_).contiguous();
  noises_ = numbers_of(noise_);
}

RegressionSites::Update RegressionSites::update(int64_t row, double mean, double variance) const {
  const Site& old = sites_[row];
  // The approximation's variance over the cavity's. These likelihoods are log-concave, so only rounding can make it 0.
  const double share = std::max(1 - (old.precision * variance), 1e-15);
  const double pull = old.shift - (old.precision * mean);
  const double cavity_variance = variance / share;
  const double cavity_mean = mean - (cavity_variance * pull);
  const double y = targets_[row];
  Update result{};
  if (kind_ == EpLikelihood::Kind::kGaussian) {
    const double total = cavity_variance + noises_[row];
    result.site = {1 / noises_[row], y / noises_[row]};
    result.log_mass = -(math::kLogTwoPi + std::log(total) + ((y - cavity_mean) * (y - cavity_mean) / total)) / 2;
  } else {
    const double sign = (2 * y) - 1;
    const auto tilt_of = kind_ == EpLikelihood::Kind::kProbit ? probit_tilt : logistic_tilt;
    const Tilt tilt = tilt_of(sign * cavity_mean, cavity_variance);
    const double shrinkage = std::max(1 - (cavity_variance * tilt.curvature), 1e-15);
    result.site = {tilt.curvature / shrinkage, ((sign * tilt.slope) + (cavity_mean * tilt.curvature)) / shrinkage};
    result.log_mass = tilt.log_mass;
  }
  result.log_site = result.log_mass + (((cavity_variance * pull * pull) - std::log(share)) / 2);
  return result;
}

// Each site changes the covariance C by a multiple of (C x)(C x)'. Within a block of rows those changes are applied
// only to the rows' own C x and x' C x. The whole of C takes them afterwards, as one matrix product.
Natural RegressionSites::sweep(const Moments& current, double step) {
  const int64_t count = x_.size(0);
  const int64_t width = x_.size(1);
  const int64_t block = 8 * std::clamp<int64_t>(width / 24, 1, 6);
  const int64_t pitch = width + block;
  const Tensor moments = at::cat({current.covariance, current.mean.unsqueeze(0)}).contiguous();  // [D + 1, D]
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
  const std::span<const double> inputs = numbers_of(x_);
  for (int64_t first = 0; first < count; first += block) {
    const double* x = &inputs[first * width];
    const int64_t rows = std::min(block, count - first);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t k = 0; k < width; ++k) columns[(k * block) + i] = x[(i * width) + k];
    }
    Product{rows, width, width, pitch, {width, 1, 0}, width}(work.data(), x, covariance);
    Product{rows, width, block, pitch, {pitch, 1, 0}, block}(&work[width], work.data(), columns.data());
    Product{1, width, block, block, {0, 1, 0}, block}(means.data(), covariance + (width * width), columns.data());
    for (int64_t i = 0; i < rows; ++i) {
      double* own = &work[i * pitch];
      for (int64_t j = 0; j < i; ++j) factors[j] = gains[j] * work[(j * pitch) + width + i];
      if (i > 0) Product{1, i, pitch, pitch, {0, 1, 0}, pitch}(own, factors.data(), work.data(), true);
      const double variance = std::max(own[width + i], 0.0);
      Site& site = sites_[first + i];
      const Site target = update(first + i, means[i], variance).site;
      const Site change = {step * (target.precision - site.precision), step * (target.shift - site.shift)};
      site = {site.precision + change.precision, site.shift + change.shift};
      const double scale = 1 / (1 + (change.precision * variance));
      const double push = (change.shift - (change.precision * means[i])) * scale;
      gains[i] = -change.precision * scale;
      for (int64_t j = i + 1; j < rows; ++j) means[j] += push * own[width + j];
      of_moments.set(i, own, gains[i], push);
      of_product.set(i, x + (i * width), site.precision, site.shift);
    }
    of_moments.add_to(covariance, work.data(), pitch, rows, simd::Triangle::kFull);
    of_product.add_to(natural, x, width, rows, simd::Triangle::kLower);
  }
  const Tensor lower = product.slice(0, 0, width);
  return {lower.tril() + lower.tril(-1).t(), product[width]};
}

RegressionSites::Scores RegressionSites::score(const Tensor& means, const Tensor& variances) const {
  Scores scores{at::empty_like(y_)};
  auto* log_masses = scores.cavity_log_mass.data_ptr<double>();
  const std::span<const double> mean = numbers_of(means);
  const std::span<const double> variance = numbers_of(variances);
  for (int64_t row = 0; row < std::ssize(sites_); ++row) {
    const Update found = update(row, mean[row], variance[row]);
    log_masses[row] = found.log_mass;
    scores.log_sites += found.log_site;
  }
  return scores;
}

}  // namespace credence::propagation
