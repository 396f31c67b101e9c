#include "ep/sites.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/math/functions.h>

#include <numeric>

#include "core/numbers.h"
#include "simd/calls.h"

namespace credence::propagation {
namespace {

constexpr int64_t kMostTileRows = 240;
using TileColumn = std::array<double, kMostTileRows>;

/// The distribution of a row's f with its own site taken out.
struct Cavity {
  Cavity(double precision, double shift, double marginal_mean, double marginal_variance)
      // These likelihoods are log-concave, so only rounding can make the share 0.
      : share(std::max(1 - (precision * marginal_variance), 1e-15)),
        pull(shift - (precision * marginal_mean)),
        variance(marginal_variance / share),
        mean(marginal_mean - (variance * pull)) {}

  double share;  // the approximation's variance over this one
  double pull;
  double variance;
  double mean;
};

}  // namespace

/// Some rows of x, transposed so that vectors run along them, with one thread's working memory.
class RegressionSites::Tile {
 public:
  Tile(const Tensor& x, int64_t most, double* sums)
      : x_(x.const_data_ptr<double>()),
        width_(x.size(1)),
        pitch_(most),
        sums_(sums),
        memory_(at::empty({(2 * width_) + 1, most}, at::kDouble)),
        columns_(memory_.data_ptr<double>()),
        work_(columns_ + (width_ * most)) {}

  void load(int64_t first_row, int64_t rows) {
    first = first_row, count = rows;
    simd::transpose_into(columns_, pitch_, x_ + (first * width_), width_, count, width_);
  }

  /// Finds the mean and variance of each row's f.
  void project(const Moments& current) {
    const auto* lower = current.scale_tril.const_data_ptr<double>();
    simd::Product{1, width_, count, 0, {0, 1, 0}, pitch_}(means.data(), current.mean.const_data_ptr<double>(),
                                                          columns_);
    simd::Product{width_, width_, count, pitch_, {1, width_, 0}, pitch_, simd::Triangle::kFull, simd::Triangle::kUpper}(
        work_, lower, columns_);
    simd::run_kernel(simd::fold_kernel(simd::Type::kDouble, simd::Fold::kSum, 2, 0, false),
                     {.depth = width_, .cols = count, .strides = {{{0, 0, 1}, {0, pitch_, 1}, {0, pitch_, 1}}}}, false,
                     variances.data(), work_, work_);
  }

  /// Adds the rows' sites, out of all those given, to the sums.
  void add(const std::vector<double>& precisions, const std::vector<double>& shifts) {
    simd::run_kernel(simd::map_kernel(simd::Type::kDouble, simd::Map::kMul, 0),
                     {.rows = width_, .cols = count, .strides = {{{pitch_, 0, 1}, {pitch_, 0, 1}, {0, 0, 1}}}}, false,
                     work_, columns_, &precisions[first]);
    std::copy_n(&shifts[first], count, work_ + (width_ * pitch_));
    simd::Product{width_ + 1, count, width_, width_, {pitch_, 1, 0}, width_, simd::Triangle::kLower}(
        sums_, work_, x_ + (first * width_), true);
  }

  /// Adds a number to the first of the sums.
  void add(double number) { *sums_ += number; }

  int64_t first = 0;
  int64_t count = 0;
  TileColumn means;
  TileColumn variances;

 private:
  const double* x_;
  int64_t width_;
  int64_t pitch_;
  double* sums_;
  Tensor memory_;
  double* columns_;  // [D, pitch]
  double* work_;     // [D + 1, pitch]
};

RegressionSites::RegressionSites(Tensor x, Tensor y, const EpLikelihood& likelihood)
    : x_(std::move(x)), y_(std::move(y)), targets_(numbers_in(y_)), kind_(likelihood.kind()) {
  flatten();
  if (kind_ != EpLikelihood::Kind::kGaussian) return;
  noise_ = likelihood.scale().square().expand_as(y_).contiguous();
  noises_ = numbers_in(noise_);
}

void RegressionSites::flatten() {
  precisions_.assign(targets_.size(), 0);
  shifts_.assign(targets_.size(), 0);
}

Tensor RegressionSites::for_each_tile(const std::function<void(Tile&)>& work) const {
  constexpr int64_t kProductsForThread = 200'000;
  constexpr int64_t kProductsForTilt = 200;
  const int64_t count = x_.size(0);
  const int64_t width = x_.size(1);
  const int64_t most = width > 8 ? kMostTileRows / 3 : kMostTileRows;
  const int64_t tiles = (count + most - 1) / most;
  const int64_t useful = std::min(count * ((width * width) + kProductsForTilt) / kProductsForThread, tiles);
  const int64_t shares = std::clamp<int64_t>(useful, 1, at::get_num_threads());
  const Tensor sums = at::zeros({shares, width + 1, width}, at::kDouble);
  at::parallel_for(0, shares, 1, [&](int64_t begin, int64_t end) {
    for (int64_t share = begin; share < end; ++share) {
      Tile tile(x_, most, sums.data_ptr<double>() + (share * sums.stride(0)));
      for (int64_t index = share * tiles / shares; index < (share + 1) * tiles / shares; ++index) {
        tile.load(index * most, std::min(most, count - (index * most)));
        work(tile);
      }
    }
  });
  return shares == 1 ? sums[0] : sums.sum(0);
}

Natural RegressionSites::product_from(const Tensor& sums) {
  const int64_t width = sums.size(1);
  auto* matrix = sums.data_ptr<double>();
  for (int64_t i = 0; i < width; ++i) {
    for (int64_t j = 0; j < i; ++j) matrix[(j * width) + i] = matrix[(i * width) + j];
  }
  return {sums.narrow(0, 0, width), sums[width]};
}

void RegressionSites::update(int64_t first, int64_t count, const double* means, const double* variances, double step) {
  double* precisions = &precisions_[first];
  double* shifts = &shifts_[first];
  const double* y = &targets_[first];
  const auto move = [&](int64_t i, double precision, double shift) {
    precisions[i] += step * (precision - precisions[i]);
    shifts[i] += step * (shift - shifts[i]);
  };
  if (kind_ == EpLikelihood::Kind::kGaussian) {
    for (int64_t i = 0; i < count; ++i) move(i, 1 / noises_[first + i], y[i] / noises_[first + i]);
    return;
  }
  TileColumn centres{};  // of the cavities, towards each row's class
  TileColumn spreads{};
  TileColumn slopes;
  TileColumn curvatures;
  for (int64_t i = 0; i < count; ++i) {
    const Cavity cavity(precisions[i], shifts[i], means[i], variances[i]);
    centres[i] = ((2 * y[i]) - 1) * cavity.mean;
    spreads[i] = cavity.variance;
  }
  simd::tilt(link_of(kind_), centres.data(), spreads.data(), count, {nullptr, slopes.data(), curvatures.data()});
  for (int64_t i = 0; i < count; ++i) {
    const double gain = 1 / std::max(1 - (spreads[i] * curvatures[i]), 1e-15);
    move(i, curvatures[i] * gain, ((2 * y[i]) - 1) * (slopes[i] + (centres[i] * curvatures[i])) * gain);
  }
}

Natural RegressionSites::expand_about_zero() {
  if (kind_ != EpLikelihood::Kind::kGaussian) {
    const double zero = 0;
    double slope = 0;
    double curvature = 0;
    simd::tilt(link_of(kind_), &zero, &zero, 1, {nullptr, &slope, &curvature});
    std::ranges::fill(precisions_, curvature);
    std::ranges::transform(targets_, shifts_.begin(), [&](double y) { return ((2 * y) - 1) * slope; });
  }
  return product_from(for_each_tile([&](Tile& tile) { tile.add(precisions_, shifts_); }));
}

Natural RegressionSites::sweep_together(const Moments& current, double step) {
  return product_from(for_each_tile([&](Tile& tile) {
    tile.project(current);
    update(tile.first, tile.count, tile.means.data(), tile.variances.data(), step);
    tile.add(precisions_, shifts_);
  }));
}

RegressionSites::Scores RegressionSites::score(const Moments& current) const {
  const Tensor all = at::empty_like(y_);
  const Tensor sums = for_each_tile([&](Tile& tile) {
    tile.project(current);
    double* log_masses = all.data_ptr<double>() + tile.first;
    double total = 0;
    for (int64_t i = 0, row = tile.first; i < tile.count; ++i, ++row) {
      const Cavity cavity(precisions_[row], shifts_[row], tile.means[i], tile.variances[i]);
      total += ((cavity.variance * cavity.pull * cavity.pull) - std::log(cavity.share)) / 2;
      tile.means[i] = ((2 * targets_[row]) - 1) * cavity.mean;
      tile.variances[i] = cavity.variance;
      if (kind_ != EpLikelihood::Kind::kGaussian) continue;
      const double variance = cavity.variance + noises_[row];
      const double residual = targets_[row] - cavity.mean;
      log_masses[i] = -(math::kLogTwoPi + std::log(variance) + (residual * residual / variance)) / 2;
    }
    if (TileColumn unused; kind_ != EpLikelihood::Kind::kGaussian)
      simd::tilt(link_of(kind_), tile.means.data(), tile.variances.data(), tile.count,
                 {log_masses, unused.data(), unused.data()});
    tile.add(std::accumulate(log_masses, log_masses + tile.count, total));
  });
  return {all, *sums.const_data_ptr<double>()};
}

}  // namespace credence::propagation
