#include <credence/replay/primitives.h>
#include <torch/autograd.h>

#include "devices/on_device.h"
#include "replay/graph/library_call.h"
#include "replay/random_program.h"
#include "replay/record/recorded_run.h"

namespace credence::test {
namespace {

using Tensors = std::vector<Tensor>;

class Fusion : public testing::TestWithParam<at::Device> {
 protected:
  void SetUp() override {
    if (is_missing(device())) GTEST_SKIP();
    seed_with_device(0, device());
  }
  static at::Device device() { return GetParam(); }
  static Tensor normals(const Shape& shape, at::ScalarType dtype = at::kDouble) {
    return at::randn(shape, dtype).to(device());
  }

  /// Past the runs that are watched, captured, fused and checked.
  static replay::Step fused(const replay::Step::Body& body) {
    replay::Step step(body);
    for (int run = 0; run < 4; ++run) step.run();
    EXPECT_THAT(step.listing(), testing::HasSubstr("generated kernels")) << step.report().eager_reason;
    return step;
  }

  /// Several programs make one step, since each step is compiled.
  static void expect_programs_fuse(size_t count, ProgramOptions options) {
    uint64_t program_seed = 100'000 * static_cast<uint64_t>(GTEST_FLAG_GET(random_seed));
    options.device = device();
    for (int round = 0; round < (device().is_cuda() ? 3 : 1); ++round) {
      SCOPED_TRACE(testing::Message() << "the programs after " << program_seed);
      std::vector<RandomProgram> programs;
      while (programs.size() < count) {
        RandomProgram program(++program_seed, options);
        // Some give ATen indices, and so keep LibTorch's kernels.
        const replay::RecordedRun run = replay::record_run([&] { return program(); }, device());
        const auto takes_indices = [](const replay::Node& node) {
          return node.kind == replay::Kind::kLibrary && node.call->name().find("index") != std::string::npos;
        };
        if (run.recording && std::ranges::none_of(run.recording->graph.nodes, takes_indices))
          programs.push_back(program);
      }
      const auto body = [&] {
        Tensors results;
        for (const RandomProgram& program : programs) std::ranges::copy(program(), std::back_inserter(results));
        return results;
      };
      expect_fuses(
          device(), body, [&] { std::ranges::for_each(programs, &RandomProgram::refill); },
          20 * tolerance_for(options.dtype));
    }
  }

 private:
  FusingAtOnce at_once_{device()};
};

TEST_P(Fusion, RandomProgramsMatchEagerResults) { expect_programs_fuse(24, {.dtype = at::kFloat}); }

TEST_P(Fusion, RandomProgramsMatchEagerGradients) { expect_programs_fuse(12, {.gradients = true}); }

TEST_P(Fusion, LargeRandomProgramsMatch) {
  if (!device().is_cuda()) GTEST_SKIP() << "the mock's threads are too slow";
  expect_programs_fuse(8, {.gradients = true, .large = true});
}

TEST_P(Fusion, EachFunctionMatchesLibTorchs) {
  const Tensor special =
      at::tensor({0.0, -0.0, 1.0, -3.0, 40.0, -40.0, HUGE_VAL, -HUGE_VAL, std::nan("")}).to(device());
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    const Tensor x = at::cat({3 * normals({50}), special}).to(dtype);
    const auto body = [&] {
      const Tensor y = x.flip(0);
      return Tensors{x.abs(),
                     x.sign(),
                     x.floor(),
                     x.sqrt(),
                     x.exp(),
                     x.expm1(),
                     x.log(),
                     x.log1p(),
                     x.tanh(),
                     x.sin(),
                     x.cos(),
                     x.atan(),
                     x.lgamma(),
                     x.digamma(),
                     x.erf(),
                     x.erfc(),
                     x.sigmoid(),
                     x.relu(),
                     at::softplus(x),
                     at::log_sigmoid(x),
                     x / y,
                     x.max(y),
                     x.min(y),
                     x < y,
                     x != y,
                     x.amax(),
                     at::special_ndtri(x / 4)};
    };
    replay::Step step = fused(body);
    const Tensors expected = body();
    for (size_t i = 0; const Tensor& actual : step.run())
      EXPECT_TRUE(close(actual, expected[i++], tolerance_for(dtype))) << i;
    EXPECT_EQ(step.report().replayed, 4);
    EXPECT_FALSE(step.digest()->is_finite);
  }
}

TEST_P(Fusion, FactorsAndSolvesOfEachSize) {
  Tensors roots;
  for (const int64_t size : {1, 17, 32, 71}) roots.push_back(normals({2, size, size}));
  if (device().is_cuda()) roots.push_back(normals({3, 160, 160}));
  const auto body = [&] {
    Tensors results;
    for (const Tensor& root : roots) {
      const int64_t size = root.size(-1);
      const auto [factor, error] =
          at::linalg_cholesky_ex((root.matmul(root.mT()) / size) + at::eye(size, root.options()));
      const Tensor sides = root.slice(2, 0, 9);
      results.insert(results.end(), {factor, error, at::linalg_solve_triangular(factor, sides, false),
                                     at::linalg_solve_triangular(factor[0].mT(), sides, true, true, true)});
    }
    results.push_back(std::get<1>(at::linalg_cholesky_ex(at::arange(20, -10, -1, roots[0].options()).diag())));
    return results;
  };
  expect_fuses(
      device(), body, [&] { std::ranges::for_each(roots, [](const Tensor& root) { root.normal_(); }); }, 1e-11);
}

TEST_P(Fusion, LibTorchFactorsLargerMatrices) {
  const Tensor root = normals({161, 161});
  const auto body = [&] {
    const Tensor factor = std::get<0>(at::linalg_cholesky_ex(root.mm(root.t()) + at::eye(161, root.options())));
    return Tensors{factor, at::linalg_solve_triangular(factor, root, false)};
  };
  expect_fuses(device(), body, [&] { root.normal_(); }, 1e-11);
}

TEST_P(Fusion, ServesAStepWhoseOwnKernelsCannotBeCaptured) {
  const Tensor x = normals({3}).requires_grad_();
  const Tensor earlier = x.exp();  // it ties the gradient of x to the default stream
  replay::Step step = fused([&] { return torch::autograd::grad({x.square().sum()}, {x}); });
  x.detach().add_(1);
  EXPECT_TRUE(close(step.run()[0], 2 * x));
  EXPECT_GE(step.report().replayed, 3);
}

TEST_P(Fusion, LongSumsAndLargeProducts) {
  const Tensor tall = normals({30011, 3});
  const Tensor a = normals({3, 130, 150});
  const Tensor b = normals({150, 171});
  const auto body = [&] {
    const Tensor product = a.matmul(b);
    return Tensors{tall.sum(),
                   tall.square().sum(0),
                   tall.amin(0),
                   product,
                   b.t().matmul(a.mT()),
                   at::bmm(a.mT(), product).sum(0),
                   at::bmm(a.mT(), product)};
  };
  expect_fuses(device(), body, [&] { tall.normal_(), a.normal_(); }, 1e-12);
}

TEST_P(Fusion, FollowsTheHostAndUndoesATrippedRun) {
  const Tensor table = normals({5, 2});
  const Tensor rows = at::tensor({4, 0, 0}, at::kLong);
  const Tensor weight = at::ones({}, at::kDouble);
  const Tensor total = at::zeros_like(table[0]);
  const at::Generator own = make_generator(1, device());
  replay::Step step = fused([&] {
    const Tensor chosen = table.index_select(0, rows.to(device())).sum(0) * weight.exp();
    total.add_(normal_noise(total, own));
    return Tensors{replay::holds(table < 100) ? chosen : -chosen, chosen.sum()};
  });
  rows.fill_(2), weight.fill_(0);
  const int64_t waits = mock::waits();
  step.run();
  EXPECT_LE(mock::waits() - waits, 1);
  EXPECT_NEAR(step.digest()->numbers[1], 3 * table[2].sum().item<double>(), 1e-12);
  EXPECT_TRUE(step.digest()->is_finite);
  EXPECT_EQ(step.report().replayed, 4);

  table[0].fill_(200);
  const Tensor expected = total + normal_noise(total, own.clone());
  EXPECT_TRUE(close(step.run()[0], -3 * table[2]));
  EXPECT_TRUE(close(total, expected));
}

TEST_P(Fusion, ABadIndexGivesTheEagerErrorAndLeavesTheModelAlone) {
  const Data data = make_data(4);
  Sequential model(layers::LatentVariable(1), layers::Dense(2), layers::GaussianLikelihood());
  model->build(data.x, data.y);
  model->to(device());
  torch::optim::Adam optimizer(model->parameters());
  auto step = compile(optimizer, [&](const Tensor& rows) { return loss(model, Batch{data.x, data.y, rows}).total; });
  for (int run = 0; run < 6; ++run) step(at::arange(4));
  EXPECT_EQ(step.report().replayed, 5) << step.report().eager_reason;
  const Tensor before = flat_parameters(*model);
  EXPECT_TRUE(throws([&] { step(at::arange(4) * 99999); }, {"rows[1] is 99999"}));
  EXPECT_TRUE(flat_parameters(*model).equal(before));
}

TEST_P(Fusion, AStepThatItDoesNotCoverKeepsItsGraph) {
  const Tensor x = normals({3});
  replay::Step step([&] { return Tensors{at::special_i0e(x)}; });
  for (int run = 0; run < 6; ++run, x.add_(1)) EXPECT_TRUE(close(step.run()[0], at::special_i0e(x)));
  EXPECT_THAT(step.listing(), testing::HasSubstr("Bessel"));
  EXPECT_EQ(step.report().replayed, 5);
}

TEST_P(Fusion, FitAndPredictGiveWhatEagerStepsGive) {
  const Data data = make_data(12);
  const auto train = [&](bool replay) {
    seed_with_device(0, device());
    Sequential model(layers::DenseVariational(3), torch::nn::Tanh(), layers::Dense(2), layers::GaussianLikelihood());
    model->to(device());
    const History history = fit(model, data.x, data.y, FitOptions().epochs(4).batch_size(4).replay(replay));
    EXPECT_EQ(history.replayed_steps, replay ? 11 : 0) << history.eager_reason;
    const Tensor mean = predict(model, data.x, PredictOptions().samples(3).seed(0).batch_size(2).replay(replay)).mean();
    return at::cat({flat_parameters(*model).cpu(), at::tensor(history.loss, at::kDouble), mean.flatten().cpu()});
  };
  EXPECT_TRUE(close(train(true), train(false), 1e-9));
}

INSTANTIATE_TEST_SUITE_P(Devices, Fusion, testing::ValuesIn(kDevices),
                         [](const auto& each) { return name_of(each.param); });

}  // namespace
}  // namespace credence::test
