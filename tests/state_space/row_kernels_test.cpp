#include "simd/rows.h"
#include "support/replay.h"

namespace credence::test {
namespace {

simd::Rows rows_in(const Tensor& matrix) { return {matrix.data_ptr<double>(), matrix.stride(0)}; }

/// The rows go on past `width`, where nothing may be written.
void expect_row_kernels_match(int64_t width) {
  constexpr int64_t kCount = 7;
  const simd::RowKernels& kernels = simd::row_kernels();
  const Tensor start = at::randn({kCount, width + simd::kRowUnit}, at::kDouble);
  const Tensor other = at::randn_like(start);
  const Tensor left = at::randn({kCount, kCount}, at::kDouble).triu();
  const Tensor a = at::randn({width + kCount}, at::kDouble).relu();
  const Tensor b = at::randn_like(a);
  const auto expect_adds = [&](const Tensor& added, const std::function<void(simd::Rows)>& run) {
    const Tensor actual = start.clone();
    const Tensor expected = start.clone();
    run(rows_in(actual));
    expected.slice(0, 0, added.size(0)).slice(1, 0, width) += added.slice(1, 0, width);
    EXPECT_TRUE(at::allclose(actual, expected, 0, 1e-13));
  };
  const Tensor outer = at::outer(a.slice(0, 0, kCount), b);
  const auto* first = a.const_data_ptr<double>();
  const auto* second = b.const_data_ptr<double>();
  expect_adds(3 * outer, [&](simd::Rows out) { kernels.add_outer(out, 3, first, second, kCount, width); });
  expect_adds(3 * (outer + at::outer(b.slice(0, 0, kCount), a)),
              [&](simd::Rows out) { kernels.add_symmetric(out, 3, first, second, kCount, width); });
  expect_adds((at::matmul(a.slice(0, 0, kCount), other) - start[0]).unsqueeze(0),
              [&](simd::Rows out) { kernels.combine(out.data, first, rows_in(other), kCount, width); });
  expect_adds(left.mm(other), [&](simd::Rows out) {
    kernels.dense_product(out, rows_in(left), 1, rows_in(other), rows_in(start), kCount, kCount, width);
  });
  const Tensor starts = at::constant_pad_nd((left != 0).sum(1).cumsum(0), {1, 0});
  const Tensor columns = left.nonzero().select(1, 1).contiguous();
  const Tensor values = left.masked_select(left != 0);
  const simd::SparseRows sparse{kCount, starts.const_data_ptr<int64_t>(), columns.const_data_ptr<int64_t>(),
                                values.const_data_ptr<double>()};
  expect_adds(left.mm(other) - start,
              [&](simd::Rows out) { kernels.sparse_product(out, sparse, rows_in(other), {}, width); });
}

TEST(RowKernels, MatchLibTorchAtEveryWidth) {
  seed(0);
  for_each_target_and_dtype([](at::ScalarType dtype) {
    for (int64_t width = simd::kRowUnit; dtype == at::kDouble && width <= 120; width += simd::kRowUnit) {
      SCOPED_TRACE(width);
      expect_row_kernels_match(width);
    }
  });
}

}  // namespace
}  // namespace credence::test
