#include "simd/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

using UnitTag = hn::CappedTag<double, kRowUnit>;
using Unit = hn::Vec<UnitTag>;
constexpr int64_t kStep = HWY_MAX_LANES_D(UnitTag);

HWY_INLINE Unit get(const double* from) { return hn::LoadU(UnitTag(), from); }
HWY_INLINE void put(Unit value, double* to) { hn::StoreU(value, UnitTag(), to); }
HWY_INLINE Unit all(double value) { return hn::Set(UnitTag(), value); }

/// kCount vectors of one row.
template <int kCount, class D = UnitTag>
struct Panel {
  static constexpr int64_t kEach = HWY_MAX_LANES_D(D);
  static constexpr int64_t kWidth = kCount * kEach;
  hn::Vec<D> values[kCount];

  HWY_INLINE Panel() {
    CREDENCE_UNROLL
    for (int v = 0; v < kCount; ++v) values[v] = hn::Zero(D());
  }
  HWY_INLINE explicit Panel(const double* from) {
    CREDENCE_UNROLL
    for (int v = 0; v < kCount; ++v) values[v] = hn::LoadU(D(), from + (v * kEach));
  }
  HWY_INLINE void add(double weight, const Panel& other) {
    CREDENCE_UNROLL
    for (int v = 0; v < kCount; ++v) values[v] = hn::MulAdd(hn::Set(D(), weight), other.values[v], values[v]);
  }
  HWY_INLINE void add(double weight, const double* from) { add(weight, Panel(from)); }
  HWY_INLINE void write(double* to) const {
    CREDENCE_UNROLL
    for (int v = 0; v < kCount; ++v) hn::StoreU(values[v], D(), to + (v * kEach));
  }
};

/// Calls Body::run<Panel>(col, arguments...) on panels that cover the width, each small enough for the registers.
template <class Body, class... Arguments>
HWY_INLINE void over_panels(int64_t width, const Arguments&... arguments) {
  int64_t col = 0;
  if constexpr (kLanes<double> > kStep) {
    // Short rows are read soon after they are written in units, and a wider load would wait for those stores.
    using Wide = Panel<4, Tag<double>>;
    using Wider = Panel<5, Tag<double>>;
    for (; col + Wider::kWidth <= width; col += Wider::kWidth) Body::template run<Wider>(col, arguments...);
    for (; col + Wide::kWidth <= width; col += Wide::kWidth) Body::template run<Wide>(col, arguments...);
  }
  for (; col + (4 * kStep) <= width; col += 4 * kStep) Body::template run<Panel<4>>(col, arguments...);
  if (width - col == kStep) return Body::template run<Panel<1>>(col, arguments...);
  if (width - col == 2 * kStep) return Body::template run<Panel<2>>(col, arguments...);
  if (width - col == 3 * kStep) return Body::template run<Panel<3>>(col, arguments...);
}

// The structs come by value so that the stores cannot alias them.
struct SparseProduct {
  template <class Sums>
  static HWY_INLINE void run(int64_t col, Rows out, SparseRows a, Rows b, Rows add) {
    for (int64_t i = 0, k = 0; i < a.count; ++i) {
      Sums sum = add.data == nullptr ? Sums() : Sums(add[i] + col);
      for (const int64_t end = a.starts[i + 1]; k < end; ++k) sum.add(a.values[k], b[a.columns[k]] + col);
      sum.write(out[i] + col);
    }
  }
};

struct DenseProduct {
  template <class Sums>
  static HWY_INLINE void run(int64_t col, Rows out, Rows a, int64_t a_step, Rows b, Rows add, int64_t count,
                             int64_t depth) {
    for (int64_t i = 0; i < count; ++i) {
      Sums sum = add.data == nullptr ? Sums() : Sums(add[i] + col);
      for (int64_t j = 0; j < depth; ++j) sum.add(a[i][j * a_step], b[j] + col);
      sum.write(out[i] + col);
    }
  }
};

struct Combination {
  template <class Sums>
  static HWY_INLINE void run(int64_t col, double* out, const double* weights, Rows a, int64_t count) {
    Sums sum;
    int64_t i = 0;
    if constexpr (Sums::kWidth == kStep) {
      // One vector of sums would wait on each addition.
      for (; i + 4 <= count; i += 4) {
        const auto pair = [&](int64_t j) HWY_ATTR {
          return hn::MulAdd(all(weights[j]), get(a[j] + col), hn::Mul(all(weights[j + 1]), get(a[j + 1] + col)));
        };
        sum.values[0] = hn::Add(sum.values[0], hn::Add(pair(i), pair(i + 2)));
      }
    }
    for (; i < count; ++i) {
      if (weights[i] != 0) sum.add(weights[i], a[i] + col);
    }
    sum.write(out + col);
  }
};

struct OuterProduct {
  template <class Sums>
  static HWY_INLINE void run(int64_t col, Rows out, double scale, const double* column, const double* row,
                             int64_t count) {
    const Sums held(row + col);
    for (int64_t i = 0; i < count; ++i) {
      if (column[i] == 0) continue;
      Sums sum(out[i] + col);
      sum.add(scale * column[i], held);
      sum.write(out[i] + col);
    }
  }
};

struct SymmetricProduct {
  template <class Sums>
  static HWY_INLINE void run(int64_t col, Rows out, double scale, const double* a, const double* b, int64_t count) {
    Sums held_a;
    Sums held_b;
    held_a.add(scale, a + col);
    held_b.add(scale, b + col);
    for (int64_t i = 0; i < count; ++i) {
      Sums sum(out[i] + col);
      sum.add(b[i], held_a);
      sum.add(a[i], held_b);
      sum.write(out[i] + col);
    }
  }
};

void sparse_product(Rows out, const SparseRows& a, Rows b, Rows add, int64_t width) {
  over_panels<SparseProduct>(width, out, a, b, add);
}

void dense_product(Rows out, Rows a, int64_t a_step, Rows b, Rows add, int64_t count, int64_t depth, int64_t width) {
  over_panels<DenseProduct>(width, out, a, a_step, b, add, count, depth);
}

void combine(double* out, const double* weights, Rows a, int64_t count, int64_t width) {
  over_panels<Combination>(width, out, weights, a, count);
}

void add_outer(Rows out, double scale, const double* column, const double* row, int64_t count, int64_t width) {
  over_panels<OuterProduct>(width, out, scale, column, row, count);
}

void add_symmetric(Rows out, double scale, const double* a, const double* b, int64_t count, int64_t width) {
  over_panels<SymmetricProduct>(width, out, scale, a, b, count);
}

void add_rows(Rows out, Rows a, int64_t count, int64_t width) {
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t col = 0; col < width; col += kStep) put(hn::Add(get(out[i] + col), get(a[i] + col)), out[i] + col);
  }
}

void dots(double* out, Rows a, const double* row, int64_t count, int64_t width) {
  for (int64_t i = 0; i < count; ++i) {
    Unit sum = all(0);
    for (int64_t col = 0; col < width; col += kStep) sum = hn::MulAdd(get(a[i] + col), get(row + col), sum);
    out[i] = hn::ReduceSum(UnitTag(), sum);
  }
}

/// Writes the transpose of one square of units; if it lies on the diagonal and is its own source, only above it.
template <bool kInPlace>
HWY_INLINE void transpose_square(Rows out, Rows a) {
#if HWY_MAX_BYTES >= 32
  const UnitTag d;
  const Unit rows[] = {get(a[0]), get(a[1]), get(a[2]), get(a[3])};
  const Unit even_top = hn::InterleaveLower(d, rows[0], rows[1]);
  const Unit odd_top = hn::InterleaveUpper(d, rows[0], rows[1]);
  const Unit even_bottom = hn::InterleaveLower(d, rows[2], rows[3]);
  const Unit odd_bottom = hn::InterleaveUpper(d, rows[2], rows[3]);
  const Unit columns[] = {hn::ConcatLowerLower(d, even_bottom, even_top), hn::ConcatLowerLower(d, odd_bottom, odd_top),
                          hn::ConcatUpperUpper(d, even_bottom, even_top), hn::ConcatUpperUpper(d, odd_bottom, odd_top)};
  CREDENCE_UNROLL
  for (int i = 0; i < kRowUnit; ++i) {
    put(kInPlace ? hn::IfThenElse(hn::FirstN(d, static_cast<size_t>(i)), rows[i], columns[i]) : columns[i], out[i]);
  }
#else
  for (int i = 0; i < kRowUnit; ++i) {
    for (int j = kInPlace ? i + 1 : 0; j < kRowUnit; ++j) out[i][j] = a[j][i];
  }
#endif
}

HWY_INLINE Rows corner(Rows a, int64_t row, int64_t col) { return {a[row] + col, a.stride}; }

void transpose_rows(Rows out, Rows a, int64_t count, int64_t width) {
  for (int64_t i = 0; i < count; i += kRowUnit) {
    for (int64_t j = 0; j < width; j += kRowUnit) transpose_square<false>(corner(out, j, i), corner(a, i, j));
  }
}

void mirror(Rows a, int64_t width) {
  for (int64_t i = 0; i < width; i += kRowUnit) {
    for (int64_t j = 0; j < i; j += kRowUnit) transpose_square<false>(corner(a, j, i), corner(a, i, j));
    transpose_square<true>(corner(a, i, i), corner(a, i, i));
  }
}

double rotate(double* row, double variance, Rows equations, double* variances, int64_t first, int64_t count,
              int64_t width) {
  for (int64_t j = 0; j < count; ++j) {
    const double pivot = row[first + j];
    if (pivot == 0) continue;
    const double grown = variance + (pivot * pivot * variances[j]);
    const double share = variances[j] / grown;
    const Unit keep = all(variance / grown);
    const Unit gain = all(pivot * share);
    variances[j] = variance * share;
    variance = grown;
    for (int64_t col = 0; col < width; col += kStep) {
      const Unit incoming = get(row + col);
      const Unit held = get(equations[j] + col);
      put(hn::NegMulAdd(all(pivot), held, incoming), row + col);
      put(hn::MulAdd(gain, incoming, hn::Mul(keep, held)), equations[j] + col);
    }
  }
  return variance;
}

}  // namespace

const RowKernels* find_row_kernels() {
  static constexpr RowKernels kKernels{sparse_product, dense_product, combine,        add_outer, add_symmetric,
                                       add_rows,       dots,          transpose_rows, mirror,    rotate};
  return &kKernels;
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(find_row_kernels);

const RowKernels& row_kernels() { return *HWY_DYNAMIC_DISPATCH(find_row_kernels)(); }

}  // namespace credence::simd
#endif
