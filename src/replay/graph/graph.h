#pragma once

#include <credence/core/tensor.h>

#include <map>
#include <memory>
#include <span>

#include "replay/graph/view.h"
#include "simd/kernels.h"

namespace credence::replay {

class LibraryCall;

enum class Role : uint8_t {
  kValue,     // written once and whole, so its layout is ours to choose
  kVariable,  // written in parts or more than once
  kConstant,  // made inside the recording from nothing that can change
  kExternal,  // belongs to the caller, and is read afresh on every run
  kResult,    // handed to the caller
};

struct Buffer {
  Role role;
  at::ScalarType dtype;
  int64_t numel;
  Tensor memory{};                  // flat; values and variables get theirs from the memory plan
  std::optional<double> literal{};  // set for a constant with one element
  int64_t mask_side = 0;            // set for a square constant of ones on and below the diagonal, zeros above

  [[nodiscard]] int64_t width() const { return static_cast<int64_t>(at::elementSize(dtype)); }
};

enum class Kind : uint8_t {
  kMap,
  kFold,        // over the dimensions along which the result does not vary; simd::Fold says what the terms are
  kCopy,        // may convert the type, and may write part of a buffer
  kGather,      // (result; source, index); the core dimension is the one that the index chooses along
  kScatterAdd,  // (target; source, index); likewise
  kRunningSum,  // along the core dimension
  kSolve,       // (x; a, b) with core dimensions (i, j): sum_j a[i, j] x[j] = b[i]
  kCholesky,    // (factor, error code; matrix) with core dimensions (i, j)
  kNoise,
  kGuard,    // every element of the input lies in [low, high], or the run is abandoned
  kLibrary,  // any other operation, run by ATen
};

/// A pair of dimensions for which only the terms with index[below] <= index[above] matter.
struct Ordering {
  int above;
  int below;
};

/// One operation. Except in a library call, the operands have the same sizes: the node's iteration space.
struct Node {
  Kind kind;
  c10::SmallVector<View, 0> operands;  // results first; on the heap, since passes move each node many times
  int results = 1;
  int core = 0;  // trailing dimensions with a fixed meaning, which no pass splits, drops, reorders or tiles
  simd::Map map{};
  simd::Fold fold{};
  bool upper = false;
  bool unit_diagonal = false;
  bool uniform = false;  // of noise, which is otherwise normal
  double low = 0;
  double high = 0;
  std::optional<Ordering> triangle{};
  Generator generator{};
  std::shared_ptr<const LibraryCall> call{};

  [[nodiscard]] const View& result() const { return operands.front(); }
  [[nodiscard]] const Dims& sizes() const { return operands.front().sizes; }
  [[nodiscard]] std::span<const View> outputs() const { return {operands.data(), static_cast<size_t>(results)}; }
  [[nodiscard]] std::span<const View> inputs() const { return std::span(operands).subspan(results); }
  [[nodiscard]] std::span<View> inputs() { return std::span(operands).subspan(results); }
  /// The dimensions before the core. Once layouts are chosen, kernels vectorise along the last of them.
  [[nodiscard]] int free_rank() const { return operands.front().rank() - core; }
  [[nodiscard]] bool is(simd::Map op) const { return kind == Kind::kMap && map == op; }
  [[nodiscard]] bool reduces(int dim) const { return kind == Kind::kFold && result().strides[dim] == 0; }
  /// The work on each element, against that of one pass over the data.
  [[nodiscard]] int64_t passes() const {
    return kind == Kind::kMap && simd::is_transcendental(map) ? simd::kTranscendentalCost : 1;
  }
  /// Whether the operands' layouts are fixed, and the node runs whole.
  [[nodiscard]] bool is_opaque() const { return kind == Kind::kLibrary || kind == Kind::kNoise; }

  /// Removes the free dimensions of size 1.
  void squeeze();
  /// Splits free dimensions where `operand` crosses from one axis of `produced` to the next, for through().
  void align(int operand, const View& produced);
};

/// Whether the node's kernel has vectors, and leaves the layout of its result open.
inline bool has_direction(const Node& node) {
  return node.kind == Kind::kMap || node.kind == Kind::kFold || node.kind == Kind::kRunningSum ||
         node.kind == Kind::kSolve;
}

/// For a fold that is a matrix product when vectorised along `inner`: the operand that varies along `inner`.
std::optional<int> matmul_right_operand(const Node& node, int inner);

/// A straight-line program over buffers.
class Graph {
 public:
  std::vector<Buffer> buffers;
  std::vector<Node> nodes;

  int add(Buffer buffer);
  [[nodiscard]] const Buffer& of(const View& view) const { return buffers[view.buffer]; }

  /// A view that covers a new row-major buffer.
  View allocate(at::ScalarType dtype, const Dims& sizes, Role role = Role::kValue);
  /// A view of a constant that takes over `contiguous`.
  View constant(const Tensor& contiguous);
  View literal(double value, at::ScalarType dtype);
  View lower_mask(int64_t side, at::ScalarType dtype);

  // These append a node. Inputs broadcast, and nothing is computed twice along a dimension that none varies in.
  View map(simd::Map op, c10::SmallVector<View, 3> inputs);
  /// The result keeps the reduced dimensions, at size 1.
  View fold(simd::Fold op, c10::SmallVector<View, 3> inputs, const Dims& dims);
  View cast(const View& view, at::ScalarType dtype);
  void copy(const View& to, const View& from);
  /// For a view of at most one dimension.
  void guard(const View& view, double low, double high);
  /// Trips unless every element is finite, or if their sum overflows.
  void guard_finite(const View& view);

 private:
  std::map<std::pair<at::ScalarType, uint64_t>, View> literals_;
  std::map<std::pair<at::ScalarType, int64_t>, View> masks_;
};

/// The kernels' name for a dtype, if they have one.
std::optional<simd::Type> kernel_type(at::ScalarType dtype);

inline bool is_real(at::ScalarType dtype) { return dtype == at::kFloat || dtype == at::kDouble; }

/// The kernels' name for float32 or float64.
inline simd::Type real_type(at::ScalarType dtype) {
  return dtype == at::kFloat ? simd::Type::kFloat : simd::Type::kDouble;
}

}  // namespace credence::replay
