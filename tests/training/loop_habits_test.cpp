#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/forward_grad.h>

#include "training/own_loop.h"

// Whatever a hand-written loop does, it gets from a replayed loss what it would get from an eager one.
namespace credence::test {
namespace {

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
    {"Clipped", [](OwnLoop& l) { plain(l), torch::nn::utils::clip_grad_norm_(l.model->parameters(), 0.1); }, true},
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

}  // namespace
}  // namespace credence::test
