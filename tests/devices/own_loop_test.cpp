#include "devices/on_device.h"

namespace credence::test {
namespace {

class DeviceLoop : public testing::TestWithParam<at::Device> {};

TEST_P(DeviceLoop, AReplayedLossEqualsTheEagerOne) {
  const at::Device device = GetParam();
  if (is_missing(device)) GTEST_SKIP();
  const Data data = make_data(10);
  const auto train = [&](bool replay) {
    seed_with_device(0, device);
    Sequential model(layers::DenseVariational(4), torch::nn::BatchNorm1d(4), torch::nn::Dropout(0.2), layers::Dense(2),
                     layers::GaussianLikelihood());
    model->build(data.x, data.y);
    model->to(device);
    torch::optim::SGD optimizer(model->parameters(), 1e-3);
    for (int step = 0; step < 9; ++step) {
      // The batch may lie on either side.
      const Batch batch{(data.x + step).to(device), data.y};
      const Loss value = loss(model, batch, LossOptions().kl_weight(0.1 * step).replay(replay));
      EXPECT_EQ(value.total.grad_fn()->name() == "ReplayedLossBackward", replay && step >= 2) << step;
      optimizer.zero_grad();
      (step == 7 ? value.nll : value.total * 0.5).backward();
      optimizer.step();
    }
    return at::cat({flat_parameters(*model), model->buffers().front()});
  };
  EXPECT_TRUE(close(train(true), train(false), 1e-8));
}

INSTANTIATE_TEST_SUITE_P(Devices, DeviceLoop, testing::ValuesIn(kDevices),
                         [](const auto& tested) { return name_of(tested.param); });

}  // namespace
}  // namespace credence::test
