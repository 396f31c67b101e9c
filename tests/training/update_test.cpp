#include <torch/optim/adam.h>

#include "support/expect.h"
#include "training/fused_adam.h"
#include "training/gradients.h"

namespace credence::test {
namespace {

/// Enough elements for two threads, whose shares meet inside a tensor.
std::vector<Tensor> uneven_tensors() {
  return {at::randn({3}), at::randn({30'001}, at::kDouble), at::randn({0}), at::randn({257, 201}), at::randn({})};
}

TEST(Update, AdamSharedBetweenThreadsIsLibTorchs) {
  std::vector<Tensor> ours = uneven_tensors();
  std::vector<Tensor> theirs;
  theirs.reserve(ours.size());
  for (Tensor& each : ours) theirs.push_back(each.requires_grad_().detach().clone().requires_grad_());
  const auto options = torch::optim::AdamOptions(0.01).betas({0.1, 0.99});  // the first correction soon rounds to 1
  torch::optim::Adam fused(ours, options);
  torch::optim::Adam stock(theirs, options);
  for (int step = 0; step < 50; ++step) {
    const std::vector<Tensor> gradients = uneven_tensors();
    for (size_t i = 0; i < theirs.size(); ++i) theirs[i].mutable_grad() = gradients[i];
    stock.step();
    fused_adam_step(fused, gradients);
  }
  for (size_t i = 0; i < ours.size(); ++i) EXPECT_TRUE(close(ours[i].detach(), theirs[i].detach(), 1e-5)) << i;
}

TEST(Update, MomentsWithoutGradientsDecayToZero) {
  const Tensor weight = at::ones({11}).requires_grad_();
  torch::optim::Adam optimizer({weight}, torch::optim::AdamOptions().betas({0.8, 0.8}));
  for (int step = 0; step < 500; ++step) fused_adam_step(optimizer, std::array{at::full({11}, step == 0 ? 1.0 : 0.0)});
  const auto& state = static_cast<const torch::optim::AdamParamState&>(*optimizer.state().begin()->second);
  EXPECT_EQ(state.exp_avg().count_nonzero().item<int64_t>(), 0);
  EXPECT_EQ(state.exp_avg_sq().count_nonzero().item<int64_t>(), 0);
  EXPECT_TRUE(is_finite(weight));
}

TEST(Update, OneBadElementShowsWhereverItLies) {
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    const Tensor values = at::randn({70'059}, dtype) * 1e37;
    EXPECT_TRUE(is_finite(values));
    for (const int64_t index : {0, 9, 18, 27, 35'029, 35'030, 70'049, 70'058}) {
      for (const double bad : {HUGE_VAL, -HUGE_VAL, std::nan("")}) {
        const Tensor spoilt = values.clone();
        spoilt[index] = bad;
        EXPECT_FALSE(is_finite(spoilt)) << index << ' ' << bad;
      }
    }
  }
}

}  // namespace
}  // namespace credence::test
