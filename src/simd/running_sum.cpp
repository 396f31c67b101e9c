#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/running_sum.cpp"
#include <hwy/foreach_target.h>

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

template <class T>
void running_sum(const Loop& loop, void* const* data, bool /*accumulate*/) {
  const Tag<double> wide;
  const hn::Rebind<T, Tag<double>> own;
  const Strides to = loop.strides[0];
  const Strides from = loop.strides[1];
  const int64_t depth = loop.depth;
  const int64_t cols = loop.cols;
  auto* out = static_cast<T*>(data[0]);
  const auto* in = static_cast<const T*>(data[1]);
  for (int64_t rows = loop.rows; rows > 0; --rows, out += to.row, in += from.row) {
    int64_t col = 0;
    for (; col + kLanes<double> <= cols; col += kLanes<double>) {
      Vector<double> sum = hn::Zero(wide);
      for (int64_t i = 0; i < depth; ++i) {
        const auto term = hn::LoadU(own, in + i * from.depth + col);
        if constexpr (sizeof(T) == 4) {
          sum = hn::Add(sum, hn::PromoteTo(wide, term));
          hn::StoreU(hn::DemoteTo(own, sum), own, out + i * to.depth + col);
        } else {
          sum = hn::Add(sum, term);
          store(sum, out + i * to.depth + col);
        }
      }
    }
    for (; col < cols; ++col) {
      double sum = 0;
      for (int64_t i = 0; i < depth; ++i) out[i * to.depth + col] = static_cast<T>(sum += in[i * from.depth + col]);
    }
  }
}

}  // namespace

Kernel find_running_sum(Type type) { return type == Type::kFloat ? &running_sum<float> : &running_sum<double>; }

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(find_running_sum);

Kernel running_sum_kernel(Type type) { return HWY_DYNAMIC_DISPATCH(find_running_sum)(type); }

}  // namespace credence::simd
#endif
