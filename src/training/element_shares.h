#pragma once

#include <ATen/Parallel.h>
#include <c10/util/SmallVector.h>

#include <algorithm>

namespace credence {

/// Calls run(array, begin, end) to cover the elements of many arrays. They are laid end to end, and each thread takes
/// an equal share of at least `least`, so that the threads wake only once.
template <class Array, class Run>
class ElementShares {
 public:
  ElementShares(int64_t least, Run run) : least_(least), run_(run) {}

  void add(const Array& array, int64_t count) {
    constexpr int64_t kFew = 256;  // are done sooner than noted
    if (count <= kFew) return run_(array, 0, count);
    waiting_.emplace_back(array, count);
    total_ += count;
  }

  void finish() const {
    const auto run_share = [this](int64_t begin, int64_t end) {
      for (const auto& [array, count] : waiting_) {
        if (begin < count && end > 0) run_(array, std::max<int64_t>(begin, 0), std::min(end, count));
        begin -= count;
        end -= count;
      }
    };
    total_ < 2 * least_ ? run_share(0, total_) : at::parallel_for(0, total_, least_, run_share);
  }

 private:
  int64_t least_;
  Run run_;
  c10::SmallVector<std::pair<Array, int64_t>, 16> waiting_;
  int64_t total_ = 0;
};

/// data_ptr() of a dense tensor, without the checks that take longer than the work on a small one.
[[gnu::always_inline]] inline char* first_element(const at::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  char* const base = static_cast<char*>(impl.unsafe_storage().mutable_data());
  return base + (impl.storage_offset() * static_cast<int64_t>(impl.dtype().itemsize()));
}

}  // namespace credence
