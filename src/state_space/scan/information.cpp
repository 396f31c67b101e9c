#include "state_space/scan/information.h"

namespace credence::state_space::scan {

void Estimate::apply(Rows lanes, int64_t count) const {
  constexpr int64_t kBlock = 48;
  const Matrix old(std::min(count, kBlock), directions, Matrix::Fill::kNothing);
  for (int64_t first = 0; first < count && directions > 0; first += kBlock) {
    const int64_t rows = std::min(kBlock, count - first);
    for (int64_t i = 0; i < rows; ++i) {
      std::copy_n(lanes[first + i] + series, directions, old[i]);
      std::fill_n(lanes[first + i] + series, directions, 0.0);
    }
    multiply(Product::kAdd, {lanes[first], lanes.stride}, old, change, rows, directions, change.stride());
  }
}

Information::Information(const Start& start, int64_t series, const Reach* reach)
    : series_(series),
      directions_(start.directions),
      width_(padded(series + directions_)),
      vague_(std::ssize(start.vague_variances)),
      known_(vague_),
      knowable_(directions_),
      weight_size_(start.loading_size * start.direction_size),
      basis_(directions_, directions_),
      equations_(directions_, width_),
      variances_(start.vague_variances),
      row_(zeros(series + padded(directions_))) {
  variances_.resize(directions_);
  for (int64_t j = 0; j < directions_; ++j) basis_[j][j] = 1;
  for (int64_t j = 0; j < known_; ++j) equations_[j][series_ + j] = 1;
  if (reach == nullptr) return;
  double* weights = row_.data() + series_;
  for (int64_t j = vague_; j < vague_ + reach->rank; ++j) {
    kernels_.combine(weights, reach->span[j - vague_], basis_.from(vague_), directions_ - vague_, basis_.stride());
    const double norm = std::sqrt(dot(weights + j, weights + j, directions_ - j));
    if (norm > 0) align(weights, j, norm);
  }
  knowable_ = vague_ + reach->rank;
}

Information::Innovation Information::add(const double* errors, double variance) {
  double* weights = row_.data() + series_;
  std::copy_n(errors, series_, row_.data());
  kernels_.combine(weights, errors + series_, basis_, directions_, basis_.stride());
  least_variance_ = std::min(least_variance_, variance);
  double pivot = 0;
  if (known_ < directions_) {
    weight_size_ = std::max(weight_size_, largest({weights + vague_, 0}, 1, directions_ - vague_));
    const double norm = std::sqrt(dot(weights + known_, weights + known_, knowable_ - known_));
    if (norm > kNegligible * weight_size_) pivot = align(weights, known_, norm);
    std::fill(weights + known_, weights + directions_, 0.0);
    weights[known_] = pivot;
  }
  variance = kernels_.rotate(row_.data(), variance, equations_, variances_.data(), series_, known_, width_);
  if (pivot != 0) {
    least_pivot_ = std::min(least_pivot_, std::abs(pivot));
    for (int64_t lane = 0; lane < series_; ++lane) equations_[known_][lane] = row_[lane] / pivot;
    equations_[known_][series_ + known_] = 1;
    variances_[known_++] = variance / (pivot * pivot);
  }
  return {row_.data(), variance, std::abs(pivot)};
}

double Information::align(double* weights, int64_t first, double norm) {
  // A Householder reflection. With the largest weight first, it leaves alone the coordinates that have none.
  double* mirror = weights + first;
  const int64_t count = knowable_ - first;
  const int64_t heaviest =
      std::ranges::max_element(mirror, mirror + count, {}, [](double x) { return std::abs(x); }) - mirror;
  std::swap(mirror[0], mirror[heaviest]);
  const double pivot = -std::copysign(norm, mirror[0]);
  mirror[0] -= pivot;
  for (int64_t i = 0; i < directions_; ++i) {
    double* row = basis_[i] + first;
    std::swap(row[0], row[heaviest]);
    const double factor = dot(row, mirror, count) / (pivot * mirror[0]);
    for (int64_t j = 0; j < count; ++j) row[j] += factor * mirror[j];
  }
  return pivot;
}

Matrix Information::solve() const {
  Matrix solution(directions_, width_);
  for (int64_t j = known_; j < directions_; ++j) solution[j][series_ + j] = 1;
  for (int64_t j = known_ - 1; j >= 0; --j) {
    double* row = solution[j];
    kernels_.combine(row, equations_[j] + series_ + j + 1, solution.from(j + 1), known_ - j - 1, width_);
    for (int64_t lane = 0; lane < series_; ++lane) row[lane] += equations_[j][lane];
    for (int64_t lane = 0; lane < width_; ++lane) row[lane] = -row[lane];
    row[series_ + j] = std::sqrt(variances_[j]);
  }
  return solution;
}

Estimate Information::estimate() const {
  Estimate estimate{series_, directions_, known_, Matrix(directions_, width_)};
  multiply(Product::kSet, estimate.change, basis_, solve(), directions_, directions_, width_);
  return estimate;
}

bool Information::doubts(const Estimate& estimate) const {
  if (known_ < directions_ && least_pivot_ < 1e-2 * weight_size_) return true;
  // Loadings that are all rounding error cannot add up to one of this size.
  const double sure = 1e4 * kNegligible * weight_size_;
  for (int64_t j = vague_; j < directions_; ++j) {
    const double* root = estimate.change[j] + series_;
    if (dot(root, root, known_) * sure * sure > least_variance_) return true;
  }
  return false;
}

void Information::standardize(const Matrix& solution) const {
  std::vector<double> later(width_);
  for (int64_t j = 0; j < known_; ++j) {
    kernels_.combine(later.data(), equations_[j] + series_ + j + 1, solution.from(j + 1), known_ - j - 1, width_);
    for (int64_t lane = 0; lane < series_; ++lane) later[lane] += equations_[j][lane];
    const double scale = 1 / std::sqrt(variances_[j]);
    for (int64_t lane = 0; lane < width_; ++lane) solution[j][lane] = (solution[j][lane] + later[lane]) * scale;
  }
}

}  // namespace credence::state_space::scan
