#include "simd/mixture.h"

#include <algorithm>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/mixture.cpp"
#include <hwy/foreach_target.h>

#include "simd/block-inl.h"
#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

using Doubles = Vector<double>;
constexpr int64_t kStep = kLanes<double>;
constexpr int64_t kPanel = kPanelVectors * kStep;
constexpr int kSide = 3;              // of a block of second moments, which then fits in 16 registers
constexpr double kNegligible = -300;  // lower relative scores count as zero, which keeps subnormal numbers out

HWY_INLINE Doubles all(double value) { return hn::Set(Tag<double>(), value); }
HWY_INLINE double total(Doubles values) { return hn::ReduceSum(Tag<double>(), values); }

/// Some rows of the data, transposed, so that every loop runs along them however few the columns and components are.
struct Tile {
  const MixtureScores& mixture;
  int64_t columns;
  int64_t stride;    // between the lines of each array below
  double* x;         // a line for each column
  double* centred;   // x - loc[k], then a line of ones, then zeros up to a multiple of kSide lines
  double* weighted;  // kSide of those lines, times w r[k]
  double* scores;    // a line for each component, which normalise() turns into r
  double* weights;
  double* log_density;
  int64_t width = 0;  // in whole panels, filled up with weightless copies of a row

  template <class T>
  void read(const MixtureRows& rows, int64_t begin, int64_t size) {
    width = hwy::DivCeil(size, kPanel) * kPanel;
    const int64_t step = rows.strides.row;
    for (int64_t i = 0; i < columns; ++i) {
      const T* from = static_cast<const T*>(rows.values) + begin * step + i * rows.strides.col;
      double* line = x + i * stride;
      for (int64_t t = 0; t < size; ++t) line[t] = from[t * step];
      std::fill(line + size, line + width, line[0]);
    }
    for (int64_t t = 0; t < size; ++t) weights[t] = rows.weights == nullptr ? 1 : rows.weights[begin + t];
    std::fill(weights + size, weights + width, 0.0);
  }

  void centre(int64_t k) const {
    const int64_t end = width;
    for (int64_t i = 0; i < columns; ++i) {
      const Doubles loc = all(mixture.loc[k * columns + i]);
      const double* from = x + i * stride;
      double* to = centred + i * stride;
      for (int64_t t = 0; t < end; t += kStep) store(hn::Sub(load(from + t), loc), to + t);
    }
  }

  using Squares = Block<double, 1, kPanelVectors, false>;

  /// Adds the squares of kRows whitened coordinates, from the i-th.
  template <int kRows>
  HWY_INLINE void add_squares(const double* whitening, int64_t i, int64_t t, Squares& squares) const {
    Block<double, kRows, kPanelVectors, false> z(0);
    z.template add_product<false>(whitening + i * columns, {.row = columns, .depth = 1}, centred + t, stride,
                                  i + kRows);
    CREDENCE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      CREDENCE_UNROLL
      for (int v = 0; v < kPanelVectors; ++v)
        squares.values[0][v] = hn::MulAdd(z.values[r][v], z.values[r][v], squares.values[0][v]);
    }
  }

  void score(int64_t k) const {
    if (mixture.is_full) centre(k);
    for (int64_t t = 0; t < width; t += kPanel) {
      Squares squares(0);
      if (mixture.is_full) {
        const double* whitening = mixture.whitening + k * columns * columns;
        int64_t i = 0;
        for (; i < columns % 4; ++i) add_squares<1>(whitening, i, t, squares);
        for (; i < columns; i += 4) add_squares<4>(whitening, i, t, squares);
      } else {
        for (int64_t i = 0; i < columns; ++i) {
          const Doubles loc = all(mixture.loc[k * columns + i]);
          const Doubles whitening = all(mixture.whitening[k * columns + i]);
          CREDENCE_UNROLL
          for (int v = 0; v < kPanelVectors; ++v) {
            const Doubles z = hn::Mul(hn::Sub(load(x + i * stride + t + v * kStep), loc), whitening);
            squares.values[0][v] = hn::MulAdd(z, z, squares.values[0][v]);
          }
        }
      }
      CREDENCE_UNROLL
      for (int v = 0; v < kPanelVectors; ++v)
        squares.values[0][v] = hn::MulAdd(squares.values[0][v], all(-0.5), all(mixture.offset[k]));
      squares.write(scores + k * stride + t, 0);
    }
  }

  void normalise(double* totals) const {
    const int64_t step = stride;
    const int64_t end = mixture.components * step;
    Doubles likelihood = all(0);
    Doubles entropy = all(0);
    for (int64_t t = 0; t < width; t += kStep) {
      double* const score = scores + t;
      Doubles top = load(score);
      for (int64_t at = step; at < end; at += step) top = hn::Max(top, load(score + at));
      Doubles sum = all(0);
      Doubles moment = all(0);
      for (int64_t at = 0; at < end; at += step) {
        const Doubles relative = hn::Max(hn::Sub(load(score + at), top), all(kNegligible));
        const Doubles term = hn::IfThenElseZero(hn::Gt(relative, all(kNegligible)), exp(relative));
        sum = hn::Add(sum, term);
        moment = hn::MulAdd(term, relative, moment);
        store(term, score + at);
      }
      const Doubles inverse = hn::Div(all(1), sum);
      for (int64_t at = 0; at < end; at += step) store(hn::Mul(load(score + at), inverse), score + at);
      const Doubles log_sum = log(sum);
      store(hn::Add(top, log_sum), log_density + t);
      likelihood = hn::MulAdd(load(weights + t), hn::Add(top, log_sum), likelihood);
      entropy = hn::MulAdd(load(weights + t), hn::NegMulAdd(moment, inverse, log_sum), entropy);
    }
    if (totals == nullptr) return;
    totals[0] += total(likelihood);
    totals[1] += total(entropy);
  }

  /// Element (i, j) of the second moments of the centred columns and the ones, of which j <= i is kept.
  HWY_INLINE void add_moment(int64_t k, int64_t i, int64_t j, Doubles terms, const MixtureResults& results) const {
    if (j > i || i > columns) return;
    double* to = i < columns   ? results.second + (k * columns + i) * columns + j
                 : j < columns ? results.first + k * columns + j
                               : results.counts + k;
    *to += total(terms);
  }

  void add_full_moments(int64_t k, const MixtureResults& results) const {
    centre(k);
    const int64_t step = stride;
    const int64_t end = width;
    double* const left = weighted;
    for (int64_t i = 0; i <= columns; i += kSide) {
      const double* share = scores + k * step;
      const double* lines = centred + i * step;
      for (int64_t t = 0; t < end; t += kStep) {
        const Doubles weight = hn::Mul(load(share + t), load(weights + t));
        CREDENCE_UNROLL
        for (int r = 0; r < kSide; ++r) store(hn::Mul(weight, load(lines + r * step + t)), left + r * step + t);
      }
      for (int64_t j = 0; j <= i; j += kSide) {
        const double* right = centred + j * step;
        Block<double, kSide, kSide, false> sums(0);
        for (int64_t t = 0; t < end; t += kStep) {
          CREDENCE_UNROLL
          for (int r = 0; r < kSide; ++r) {
            CREDENCE_UNROLL
            for (int c = 0; c < kSide; ++c)
              sums.values[r][c] = hn::MulAdd(load(left + r * step + t), load(right + c * step + t), sums.values[r][c]);
          }
        }
        CREDENCE_UNROLL
        for (int r = 0; r < kSide; ++r) {
          CREDENCE_UNROLL
          for (int c = 0; c < kSide; ++c) add_moment(k, i + r, j + c, sums.values[r][c], results);
        }
      }
    }
  }

  void add_diagonal_moments(int64_t k, const MixtureResults& results) const {
    Doubles count = all(0);
    for (int64_t t = 0; t < width; t += kStep) {
      const Doubles weight = hn::Mul(load(scores + k * stride + t), load(weights + t));
      store(weight, weighted + t);
      count = hn::Add(count, weight);
    }
    results.counts[k] += total(count);
    for (int64_t i = 0; i < columns; ++i) {
      const Doubles loc = all(mixture.loc[k * columns + i]);
      Doubles first = all(0);
      Doubles second = all(0);
      for (int64_t t = 0; t < width; t += kStep) {
        const Doubles gap = hn::Sub(load(x + i * stride + t), loc);
        const Doubles term = hn::Mul(gap, load(weighted + t));
        first = hn::Add(first, term);
        second = hn::MulAdd(term, gap, second);
      }
      results.first[k * columns + i] += total(first);
      results.second[k * columns + i] += total(second);
    }
  }
};

void mirror(double* matrices, int64_t count, int64_t size) {
  for (double* matrix = matrices; count > 0; --count, matrix += size * size) {
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = 0; j < i; ++j) matrix[j * size + i] = matrix[i * size + j];
    }
  }
}

}  // namespace

void run_sweep_mixture(const MixtureScores& mixture, const MixtureRows& rows, int64_t begin, int64_t end,
                       const MixtureResults& results) {
  const int64_t columns = mixture.columns;
  const int64_t components = mixture.components;
  const int64_t capacity = hwy::DivCeil(std::min<int64_t>(end - begin, columns < 8 ? 256 : 128), kPanel) * kPanel;
  const int64_t stride = capacity + kStep;  // not a power of two, so that lines do not evict each other
  const int64_t lines = hwy::DivCeil(columns + 1, kSide) * kSide;
  std::vector<double> memory((columns + lines + kSide + components + 2) * stride + kStep);
  double* const x = memory.data() + (kStep - reinterpret_cast<uintptr_t>(memory.data()) / sizeof(double) % kStep);
  double* const centred = x + columns * stride;
  double* const scores = centred + (lines + kSide) * stride;
  double* const weights = scores + components * stride;
  Tile tile{mixture, columns, stride, x, centred, centred + lines * stride, scores, weights, weights + stride};
  std::fill_n(centred + columns * stride, capacity, 1.0);

  for (; begin < end; begin += capacity) {
    const int64_t size = std::min(capacity, end - begin);
    rows.type == Type::kFloat ? tile.read<float>(rows, begin, size) : tile.read<double>(rows, begin, size);
    for (int64_t k = 0; k < components; ++k) tile.score(k);
    tile.normalise(results.totals);
    if (results.log_density != nullptr) std::copy_n(tile.log_density, size, results.log_density + begin);
    for (int64_t k = 0; k < components && results.responsibilities != nullptr; ++k) {
      for (int64_t t = 0; t < size; ++t)
        results.responsibilities[(begin + t) * components + k] = scores[k * stride + t];
    }
    for (int64_t k = 0; k < components && results.counts != nullptr; ++k)
      mixture.is_full ? tile.add_full_moments(k, results) : tile.add_diagonal_moments(k, results);
  }
  if (mixture.is_full && results.counts != nullptr) mirror(results.second, components, columns);
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(run_sweep_mixture);

void sweep_mixture(const MixtureScores& scores, const MixtureRows& rows, int64_t begin, int64_t end,
                   const MixtureResults& results) {
  HWY_DYNAMIC_DISPATCH(run_sweep_mixture)(scores, rows, begin, end, results);
}

}  // namespace credence::simd
#endif
