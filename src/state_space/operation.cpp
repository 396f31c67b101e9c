#include <ATen/ATen.h>
#include <ATen/ExpandUtils.h>
#include <ATen/Parallel.h>
#include <c10/util/accumulate.h>
#include <c10/util/strides.h>
#include <credence/core/operand.h>
#include <torch/library.h>

#include <cstring>

#include "core/huge_pages.h"
#include "state_space/kalman.h"

namespace credence::state_space {
namespace {

using namespace scan;

/// The dimensions of one step's value of each input.
constexpr std::array<int64_t, kTotal> kInputRanks = {2, 2, 2, 2, 1, 1, 1, 2, 2, 1, 2, 0, 0, 1, 2};

bool has_steps(int input, Mask varying) {
  return input == kSeries || input == kTermsWeight || contains(varying, input);
}

at::IntArrayRef batch_part(at::IntArrayRef all, int64_t own) { return all.slice(0, all.size() - own); }

/// The strides of these leading dimensions, broadcast to a batch with `rank` dimensions.
Shape batch_strides(at::IntArrayRef sizes, at::IntArrayRef strides, size_t rank) {
  Shape aligned(rank);
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    aligned[rank - sizes.size() + dim] = sizes[dim] == 1 ? 0 : strides[dim];
  return aligned;
}

Field field_of(const Tensor& tensor, int64_t rank, bool steps, size_t batch_rank) {
  const at::IntArrayRef strides = tensor.strides();
  const size_t first = strides.size() - rank;
  Field field;
  if (tensor.numel() == 0) return field;
  // The scan does not write to its inputs.
  field.first = {const_cast<double*>(tensor.const_data_ptr<double>()), steps ? strides[first - 1] : 0,
                 rank > 0 ? strides[first] : 0, rank > 1 ? strides[first + 1] : 0};
  field.batch_strides = batch_strides(batch_part(tensor.sizes(), rank + (steps ? 1 : 0)), strides, batch_rank);
  return field;
}

/// In float64. What was broadcast stays so, which is how the scan sees that series share it.
Tensor widened(const Tensor& tensor) {
  if (tensor.scalar_type() == at::kDouble) return tensor;
  Tensor distinct = tensor;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.stride(dim) == 0 && tensor.size(dim) > 1) distinct = distinct.narrow(dim, 0, 1);
  }
  return distinct.is_same(tensor) ? tensor.to(at::kDouble) : distinct.to(at::kDouble).expand(tensor.sizes());
}

Tensor allocated(at::IntArrayRef shape, bool zeros) {
  Tensor tensor = empty_on_huge_pages(shape, at::dtype(at::kDouble));
  if (zeros && tensor.numel() > 0) std::memset(tensor.data_ptr(), 0, tensor.nbytes());
  return tensor;
}

/// One call of the operation.
class ScanCall {
 public:
  ScanCall(at::TensorList inputs, Mask given, Mask varying, bool same_gaps)
      : dtype_(inputs.front().scalar_type()), varying_(varying) {
    const auto* next = inputs.begin();
    for (int slot = 0; slot < kTotal; ++slot) {
      if (!contains(given, slot)) continue;
      tensors_[slot] = widened(*next++);
      if (!batch_of(slot).empty()) problem_.batch = at::infer_size(problem_.batch, batch_of(slot));
    }
    problem_.covariance_batch = same_gaps ? Shape(problem_.batch.size(), 1) : problem_.batch;
    for (const Slot slot : kCovarianceInputs) {
      if (!contains(given, slot) || batch_of(slot).empty()) continue;
      problem_.covariance_batch = at::infer_size(problem_.covariance_batch, batch_of(slot));
    }
    for (int slot = 0; slot < kTotal; ++slot) {
      if (contains(given, slot)) describe(slot, kInputRanks[slot], has_steps(slot, varying));
    }
    problem_.steps = tensors_[kSeries].size(-2);
    problem_.states = tensors_[kTransition].size(-1);
    problem_.observations = tensors_[kSeries].size(-1);
    problem_.diffuse_columns = tensors_[kInitialDiffuse].size(-1);
    problem_.readouts = contains(given, kReadout) ? tensors_[kReadout].size(-2) : problem_.states;
    problem_.rounding = dtype_ == at::kDouble ? 0 : std::numeric_limits<float>::epsilon();
  }

  std::vector<Tensor> run(Mask wanted) {
    std::vector<Shape> separate;
    for (const Slot slot : kCovarianceInputs) {
      if (slot == kReadout || !contains(wanted, gradient_of(slot))) continue;
      separate.push_back(batch_strides(batch_of(slot), c10::contiguous_strides(batch_of(slot)), problem_.batch.size()));
    }
    const auto tasks = plan(problem_, separate);
    // Each share of the tasks adds to its own copy of the gradients, so the sums do not depend on the threads.
    constexpr int64_t kMostCopies = 16;
    const int64_t shares =
        wanted < mask_of(kFirstGradient) ? std::ssize(tasks) : std::min(std::ssize(tasks), kMostCopies);
    for (int slot = kTotal; slot < kSlotCount; ++slot) {
      if (contains(wanted, slot))
        slot < kFirstGradient ? add_result(slot) : add_gradient(slot - kFirstGradient, shares);
    }
    constexpr int64_t kWorthThreads = 50'000;
    const int64_t size = problem_.states + problem_.observations + 4;
    const int64_t work = problem_.steps * size * (size * std::ssize(tasks) + c10::multiply_integers(problem_.batch));
    at::parallel_for(0, shares, work < kWorthThreads ? shares : 1, [&](int64_t first, int64_t end) {
      for (int64_t share = first; share < end; ++share) {
        for (int64_t task = share; task < std::ssize(tasks); task += shares) scan::run({problem_, tasks[task], share});
      }
    });

    std::vector<Tensor> results;
    for (int slot = kTotal; slot < kSlotCount; ++slot) {
      if (!contains(wanted, slot)) continue;
      const Tensor result = problem_.fields[slot].copy_stride == 0 ? tensors_[slot] : tensors_[slot].sum(0);
      results.push_back(dtype_ == at::kDouble ? result : result.to(dtype_));
    }
    return results;
  }

 private:
  [[nodiscard]] at::IntArrayRef batch_of(int input) const {
    return batch_part(tensors_[input].sizes(), own_rank(input, varying_));
  }

  void describe(int slot, int64_t rank, bool steps) {
    problem_.fields[slot] = field_of(tensors_[slot], rank, steps, problem_.batch.size());
  }

  void add_result(int slot) {
    const int64_t m = problem_.states;
    const int64_t p = problem_.observations;
    const int64_t k = problem_.readouts;
    const std::array<c10::SmallVector<int64_t, 2>, kFirstGradient - kTotal> own_shapes = {
        {{}, {}, {m}, {m, m}, {m, problem_.diffuse_columns}, {m}, {m, m}, {p}, {p, p}, {k}, {k, k}, {}}};
    const at::IntArrayRef own = own_shapes[slot - kTotal];
    const bool steps = slot == kTerms || (slot >= kFilteredMean && slot <= kSmoothedCovariance);
    Shape shape = own.size() == 2 ? problem_.covariance_batch : problem_.batch;
    if (steps) shape.push_back(problem_.steps);
    tensors_[slot] = allocated(concatenate(shape, own), slot == kNextDiffuse);
    describe(slot, std::ssize(own), steps);
  }

  void add_gradient(int input, int64_t shares) {
    const int slot = gradient_of(input);
    const at::IntArrayRef shape = tensors_[input].sizes();
    const bool has_copies = shares > 1 &&
                            c10::multiply_integers(batch_of(input)) < c10::multiply_integers(problem_.batch) &&
                            tensors_[input].numel() > 0;
    tensors_[slot] = has_copies ? allocated(concatenate({shares}, shape), true) : allocated(shape, true);
    problem_.fields[slot] = field_of(has_copies ? tensors_[slot][0] : tensors_[slot], kInputRanks[input],
                                     has_steps(input, varying_), problem_.batch.size());
    if (has_copies) problem_.fields[slot].copy_stride = tensors_[slot].stride(0);
  }

  at::ScalarType dtype_;
  Mask varying_;
  Slots tensors_;
  Problem problem_;
};

std::vector<Tensor> kalman_kernel(at::TensorList inputs, Mask given, Mask varying, Mask wanted, bool same_gaps) {
  return ScanCall(inputs, given, varying, same_gaps).run(wanted);
}

TORCH_LIBRARY_FRAGMENT(credence, library) {
  library.def("kalman(Tensor[] inputs, int given, int varying, int wanted, bool same_gaps) -> Tensor[]");
  library.impl("kalman", torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, kalman_kernel));
}

}  // namespace

int64_t own_rank(int input, Mask varying) { return kInputRanks[input] + (has_steps(input, varying) ? 1 : 0); }

Slots scan_operation(const Slots& inputs, Mask varying, Mask wanted, bool same_gaps) {
  static const auto kOp =
      c10::Dispatcher::singleton().findSchemaOrThrow("credence::kalman", "").typed<decltype(kalman_kernel)>();
  std::vector<Tensor> list;
  Mask given = 0;
  for (int slot = 0; slot < kTotal; ++slot) {
    if (!inputs[slot].defined()) continue;
    list.push_back(inputs[slot]);
    given |= mask_of(slot);
  }
  const at::AutoDispatchBelowADInplaceOrView no_history;
  std::vector<Tensor> found = kOp.call(list, given, varying, wanted, same_gaps);
  Slots results;
  auto next = found.begin();
  for (int slot = kTotal; slot < kSlotCount; ++slot) {
    if (contains(wanted, slot)) results[slot] = std::move(*next++);
  }
  return results;
}

}  // namespace credence::state_space
