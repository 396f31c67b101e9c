// Half of what a ReLU gives is zero, as is most of an image of a digit. Here each row of such a factor adds up only the
// rows of the other factor that it has weights for.
#include "simd/matmul.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/sparse_matmul.cpp"
#include <hwy/foreach_target.h>

#include "simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

// Each multiplication loads a vector, so the panel of the dense factor, kThickness rows of kMostVectors, must stay in
// the first-level cache. With fewer than eight vectors, each sum waits for the one before.
constexpr int kMostVectors = kLanes<float> > 8 ? 8 : 12;
constexpr int kFewestVectors = 4;
constexpr int64_t kThickness = kLanes<float> > 8 ? 48 : 64;
constexpr int64_t kMostRows = 256;    // that share one packing of the dense factor
constexpr int64_t kMostLines = 1024;  // of kThickness elements of the sparse factor

template <class T>
constexpr Type kType = sizeof(T) == 4 ? Type::kFloat : Type::kDouble;

template <class T>
struct Matrix {
  T* data;
  int64_t row_step;
  int64_t col_step;

  [[nodiscard]] Matrix shifted(int64_t elements) const { return {data + elements, row_step, col_step}; }
  [[nodiscard]] Matrix from(int64_t row, int64_t col) const { return shifted(row * row_step + col * col_step); }
  [[nodiscard]] Matrix transposed() const { return {data, col_step, row_step}; }

  void assign(const Matrix& source, int64_t rows, int64_t cols) const {
    if (col_step != 1 && row_step == 1) return transposed().assign(source.transposed(), cols, rows);
    const bool turns = col_step == 1 && source.col_step != 1 && source.row_step == 1;
    const Loop loop{
        .rows = rows, .cols = cols, .strides = {{{row_step, 0, col_step}, {source.row_step, 0, source.col_step}}}};
    const std::array<void*, 2> operands = {data, source.data};
    (turns ? transpose_kernel(kType<T>) : copy_kernel(kType<T>, kType<T>))(loop, operands.data(), false);
  }
};

/// Fetches a part of a matrix that will soon be needed, a little at a time.
template <class T>
class Lookahead {
 public:
  Lookahead(const Matrix<T>& matrix, int64_t rows, int64_t cols, int64_t turns)
      : next_(matrix.data), step_(matrix.row_step), runs_(rows), length_(cols) {
    if (matrix.col_step != 1) {
      step_ = matrix.col_step;
      std::swap(runs_, length_);
    }
    each_turn_ = hwy::DivCeil(runs_, turns);
  }

  HWY_INLINE void take_turn() {
    for (int64_t run = 0; run < each_turn_ && runs_ > 0; ++run, --runs_, next_ += step_) {
      for (int64_t i = 0; i < length_; i += 64 / sizeof(T)) __builtin_prefetch(next_ + i, 0, /*second level*/ 2);
      __builtin_prefetch(next_ + length_ - 1, 0, 2);
    }
  }

 private:
  const T* next_;
  int64_t step_;
  int64_t runs_;
  int64_t length_;
  int64_t each_turn_;
};

template <class T>
struct Scratch {
  T panel[kThickness * kMostVectors * kLanes<T>];
  T sums[kMostRows * kMostVectors * kLanes<T>];
  T lines[kMostLines][kThickness];
  uint64_t nonzeros[kMostLines];  // a bit for each element of a line

  static Scratch& of_this_thread() {
    thread_local const auto kOwn = hwy::MakeUniqueAligned<Scratch>();
    return *kOwn;
  }
};

/// Multiplies `rows` lines by the panel, into the sums. The elements whose bits are in `always` are never skipped.
template <class T, int kVectors>
HWY_NOINLINE void multiply_lines(Scratch<T>& scratch, int64_t first, int64_t rows, uint64_t always, bool accumulate,
                                 Lookahead<T> ahead) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  for (int64_t row = 0; row < rows; ++row) {
    ahead.take_turn();
    const T* line = scratch.lines[first + row];
    Block<T, 1, kVectors, false> block(0);
    for (uint64_t bits = scratch.nonzeros[first + row] | always; bits != 0; bits &= bits - 1) {
      const size_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(bits);
      block.template add_product<false>(line + k, {}, scratch.panel + k * kWidth, 0, 1);
    }
    if (accumulate) block.add(scratch.sums + row * kWidth, 0);
    block.write(scratch.sums + row * kWidth, 0);
  }
}

template <class T, int kVectors = kMostVectors>
HWY_INLINE auto line_multiplier(int64_t vectors) {
  if constexpr (kVectors > kFewestVectors) {
    if (vectors < kVectors) return line_multiplier<T, kVectors - 1>(vectors);
  }
  return &multiply_lines<T, kVectors>;
}

uint64_t first_bits(int64_t count) { return ~uint64_t{0} >> (64 - count); }

/// out [rows, cols] = sparse [rows, depth] dense [depth, cols], for a few batches that share the dense factor.
template <class T>
struct SparseProduct {
  Matrix<T> out, sparse, dense;
  int64_t rows, depth, cols;
  int64_t batches = 1;  // if there are more, all their rows are at most kMostRows
  int64_t out_batch = 0;
  int64_t sparse_batch = 0;

  /// Of one batch, in the time of one multiplication of vectors, if this share of the sparse factor is not zero.
  [[nodiscard]] double cost(double density) const {
    const auto moving = [](const Matrix<T>& matrix, int64_t count) {
      return (matrix.col_step == 1 ? 4 : 6) * count / kLanes<T>;
    };
    const int64_t panels = hwy::DivCeil(cols, kMostVectors * kLanes<T>);
    const int64_t vectors = std::max(hwy::DivCeil(cols, kLanes<T>), 8 * panels) + panels;
    const int64_t fixed = moving(out, rows * cols) + 2 * moving(sparse, rows * depth) +
                          moving(dense, depth * cols) * hwy::DivCeil(rows, kMostRows) / batches +
                          6 * rows * hwy::DivCeil(depth, kThickness) * vectors;
    return static_cast<double>(fixed) + 1.1 * density * static_cast<double>(rows * depth * vectors);
  }

  /// From elements spread by the plastic number's sequence. It is 1 if the first few hold no zero.
  [[nodiscard]] double density() const {
    constexpr int kFew = 12;
    constexpr int kSamples = 128;
    int zeros = 0;
    for (uint32_t i = 1; i <= kSamples && (i <= kFew || zeros > 0); ++i) {
      const auto spread = [i](uint32_t step, int64_t size) { return (int64_t{i * step} * size) >> 32; };
      zeros += *sparse.from(spread(0xC13FA9A9, rows), spread(0x91E10DA5, depth)).data == 0;
    }
    return 1 - static_cast<double>(zeros) / kSamples;
  }

  void run(bool accumulate) const {
    const int64_t height = even_part(rows, kMostRows, kLanes<T>);
    const int64_t deepest = kMostLines / (batches * height) * kThickness;
    for (int64_t row = 0; row < rows; row += height) {
      for (int64_t k = 0; k < depth; k += deepest) {
        const SparseProduct part{out.from(row, 0),
                                 sparse.from(row, k),
                                 dense.from(k, 0),
                                 std::min(height, rows - row),
                                 std::min(deepest, depth - k),
                                 cols,
                                 batches,
                                 out_batch,
                                 sparse_batch};
        part.run_within(Scratch<T>::of_this_thread(), accumulate || k > 0);
      }
    }
  }

  void find_nonzeros(Scratch<T>& scratch) const {
    const Tag<T> d;
    for (int64_t k = 0, first = 0; k < depth; k += kThickness, first += batches * rows) {
      const int64_t thickness = std::min(kThickness, depth - k);
      for (int64_t batch = 0; batch < batches; ++batch) {
        Matrix<T>{scratch.lines[first + batch * rows], kThickness, 1}.assign(
            sparse.from(0, k).shifted(batch * sparse_batch), rows, thickness);
      }
      for (int64_t line = first; line < first + batches * rows; ++line) {
        uint64_t zeros = 0;
        CREDENCE_UNROLL
        for (int64_t i = 0; i < kThickness; i += kLanes<T>)
          zeros |= hn::BitsFromMask(d, hn::Eq(load(scratch.lines[line] + i), hn::Zero(d))) << i;
        scratch.nonzeros[line] = ~zeros & first_bits(thickness);
      }
    }
  }

  void run_within(Scratch<T>& scratch, bool accumulate) const {
    find_nonzeros(scratch);
    for (int64_t col = 0; col < cols;) {
      const int64_t count = std::min(even_part(cols - col, kMostVectors * kLanes<T>, kLanes<T>), cols - col);
      const int64_t vectors = std::max<int64_t>(hwy::DivCeil(count, kLanes<T>), kFewestVectors);
      const int64_t width = vectors * kLanes<T>;
      const Matrix<T> sums{scratch.sums, width, 1};
      if (count < width) std::fill_n(scratch.panel, kThickness * width, 0);
      for (int64_t batch = 0; batch < batches && accumulate; ++batch)
        sums.from(batch * rows, 0).assign(out.from(0, col).shifted(batch * out_batch), rows, count);
      for (int64_t k = 0, first = 0; k < depth; k += kThickness, first += batches * rows) {
        const int64_t thickness = std::min(kThickness, depth - k);
        Matrix<T>{scratch.panel, width, 1}.assign(dense.from(k, col), thickness, count);
        // Zero times infinity is not zero.
        const uint64_t always = all_finite(kType<T>, scratch.panel, thickness * width) ? 0 : first_bits(thickness);
        const int64_t next_k = k + thickness == depth ? 0 : k + thickness;
        const int64_t next_col = next_k == 0 ? (col + count) % cols : col;
        const Lookahead<T> ahead(dense.from(next_k, next_col), std::min(kThickness, depth - next_k),
                                 std::min(count, cols - next_col), batches * rows);
        line_multiplier<T>(vectors)(scratch, first, batches * rows, always, accumulate || k > 0, ahead);
      }
      for (int64_t batch = 0; batch < batches; ++batch)
        out.from(0, col).shifted(batch * out_batch).assign(sums.from(batch * rows, 0), rows, count);
      col += count;
    }
  }
};

template <class T>
bool try_sparse(const Loop& loop, void* const* data, bool accumulate) {
  const int64_t together = even_part(loop.batches, std::max<int64_t>(kMostRows / loop.rows, 1));
  const auto products = [&](int64_t batch) {
    const Matrix<T> out{static_cast<T*>(data[0]) + batch * loop.out_batch, loop.strides[0].row, 1};
    const Matrix<T> a{static_cast<T*>(data[1]) + batch * loop.a_batch, loop.strides[1].row, loop.strides[1].depth};
    const Matrix<T> b{static_cast<T*>(data[2]), loop.strides[2].depth, 1};
    return std::array<SparseProduct<T>, 2>{
        {{out, a, b, loop.rows, loop.depth, loop.cols, std::min(together, loop.batches - batch), loop.out_batch,
          loop.a_batch},
         {out.transposed(), b.transposed(), a.transposed(), loop.cols, loop.depth, loop.rows}}};
  };
  auto least = static_cast<double>(loop.rows * loop.depth * std::max<int64_t>(hwy::DivCeil(loop.cols, kLanes<T>), 2));
  int best = -1;
  for (int side = 0; side < 2; ++side) {
    const SparseProduct<T> product = products(0)[side];
    if (product.cost(0.25) >= least) continue;  // not worth a look
    if (const double cost = product.cost(product.density()); cost < least) {
      least = cost;
      best = side;
    }
  }
  if (best < 0) return false;
  for (int64_t batch = 0; batch < loop.batches; batch += best == 0 ? together : 1)
    products(batch)[best].run(accumulate);
  return true;
}

}  // namespace

bool run_sparse_matmul(Type type, const Loop& loop, void* const* data, bool accumulate) {
  return (type == Type::kFloat ? try_sparse<float> : try_sparse<double>)(loop, data, accumulate);
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(run_sparse_matmul);

bool try_sparse_matmul(Type type, const Loop& loop, void* const* data, bool accumulate) {
  return HWY_DYNAMIC_DISPATCH(run_sparse_matmul)(type, loop, data, accumulate);
}

}  // namespace credence::simd
#endif
