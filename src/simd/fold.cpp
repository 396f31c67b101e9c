#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/fold.cpp"
#include <hwy/foreach_target.h>

#include "simd/across-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

/// Terms are summed from zero in stretches, since each one added to a large total loses digits.
constexpr int64_t kStretch = 512;

/// So many totals grow side by side, or each addition would wait for the one before.
constexpr int kChains = 4;

/// A position in the inputs of a fold. Those whose bit is set in kFixed are the same along a row.
template <class T, Fold kOp, int kInputs, unsigned kFixed>
class Terms {
 public:
  HWY_INLINE Terms(const Loop& loop, void* const* data, int64_t depth) {
    CREDENCE_UNROLL
    for (int i = 0; i < kInputs; ++i) {
      steps_[i] = loop.strides[i + 1];
      at_[i] = static_cast<const T*>(data[i + 1]) + depth * steps_[i].depth;
    }
  }

  HWY_INLINE void next(int64_t Strides::* along) {
    CREDENCE_UNROLL
    for (int i = 0; i < kInputs; ++i) at_[i] += steps_[i].*along;
  }

  /// `total` with the terms at a place in the row folded in.
  template <class Place>
  [[nodiscard]] HWY_INLINE Vector<T> absorb(Vector<T> total, const Place& place) const {
    Vector<T> x[kInputs];
    CREDENCE_UNROLL
    for (int i = 0; i < kInputs; ++i) x[i] = (kFixed >> i & 1U) != 0 ? hn::Set(Tag<T>(), *at_[i]) : place.read(at_[i]);
    Vector<T> next;
    if constexpr (kOp == Fold::kSquares) {
      const Vector<T> scaled = hn::Mul(hn::Sub(x[0], x[1]), x[2]);
      next = hn::MulAdd(scaled, scaled, total);
    } else if constexpr (kInputs == 1) {
      next = combine<kOp>(total, x[0]);
    } else {
      next = hn::MulAdd(kInputs == 3 ? hn::Mul(x[0], x[1]) : x[0], x[kInputs - 1], total);
    }
    return place.choose(next, total);
  }

 private:
  const T* at_[kInputs];
  Strides steps_[kInputs];
};

template <class T, Fold kOp, int kInputs, unsigned kFixed>
struct Folds {
  using Position = Terms<T, kOp, kInputs, kFixed>;

  /// Some vectors of one row of results. The chains that they leave over share out the depth.
  template <class Place, int kVectors>
  static HWY_INLINE void panel(Position terms, int64_t depth, T* out, const Place (&places)[kVectors],
                               bool accumulate) {
    Vector<T> totals[kChains];
    CREDENCE_UNROLL
    for (Vector<T>& total : totals) total = identity<T, kOp>();
    if (kVectors <= kChains / 2 && depth >= 2 * kChains) {
      constexpr int kTurns = kChains / kVectors;
      for (; depth >= kTurns; depth -= kTurns) {
        CREDENCE_UNROLL
        for (int i = 0; i < kChains; ++i) {
          totals[i] = terms.absorb(totals[i], places[i % kVectors]);
          if ((i + 1) % kVectors == 0) terms.next(&Strides::depth);
        }
      }
      CREDENCE_UNROLL
      for (int i = kChains - 1; i >= kVectors; --i)
        totals[i - kVectors] = combine<kOp>(totals[i - kVectors], totals[i]);
    }
    for (; depth > 0; --depth, terms.next(&Strides::depth)) {
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) totals[v] = terms.absorb(totals[v], places[v]);
    }
    if (accumulate) {  // before any write, since places may overlap
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) totals[v] = combine<kOp>(totals[v], places[v].read(out));
    }
    CREDENCE_UNROLL
    for (int v = 0; v < kVectors; ++v) places[v].write(totals[v], out);
  }

  /// Keeps the columns: each lane has its own total. A row goes in panels of four vectors, then of three or two. Its
  /// last vector ends where it does, and shares a panel with the one that it may overlap.
  static void over_depth(const Loop& loop, void* const* data, bool accumulate) {
    constexpr int64_t kStep = kLanes<T>;
    const int64_t cols = loop.cols;
    const int64_t vectors = (cols + kStep - 1) / kStep;
    const int64_t spare = vectors % 4 == 1 ? HWY_MIN(vectors, 5) : vectors % 4;
    const int64_t wide = (vectors - spare) * kStep;
    const int64_t out_step = loop.strides[0].row;
    const auto at = [cols](int64_t col) { return Whole<T>{HWY_MIN(col, cols - kStep)}; };
    for (int64_t done = 0; done < loop.depth; done += kStretch, accumulate = true) {
      const int64_t depth = HWY_MIN(kStretch, loop.depth - done);
      Position terms(loop, data, done);
      T* out = static_cast<T*>(data[0]);
      for (int64_t rows = loop.rows; rows > 0; --rows, out += out_step, terms.next(&Strides::row)) {
        for (int64_t col = 0; col < wide; col += 4 * kStep)
          panel<Whole<T>, 4>(terms, depth, out, {{col}, {col + kStep}, {col + 2 * kStep}, at(col + 3 * kStep)},
                             accumulate);
        if (spare >= 3)
          panel<Whole<T>, 3>(terms, depth, out, {{wide}, {wide + kStep}, at(wide + 2 * kStep)}, accumulate);
        if (spare == 2 || spare == 5)
          panel<Whole<T>, 2>(terms, depth, out, {{(vectors - 2) * kStep}, {cols - kStep}}, accumulate);
        if (spare != 1) continue;
        cols == kStep ? panel<Whole<T>, 1>(terms, depth, out, {{0}}, accumulate)
                      : panel<Rest<T>, 1>(terms, depth, out, {Rest<T>(cols)}, accumulate);
      }
    }
  }

  /// Each lane's total over the depth and columns of one row.
  static HWY_INLINE Vector<T> row_total(Position terms, int64_t depth, int64_t cols) {
    Vector<T> totals[kChains];
    CREDENCE_UNROLL
    for (Vector<T>& total : totals) total = identity<T, kOp>();
    for (; depth > 0; --depth, terms.next(&Strides::depth)) {
      int64_t col = 0;
      while (col + kChains * kLanes<T> <= cols) {
        CREDENCE_UNROLL
        for (int v = 0; v < kChains; ++v, col += kLanes<T>) totals[v] = terms.absorb(totals[v], Whole<T>{col});
      }
      for (; col + kLanes<T> <= cols; col += kLanes<T>) totals[0] = terms.absorb(totals[0], Whole<T>{col});
      if (col < cols) totals[1] = terms.absorb(totals[1], Rest<T>(cols));
    }
    return combine<kOp>(totals);
  }

  /// Four rows at a time, which share the work across lanes.
  static HWY_INLINE void four_rows(Position& terms, int64_t depth, int64_t cols, T (&results)[4]) {
    Position rows[] = {terms, terms, terms, terms};
    Vector<T> totals[4];
    CREDENCE_UNROLL
    for (int r = 0; r < 4; ++r, terms.next(&Strides::row)) rows[r] = terms, totals[r] = identity<T, kOp>();
    for (; depth > 0; --depth) {
      int64_t col = 0;
      for (; col + kLanes<T> <= cols; col += kLanes<T>) {
        CREDENCE_UNROLL
        for (int r = 0; r < 4; ++r) totals[r] = rows[r].absorb(totals[r], Whole<T>{col});
      }
      if (col < cols) {
        CREDENCE_UNROLL
        for (int r = 0; r < 4; ++r) totals[r] = rows[r].absorb(totals[r], Rest<T>(cols));
      }
      CREDENCE_UNROLL
      for (Position& row : rows) row.next(&Strides::depth);
    }
    across_lanes<kOp>(totals, results);
  }

  static void over_cols(const Loop& loop, void* const* data, bool accumulate) {
    // Small models are full of sums of one short row, for which setting up the loops would take the longest.
    if (loop.rows > 1 || loop.depth > 1 || accumulate) return over_many_rows(loop, data, accumulate);
    *static_cast<T*>(data[0]) = across_lanes<kOp>(row_total(Position(loop, data, 0), 1, loop.cols));
  }

  static HWY_NOINLINE void over_many_rows(const Loop& loop, void* const* data, bool accumulate) {
    const int64_t cols = loop.cols;
    const int64_t out_step = loop.strides[0].row;
    for (int64_t done = 0; done < loop.depth; done += kStretch, accumulate = true) {
      const int64_t depth = HWY_MIN(kStretch, loop.depth - done);
      Position terms(loop, data, done);
      T* out = static_cast<T*>(data[0]);
      const auto put = [&](T result) {
        *out = accumulate ? combine_numbers<kOp>(*out, result) : result;
        out += out_step;
      };
      int64_t rows = loop.rows;
      for (; rows >= 4; rows -= 4) {
        T results[4];
        four_rows(terms, depth, cols, results);
        CREDENCE_UNROLL
        for (const T result : results) put(result);
      }
      for (; rows > 0; --rows, terms.next(&Strides::row)) put(across_lanes<kOp>(row_total(terms, depth, cols)));
    }
  }
};

/// The kernel for the one of kFixed that equals `fixed`.
template <class T, Fold kOp, int kInputs, unsigned... kFixed>
Kernel among(unsigned fixed, bool over_cols) {
  Kernel kernel = nullptr;
  const auto consider = [&]<class F>(F /*folds*/, bool matches) {
    if (matches) kernel = over_cols ? &F::over_cols : &F::over_depth;
  };
  (consider(Folds<T, kOp, kInputs, kFixed>(), fixed == kFixed), ...);
  return kernel;
}

template <class T>
Kernel find(Fold op, int inputs, unsigned fixed, bool over_cols) {
  if (op == Fold::kMax) return among<T, Fold::kMax, 1, 0>(fixed, over_cols);
  if (op == Fold::kMin) return among<T, Fold::kMin, 1, 0>(fixed, over_cols);
  if (op == Fold::kSquares) return among<T, Fold::kSquares, 3, 0, 2, 4, 6>(fixed, over_cols);
  if (inputs == 1) return among<T, Fold::kSum, 1, 0>(fixed, over_cols);
  if (inputs == 2) return among<T, Fold::kSum, 2, 0, 2>(fixed, over_cols);
  return among<T, Fold::kSum, 3, 0, 4>(fixed, over_cols);
}

}  // namespace

Kernel find_fold(Type type, Fold op, int inputs, unsigned fixed, bool over_cols) {
  return type == Type::kFloat ? find<float>(op, inputs, fixed, over_cols) : find<double>(op, inputs, fixed, over_cols);
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(find_fold);

Kernel fold_kernel(Type type, Fold op, int inputs, unsigned fixed, bool over_cols) {
  return HWY_DYNAMIC_DISPATCH(find_fold)(type, op, inputs, fixed, over_cols);
}

}  // namespace credence::simd
#endif
