#include "prediction/stratified.h"

#include <ATen/Parallel.h>

#include "support/expect.h"

namespace credence::test {
namespace {

Tensor stratified(NoiseSource::Kind kind, at::IntArrayRef shape, at::ScalarType dtype) {
  ScalarRandom random(3);
  Tensor noise = at::empty(shape, dtype);
  fill_stratified(kind, noise, random);
  return noise;
}

TEST(Stratified, EachElementMeetsEachIntervalOnceInItsOwnOrder) {
  constexpr int64_t kSamples = 37;
  for (const int64_t width : {1, 5, 301}) {
    const Tensor uniform = stratified(NoiseSource::Kind::kUniform, {kSamples, width}, at::kDouble);
    const Tensor intervals = (uniform * kSamples).floor();
    EXPECT_TRUE(std::get<0>(intervals.sort(0)).eq(at::arange(kSamples).unsqueeze(1)).all().item<bool>());
    EXPECT_EQ(std::get<0>(at::unique_dim(intervals, 1)).size(1), width);
    const Tensor normal = at::special_ndtri(uniform);
    EXPECT_TRUE(close(stratified(NoiseSource::Kind::kNormal, {kSamples, width}, at::kDouble), normal, 1e-12));
    // Near 1, float32 rounds the uniform value coarsely.
    EXPECT_TRUE(
        close(stratified(NoiseSource::Kind::kNormal, {kSamples, width}, at::kFloat), normal.to(at::kFloat), 1e-3));
  }
}

TEST(Stratified, DoesNotDependOnTheThreads) {
  const int threads = at::get_num_threads();
  const auto draw_on = [](int count) {
    at::set_num_threads(count);
    return stratified(NoiseSource::Kind::kNormal, {10, 1, 700}, at::kFloat);
  };
  EXPECT_TRUE(draw_on(1).equal(draw_on(2)));
  at::set_num_threads(threads);
}

}  // namespace
}  // namespace credence::test
