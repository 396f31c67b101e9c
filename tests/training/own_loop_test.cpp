#include "training/own_loop.h"

#include <thread>

// When a hand-written loop is replayed, what it keeps, and how it fails.
namespace credence::test {
namespace {

namespace nn = torch::nn;

TEST(OwnLoop, FollowsAChangeOfDtype) {
  const auto run = [](bool replay) {
    OwnLoop loop(replay);
    loop.steps(4);
    loop.model->to(at::kFloat);
    loop.steps(9);
    EXPECT_EQ(loop.next().total.scalar_type(), at::kFloat);
    EXPECT_EQ(loop.replays > 4, replay);
    return loop.outcome();
  };
  const Tensor eager = run(false);
  EXPECT_TRUE(close(run(true), eager, 1e-4));
}

TEST(OwnLoop, RefusesToComputeAgainWhatHasChanged) {
  const std::vector<std::pair<std::string, void (*)(OwnLoop&)>> changes = {
      {"modified by an inplace operation", [](OwnLoop& l) { l.linear->weight.detach().mul_(2); }},
      {"mode, options", [](OwnLoop& l) { l.model->eval(); }},
      {"a tensor or a generator", [](OwnLoop& l) { l.dense->loc.raw().data().mul_(9); }}};
  for (const auto& [message, change] : changes) {
    OwnLoop loop;
    loop.steps(3);
    const Loss value = loop.next();
    change(loop);
    EXPECT_TRUE(throws([&] { value.nll.backward(); }, {message, "replay(false)"}));
  }
}

TEST(OwnLoop, BadBatchesGiveTheEagerErrorsAndNumbers) {
  const auto run = [](bool replay) {
    OwnLoop loop(replay);
    loop.steps(4);
    const Batch good{loop.data.x.slice(0, 0, 8), loop.data.y.slice(0, 0, 8), at::arange(8)};
    const Loss spoilt = loop.counted(loss(loop.model, {good.x, good.y[0] / 0, good.rows}, loop.options));
    EXPECT_FALSE(spoilt.total.isfinite().item<bool>());
    loop.steps(8);
    EXPECT_EQ(was_replayed(loop.next()), replay);
    EXPECT_TRUE(throws([&] { loss(loop.model, {good.x, good.y, good.rows + 13}, loop.options); },
                       {"LatentVariable[0]", "rows[7] is 20"}));
    loop.steps(2);
    return loop.outcome();
  };
  const Tensor eager = run(false);
  EXPECT_TRUE(close(run(true), eager, 1e-8));
}

TEST(OwnLoop, AttemptsThatComeToNothingGrowRare) {
  OwnLoop changing;
  OwnLoop ragged;
  for (int i = 0; i < 100; ++i) {
    changing.dropout->options.p(0.001 * i);
    changing.steps(4);
    for (int repeat = 0; repeat < 3; ++repeat) ragged.next(2 + i).total.backward();
  }
  EXPECT_LE(changing.replays, 15);  // five attempts, of at most three replays
  EXPECT_LE(ragged.replays, 10);
}

TEST(OwnLoop, LeavesEagerWhatItCannotWatch) {
  const Data data = make_data(8);
  double scale = 1;
  const auto head = layers::DistributionLambda(pure([&](const Tensor& t) { return dist::Normal(t, scale); }));
  const nn::Embedding sparse(nn::EmbeddingOptions(8, 2).sparse(true));
  const std::vector<std::pair<Model, Tensor>> cases = {
      {Sequential(layers::Dense(2), head), data.x},
      {nn::Sequential(nn::Linear(3, 2), layers::IndependentPoisson(2)), data.x},
      {Sequential(sparse, layers::IndependentPoisson(2)), at::arange(8)}};
  for (const auto& [model, x] : cases) {
    const Batch batch{x, data.y.abs().round()};
    build(model, batch.x, batch.y);
    for (int i = 0; i < 5; ++i, scale *= 2) {
      const Loss value = loss(model, batch);
      EXPECT_FALSE(was_replayed(value));
      EXPECT_TRUE(value.total.equal(loss(model, batch, LossOptions().replay(false)).total));
      value.total.backward();
    }
  }
  EXPECT_TRUE(sparse->weight.grad().is_sparse());
}

TEST(OwnLoop, LeavesEagerAModelWithSparseOrInferenceTensors) {
  OwnLoop sparse;
  sparse.model->register_buffer("links", at::eye(3).to_sparse());
  OwnLoop inferred;
  {
    const c10::InferenceMode inference;
    inferred.model->register_parameter("fixed", at::ones({2}), /*requires_grad=*/false);
  }
  for (OwnLoop* loop : {&sparse, &inferred}) {
    loop->steps(5);
    EXPECT_EQ(loop->replays, 0);
  }
}

TEST(OwnLoop, RecordingsGoWithTheModelOrWhenForgotten) {
  auto loop = std::make_optional<OwnLoop>();
  loop->steps(3);
  EXPECT_EQ(std::dynamic_pointer_cast<SequentialImpl>(loop->model->clone())->shelf().losses, nullptr);
  loss.forget(loop->model);
  loop->steps(3);
  EXPECT_EQ(loop->replays, 2);

  const Loss value = loop->next();
  const Tensor weight = loop->linear->weight;
  const std::weak_ptr<nn::Module> root = loop->model.ptr();
  loop.reset();
  value.nll.backward({}, /*retain_graph=*/true);
  EXPECT_TRUE(weight.grad().defined());
  value.total.backward();
  EXPECT_TRUE(root.expired());
}

TEST(OwnLoop, ThreadsMayShareAModel) {
  const Data data = make_data(8);
  Sequential model(layers::DenseVariational(2), layers::GaussianLikelihood());
  model->build(data.x, data.y);
  const auto slopes = [&](uint64_t own_seed, bool replay) {
    const auto options = LossOptions().generator(make_generator(own_seed)).replay(replay);
    std::vector<Tensor> all;
    for (int i = 0; i < 20; ++i) {
      const Loss value = loss(model, {data.x * i, data.y}, options);
      EXPECT_EQ(was_replayed(value), replay && i >= 2);
      all.push_back(torch::autograd::grad({value.total}, {model->parameters().front()})[0]);
    }
    return at::stack(all);
  };
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (uint64_t i = 0; i < 3; ++i)
    threads.emplace_back([&, i] { EXPECT_TRUE(close(slopes(i, true), slopes(i, false))); });
}

TEST(OwnLoop, NaturalGradientsAndLineSearchesTakeTheSameSteps) {
  const Data data = make_data(12);
  const auto train = [&](bool replay, bool is_natural) {
    seed(0);
    Sequential model(layers::GP(layers::GPOptions(2).inducing(4)), layers::GaussianLikelihood());
    model->build(data.x, data.y);
    NaturalGradient natural(model);
    torch::optim::LBFGS search(model->parameters(),
                               torch::optim::LBFGSOptions().max_iter(2).line_search_fn("strong_wolfe"));
    torch::optim::Optimizer& optimizer = is_natural ? static_cast<torch::optim::Optimizer&>(natural) : search;
    Loss value;
    for (int i = 0; i < 5; ++i) {
      optimizer.step([&] {
        optimizer.zero_grad();
        value = loss(model, {data.x, data.y}, LossOptions().replay(replay));
        value.total.backward();
        return value.total;
      });
    }
    EXPECT_EQ(was_replayed(value), replay);
    return flat_parameters(*model);
  };
  for (const bool is_natural : {true, false})
    EXPECT_TRUE(close(train(true, is_natural), train(false, is_natural), 1e-6));
}

TEST(OwnLoop, FitAndCompileKeepNothingOnTheModel) {
  OwnLoop loop;
  const Batch all{loop.data.x, loop.data.y, at::arange(20)};
  for (const bool replay : {true, false}) fit(loop.model, all.x, all.y, FitOptions().epochs(9).replay(replay));
  torch::optim::Adam optimizer(loop.model->parameters());
  auto step = compile(optimizer, [&] { return loss(loop.model, all).total; });
  for (int i = 0; i < 9; ++i) step();
  EXPECT_EQ(step.report().replayed, 9);
  EXPECT_EQ(loop.model->shelf().losses, nullptr);
}

TEST(OwnLoop, ACompiledStepLeavesEarlierLossesAlone) {
  const Tensor weight = at::ones({}).requires_grad_();
  torch::optim::SGD optimizer({weight}, 1.0);
  auto step = compile(optimizer, [&] { return weight * 1; });
  const Tensor kept = step();
  const Tensor view = step().view({1});
  step().resize_({3});
  step().requires_grad_();
  for (const double expected : {-3, -4}) {
    const Tensor value = step();
    EXPECT_TRUE(close(value, at::full({}, expected)) && !value.requires_grad());
  }
  EXPECT_TRUE(close(at::stack({kept, view[0]}), at::tensor({1.0, 0.0})));
}

}  // namespace
}  // namespace credence::test
