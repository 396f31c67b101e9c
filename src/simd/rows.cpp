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

/// Calls Body::run<vectors>(col, arguments...) on panels that cover the width, each small enough for the registers.
template <class Body, class... Arguments>
HWY_INLINE void over_panels(int64_t width, const Arguments&... arguments) {
  int64_t col = 0;
  for (; col + (4 * kStep) <= width; col += 4 * kStep) Body::template run<4>(col, arguments...);
  if (width - col == kStep) return Body::template run<1>(col, arguments...);
  if (width - col == 2 * kStep) return Body::template run<2>(col, arguments...);
  if (width - col == 3 * kStep) return Body::template run<3>(col, arguments...);
}

template <int kCount>
struct Panel {
  Unit values[kCount];

  HWY_INLINE explicit Panel(const double* from = nullptr) {
    CREDENCE_UNROLL
    for (int v = 0; v < kCount; ++v) values[v] = from == nullptr ? all(0) : get(from + (v * kStep));
  }
  HWY_INLINE void add(double weight, const double* from) {
    CREDENCE_UNROLL
    for (int v = 0; v < kCount; ++v) values[v] = hn::MulAdd(all(weight), get(from + (v * kStep)), values[v]);
  }
  HWY_INLINE void add_to(double weight, double* to) const {
    CREDENCE_UNROLL
    for (int v = 0; v < kCount; ++v) put(hn::MulAdd(all(weight), values[v], get(to + (v * kStep))), to + (v * kStep));
  }
  HWY_INLINE void write(double* to) const {
    CREDENCE_UNROLL
    for (int v = 0; v < kCount; ++v) put(values[v], to + (v * kStep));
  }
};

// The structs come by value so that the stores cannot alias them.
struct SparseProduct {
  template <int kCount>
  static HWY_INLINE void run(int64_t col, Rows out, SparseRows a, Rows b, Rows add) {
    for (int64_t i = 0, k = 0; i < a.count; ++i) {
      Panel<kCount> sum(add.data == nullptr ? nullptr : add[i] + col);
      for (const int64_t end = a.starts[i + 1]; k < end; ++k) sum.add(a.values[k], b[a.columns[k]] + col);
      sum.write(out[i] + col);
    }
  }
};

struct DenseProduct {
  template <int kCount>
  static HWY_INLINE void run(int64_t col, Rows out, Rows a, int64_t a_step, Rows b, Rows add, int64_t count,
                             int64_t depth) {
    for (int64_t i = 0; i < count; ++i) {
      Panel<kCount> sum(add.data == nullptr ? nullptr : add[i] + col);
      for (int64_t j = 0; j < depth; ++j) sum.add(a[i][j * a_step], b[j] + col);
      sum.write(out[i] + col);
    }
  }
};

struct Combination {
  template <int kCount>
  static HWY_INLINE void run(int64_t col, double* out, const double* weights, Rows a, int64_t count) {
    Panel<kCount> sum;
    int64_t i = 0;
    if constexpr (kCount == 1) {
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
  template <int kCount>
  static HWY_INLINE void run(int64_t col, Rows out, double scale, const double* column, const double* row,
                             int64_t count) {
    const Panel<kCount> held(row + col);
    for (int64_t i = 0; i < count; ++i) {
      if (column[i] != 0) held.add_to(scale * column[i], out[i] + col);
    }
  }
};

struct SymmetricProduct {
  template <int kCount>
  static HWY_INLINE void run(int64_t col, Rows out, double scale, const double* a, const double* b, int64_t count) {
    Panel<kCount> held_a;
    Panel<kCount> held_b;
    held_a.add(scale, a + col);
    held_b.add(scale, b + col);
    for (int64_t i = 0; i < count; ++i) {
      const Unit left_a = all(a[i]);
      const Unit left_b = all(b[i]);
      CREDENCE_UNROLL
      for (int v = 0; v < kCount; ++v) {
        double* to = out[i] + col + (v * kStep);
        put(hn::MulAdd(left_a, held_b.values[v], hn::MulAdd(left_b, held_a.values[v], get(to))), to);
      }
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
