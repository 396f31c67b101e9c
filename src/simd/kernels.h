#pragma once

#include <array>
#include <cstdint>

// Loops over raw memory, for the widest instruction set that the processor has. Nothing here knows LibTorch.
namespace credence::simd {

enum class Type : uint8_t { kFloat, kDouble, kInt32, kInt64, kBool };

/// Steps through one operand, in elements.
struct Strides {
  int64_t row = 0;
  int64_t depth = 0;
  int64_t col = 0;
};

/// Which side of a diagonal matters, for a pair of indices (i, j).
enum class Triangle : uint8_t { kFull, kLower /* j <= i */, kUpper /* j >= i */ };

inline constexpr int kMaxOperands = 4;

/// A nest of three loops. `cols` is the vectorised one; reductions run over `depth`. Results come before inputs.
struct Loop {
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t cols = 1;
  std::array<Strides, kMaxOperands> strides{};
  // For matmul: terms outside these triangles may be skipped.
  Triangle row_depth = Triangle::kFull;
  Triangle depth_col = Triangle::kFull;
  Triangle row_col = Triangle::kFull;
  // For matmul: this many products share b, with these steps from one result, and one a, to the next.
  int64_t batches = 1;
  int64_t out_batch = 0;
  int64_t a_batch = 0;
};

/// With `accumulate`, a reduction starts from what the result already holds.
using Kernel = void (*)(const Loop& loop, void* const* data, bool accumulate);

/// Elementwise operations on a, b and c. Comparisons give 0 or 1.
enum class Map : uint8_t {
  kAbs,
  kSign,
  kFloor,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kDecay,            // exp(-|a|)
  kLog1pOfFraction,  // for a in [0, 1]
  kTanh,
  kSin,
  kCos,
  kAtan,
  kLgamma,
  kDigamma,
  kErf,
  kScaledErfc,  // exp(a^2) erfc(|a|)
  kNormalQuantile,
  kScaledBesselI0,  // exp(-|a|) I0(a)
  kScaledBesselI1,
  kSigmoid,
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMax,
  kMin,
  kLess,
  kLessEqual,
  kEqual,
  kNotEqual,
  kExpSub,          // exp(a - b)
  kExpMul,          // exp(a b)
  kSigmoidOfDecay,  // sigmoid(a), given b = exp(-|a|)
  kReluAdd,         // max(a, 0) + b
  kWhere,           // a ? b : c
  kPassAbove,       // b <= c ? 0 : a
  kMulAdd,          // a b + c
  kMulSub,          // a b - c
  kNegMulAdd,       // c - a b
  kMulMul,          // a b c
  kSubMul,          // (a - b) c
  kAddAdd,          // a + b + c
};

constexpr bool is_transcendental(Map op) {
  return (op >= Map::kExp && op <= Map::kSigmoid) || op == Map::kExpSub || op == Map::kExpMul;
}
/// Of such a map, roughly, against one pass over its data.
inline constexpr int64_t kTranscendentalCost = 8;

enum class Fold : uint8_t {
  kSum,  // of the product of one, two or three inputs
  kMax,
  kMin,
  kSquares,  // the sum of ((a - b) c)^2
};

/// out[row, col] = op(inputs). Column strides are 1, or 0 for the inputs whose bit is set in `fixed`.
/// With every bit set, the loop is a single element.
Kernel map_kernel(Type type, Map op, unsigned fixed);

/// Folds over depth and, with `over_cols`, over columns too. Column strides are 1, or 0 for the inputs whose bit is set
/// in `fixed`. That is never the first input, and of a product only the last; otherwise the kernel is null.
Kernel fold_kernel(Type type, Fold op, int inputs, unsigned fixed, bool over_cols);

/// out[row, col] = sum over depth of a[row, depth] b[depth, col]. The column strides of out and b are 1.
Kernel matmul_kernel(Type type);

/// Solves a out = b for lower triangular a[row, depth]. The column strides of out and b are 1.
Kernel solve_kernel(Type type, bool unit_diagonal);

/// Operands: the lower factor [row, depth] with row stride 1, LAPACK's int32 error code, and the matrix.
Kernel cholesky_kernel(Type type);

/// out[row, col] = in[row, col] with any strides and types.
Kernel copy_kernel(Type to, Type from);

/// The floating-point copy for which out has column stride 1, and in has row stride 1.
Kernel transpose_kernel(Type type);

/// out[row, col] = in[row, index[row], col], where `in` steps by its depth stride. Indices are int64 and in range.
Kernel gather_kernel(Type type);

/// out[row, index[row], col] += in[row, col], where `out` steps by its depth stride.
Kernel scatter_add_kernel(Type type);

/// out[row, depth, col] = the sum of in[row, j, col] over j <= depth, kept in float64. Column strides are 1.
Kernel running_sum_kernel(Type type);

/// Standard normal values that depend on `seed` and `count` alone, whatever the instruction set, up to rounding.
void fill_normal(Type type, void* out, int64_t count, uint64_t seed);

/// The same for uniform values in (0, 1).
void fill_uniform(Type type, void* out, int64_t count, uint64_t seed);

bool all_finite(Type type, const void* values, int64_t count);

/// The coefficients of one Adam update.
struct AdamStep {
  double beta1, beta2, epsilon;
  double step_size;       // learning rate / (1 - beta1^t)
  double variance_scale;  // 1 / sqrt(1 - beta2^t)
  double weight_decay;    // times the parameter, added to the gradient
  double shrink;          // multiplies the parameter first, as in AdamW
};

struct AdamArrays {
  void* parameter;
  void* mean;
  void* variance;
  const void* gradient;
};

void adam(Type type, const AdamStep& step, const AdamArrays& arrays, int64_t begin, int64_t end);

/// Elements in one vector register.
int64_t lanes(Type type);

}  // namespace credence::simd
