#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/forward_grad.h>

#include <thread>

#include "support/models.h"

// Whatever a hand-written loop does, it gets from a replayed loss what it would get from an eager one.
namespace credence::test {
namespace {

namespace nn = torch::nn;

bool was_replayed(const Loss& value) {
  return value.total.grad_fn() != nullptr && value.total.grad_fn()->name() == "ReplayedLossBackward";
}

/// A model with a term of each kind, noise from both generators, and running statistics.
struct OwnLoop {
  explicit OwnLoop(bool replay = true) : options(LossOptions().replay(replay)) {
    model->build(data.x, data.y);
    model->register_parameter("unused", at::ones({1}, at::kDouble));
    likelihood->variance.prior(dist::Gamma(2, 2));
  }

  Loss next(int64_t size = 8) {
    const Tensor rows = (at::arange(size) + calls++) % data.x.size(0);
    return counted(loss(model, {data.x.index_select(0, rows), data.y.index_select(0, rows), rows}, options));
  }
  Loss counted(Loss value) {
    replays += was_replayed(value) ? 1 : 0;
    keep({value.total, value.nll, value.kl.at(0).value, value.kl.at(1).value});
    seen.push_back(at::tensor({value.kl[0].value.requires_grad() * 1.0, value.kl[1].value.requires_grad() * 1.0}));
    return value;
  }
  void keep(const std::vector<Tensor>& tensors) {
    for (const Tensor& t : tensors) seen.push_back(t.defined() ? t.detach().flatten().clone() : at::full({1}, 99.0));
  }
  void update() {
    for (const Tensor& parameter : model->parameters()) {
      keep({parameter.grad()});
      if (parameter.grad().defined()) parameter.detach().sub_(parameter.grad().to_dense().clamp(-1, 1), 0.01);
    }
    model->zero_grad();
  }
  void steps(int count) {
    for (int i = 0; i < count; ++i) next().total.backward(), update();
  }
  /// All that the loop has seen, the running statistics, and where the generators stand.
  Tensor outcome() {
    keep(model->buffers());
    keep({at::rand({2}), at::rand({2}, options.generator())});
    return at::cat(seen);
  }

  bool is_seeded = (seed(0), true);
  Data data = make_data(20);
  layers::LatentVariable latent{1};
  nn::Linear linear{4, 4};
  nn::Dropout dropout{0.2};
  layers::DenseVariational dense{2};
  layers::GaussianLikelihood likelihood;
  Sequential model{latent, linear, nn::BatchNorm1d(4), dropout, dense, likelihood};
  LossOptions options;
  Tensor outside = at::full({}, 0.5, at::kDouble);
  int64_t calls = 0;
  int replays = 0;
  std::vector<Tensor> seen;
};

struct LoopHabit {
  std::string name;
  void (*step)(OwnLoop&);
  bool replays;  // as a habit
};

void PrintTo(const LoopHabit& habit, std::ostream* stream) { *stream << habit.name; }

void second_order(OwnLoop& l) {
  const Tensor value = l.next().total.square();
  torch::autograd::grad({value}, {l.linear->weight}, {}, true, true)[0].square().sum().backward();
}

void two_passes(OwnLoop& l) {
  const Loss value = l.next();
  value.total.backward({}, /*retain_graph=*/true);
  (2 * value.total).backward();
  EXPECT_TRUE(throws([&] { value.total.backward(); }, {"second time"}));
}

void terms_one_by_one(OwnLoop& l) {
  const Loss value = l.next();
  l.keep({l.next().total});  // moves the generators and statistics on
  value.nll.backward();
  value.kl[1].value.backward();
}

void refilled_batch(OwnLoop& l) {
  const Tensor x = l.data.x.slice(0, 0, 8).clone();
  const Loss value = l.counted(loss(l.model, {x, l.data.y.slice(0, 0, 8), at::arange(8)}, l.options));
  x.zero_();
  value.nll.backward();
}

void weighted_strided_rows(OwnLoop& l) {
  const Batch batch{l.data.x.slice(0, 0, 20, 2), l.data.y.slice(0, 0, 20, 2), at::arange(0, 20, 2), at::rand({10})};
  l.counted(loss(l.model, batch, l.options)).total.backward();
}

void input_gradient(OwnLoop& l) {
  const Tensor x = l.data.x.slice(0, 0, 8).clone().requires_grad_();
  l.counted(loss(l.model, {x, l.data.y.slice(0, 0, 8), at::arange(8)}, l.options)).total.backward();
  l.keep({x.grad()});
}

void outside_gradient(OwnLoop& l) {
  l.next().total.backward();
  l.keep({l.outside.grad()});
}

void forward_mode(OwnLoop& l) {
  const uint64_t level = torch::autograd::forward_ad::enter_dual_level();
  const Tensor y = at::_make_dual(l.data.y.slice(0, 0, 8).clone(), at::ones({8, 2}, at::kDouble), level);
  const Loss value = l.counted(loss(l.model, {l.data.x.slice(0, 0, 8), y, at::arange(8)}, l.options));
  l.keep({value.total._fw_grad(level)});
  torch::autograd::forward_ad::exit_dual_level(level);
  value.total.backward();
}

void autocast(OwnLoop& l) {
  at::autocast::set_autocast_enabled(at::kCPU, true);
  const Loss value = l.next();
  at::autocast::set_autocast_enabled(at::kCPU, false);
  value.total.backward();
}

void plain(OwnLoop& l) { l.next().total.backward(); }

const std::vector<LoopHabit> kLoopHabits = {
    {"Plain", plain, true},
    {"Accumulated", [](OwnLoop& l) { plain(l), plain(l); }, true},
    {"Summed",
     [](OwnLoop& l) {
       Tensor sum = l.next().total;
       for (int i = 0; i < 6; ++i) sum = sum + l.next().total;
       sum.backward();
     },
     true},
    {"ScaledInPlace", [](OwnLoop& l) { l.next().total.div_(-4).backward(); }, true},
    {"Penalty", [](OwnLoop& l) { (l.next().total.abs().sqrt() + l.linear->weight.square().sum()).backward(); }, true},
    {"Clipped", [](OwnLoop& l) { plain(l), nn::utils::clip_grad_norm_(l.model->parameters(), 0.1); }, true},
    {"OneGradient", [](OwnLoop& l) { l.keep(torch::autograd::grad({l.next().total}, {l.linear->bias})); }, true},
    {"TwoPasses", two_passes, true},
    {"Annealed", [](OwnLoop& l) { l.options.kl_weight(0.1 * static_cast<double>(l.calls)), plain(l); }, true},
    {"AnnealedByTensor", [](OwnLoop& l) { l.options.kl_weight(l.outside.mul_(0.9).clone()), plain(l); }, true},
    {"ShortBatches", [](OwnLoop& l) { l.next(l.calls % 3 == 2 ? 5 : 8).total.backward(); }, true},
    {"Weights", weighted_strided_rows, true},
    {"Samples", [](OwnLoop& l) { l.options.samples(2).importance_samples(3), plain(l); }, true},
    {"OwnGenerator",
     [](OwnLoop& l) { l.options.generator(l.options.generator().value_or(make_generator(1))), plain(l); }, true},
    {"Validated", [](OwnLoop& l) { plain(l), l.model->eval(), l.next(), l.model->train(); }, true},
    {"BothModes", [](OwnLoop& l) { l.model->train(l.calls % 2 == 0), plain(l); }, true},
    {"Frozen", [](OwnLoop& l) { freeze(l.latent), freeze(l.linear), plain(l); }, true},
    {"WrittenData", [](OwnLoop& l) { l.linear->bias.data().mul_(0.9), plain(l); }, true},
    {"NoDropout", [](OwnLoop& l) { l.dropout->options.p(0), plain(l); }, true},
    {"OwnTotal",
     [](OwnLoop& l) {
       const Loss value = l.next();
       (value.nll + 0.3 * value.kl[0].value + value.priors.at(0).value).backward();
     },
     false},
    {"TermsOneByOne", terms_one_by_one, false},
    {"RefilledBatch", refilled_batch, false},
    {"SecondOrder", second_order, false},
    {"NoBackward", [](OwnLoop& l) { l.next(); }, false},
    {"InputGradient", input_gradient, false},
    {"TrainedWeight", [](OwnLoop& l) { l.options.kl_weight(l.outside.requires_grad_()), outside_gradient(l); }, false},
    {"TrainedPrior",
     [](OwnLoop& l) {
       if (!l.outside.requires_grad()) l.dense->options.prior(dist::Normal(l.outside.requires_grad_(), 1));
       outside_gradient(l);
     },
     false},
    {"NewPriorEachStep",
     [](OwnLoop& l) { l.dense->options.prior(dist::Normal(0, l.outside.requires_grad_().exp())), outside_gradient(l); },
     false},
    {"ReplacedMember", [](OwnLoop& l) { l.linear->bias = l.outside.requires_grad_().expand({4}), outside_gradient(l); },
     false},
    {"ReplacedData", [](OwnLoop& l) { l.linear->bias.set_data(l.linear->bias.detach() * 0.9), plain(l); }, false},
    {"NewGenerators", [](OwnLoop& l) { l.options.generator(make_generator(l.calls)), plain(l); }, false},
    {"Hook",
     [](OwnLoop& l) {
       const unsigned hook = l.linear->bias.register_hook([](const Tensor& g) { return g + 1; });
       plain(l);
       l.linear->bias.remove_hook(hook);
     },
     false},
    {"AnomalyMode",
     [](OwnLoop& l) {
       const torch::autograd::DetectAnomalyGuard detecting;
       plain(l);
     },
     false},
    {"Autocast", autocast, false},
    {"ForwardMode", forward_mode, false},
};

class EveryLoop : public testing::TestWithParam<LoopHabit> {
 protected:
  /// Gives the number of replays after the first steps.
  static int compare(int first_steps, int habit_steps) {
    int replays = 0;
    const auto run = [&](bool replay) {
      OwnLoop loop(replay);
      loop.steps(first_steps);
      EXPECT_EQ(std::exchange(loop.replays, 0), replay ? std::max(first_steps - 2, 0) : 0);
      for (int i = 0; i < habit_steps; ++i) GetParam().step(loop), loop.update();
      replays += loop.replays;
      return loop.outcome();
    };
    const Tensor eager = run(false);
    EXPECT_TRUE(close(run(true), eager, 1e-8));
    return replays;
  }
};

TEST_P(EveryLoop, FromTheStartEqualsTheEagerLoop) {
  const int replays = compare(0, 12);
  EXPECT_TRUE(GetParam().replays ? replays >= 6 : replays == 0) << replays;
}

// The change comes after the replay's second check, and the next would be at run 8.
TEST_P(EveryLoop, AfterReplayHasBegunEqualsTheEagerLoop) { compare(5, 3); }

INSTANTIATE_TEST_SUITE_P(OwnLoop, EveryLoop, testing::ValuesIn(kLoopHabits), testing::PrintToStringParamName());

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
