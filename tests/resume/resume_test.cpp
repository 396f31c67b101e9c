#include <torch/data.h>

#include <csignal>

#include "support/fits.h"

namespace credence::test {
namespace {

using namespace layers;
namespace optim = torch::optim;

/// Makes a model and fits it with these further callbacks.
using Program = std::function<Tensor(std::vector<Callback>)>;

/// Each later run starts from other global random state, and so from another model.
void expect_exact_resume(const Program& program, const std::vector<int64_t>& stops) {
  const ScratchFolder folder;
  const Callback checkpoint = callbacks::checkpoint(folder.path / "fit.safetensors");
  seed(1);
  const Tensor straight = program({});
  seed(1);
  for (const int64_t stop : stops) {
    EXPECT_FALSE(close(program({checkpoint, interrupt_after(stop)}), straight, 0));
    seed(100 + stop);
  }
  EXPECT_TRUE(close(program({checkpoint}), straight, 0));
  seed(2);
  EXPECT_TRUE(close(program({checkpoint}), straight, 0)) << "a finished fit gives its result again";
}

Sequential noisy_model() {
  return Sequential(LatentVariable(1), DenseVariational(6), torch::nn::BatchNorm1d(6), torch::nn::Dropout(0.2),
                    Dense(2), GaussianLikelihood());
}

class ResumeEveryModel : public testing::TestWithParam<ModelRow> {};

TEST_P(ResumeEveryModel, TenStepsAndTenMoreAreTwenty) {
  const Data data = make_data(32, at::kFloat, GetParam());
  const ScratchFolder folder;
  const auto run = [&](uint64_t start, std::vector<Callback> callbacks) {
    seed(start);
    const Sequential model = GetParam().make();
    const History history = fit(model, data.x, data.y.defined() ? data.y : TensorGroup(),
                                FitOptions().epochs(5).batch_size(8).callbacks(std::move(callbacks)));
    return outcome_of(*model, history);
  };
  // The first run goes on to the end, but its last checkpoint is put aside.
  const auto path = folder.path / "fit";
  const Callback put_aside = {.after_step = [&](FitState& state) {
    if (state.history.steps == 11) std::filesystem::copy(path, folder.path / "tenth");
  }};
  const Tensor straight = run(1, {callbacks::checkpoint(path, callbacks::CheckpointOptions().steps(10)), put_aside});
  EXPECT_TRUE(close(run(2, {callbacks::checkpoint(folder.path / "tenth")}), straight, 0));
}

INSTANTIATE_TEST_SUITE_P(, ResumeEveryModel, testing::ValuesIn(model_table()), testing::PrintToStringParamName());

TEST(Resume, AtAnyStepWithAndWithoutReplay) {
  const Data data = make_data(30, at::kFloat);
  for (const bool replay : {true, false}) {
    for (const int64_t batch : {8, 30}) {
      expect_exact_resume(
          [&](const std::vector<Callback>& callbacks) {
            const Sequential model = noisy_model();
            const History history = fit(model, data.x, data.y,
                                        FitOptions().epochs(12).batch_size(batch).replay(replay).callbacks(callbacks));
            EXPECT_EQ(history.replayed_steps, replay ? history.steps : 0);
            return outcome_of(*model, history);
          },
          {1, 3, 4, 10});
    }
  }
}

TEST(Resume, EveryOptimizer) {
  using Make = std::unique_ptr<optim::Optimizer> (*)(const Sequential&);
  using Made = std::unique_ptr<optim::Optimizer>;
  const Data data = make_data(24, at::kDouble);
  for (const Make make : std::initializer_list<Make>{
           [](const Sequential& m) -> Made {
             return std::make_unique<optim::Adam>(m->parameters(), optim::AdamOptions().amsgrad(true));
           },
           [](const Sequential& m) -> Made { return std::make_unique<optim::AdamW>(m->parameters()); },
           [](const Sequential& m) -> Made {
             return std::make_unique<optim::SGD>(m->parameters(), optim::SGDOptions(1e-3).momentum(0.9));
           },
           [](const Sequential& m) -> Made {
             return std::make_unique<optim::RMSprop>(m->parameters(),
                                                     optim::RMSpropOptions().momentum(0.5).centered(true));
           },
           [](const Sequential& m) -> Made { return std::make_unique<optim::Adagrad>(m->parameters()); },
           [](const Sequential& m) -> Made {
             return std::make_unique<optim::LBFGS>(
                 m->parameters(), optim::LBFGSOptions().max_iter(2).history_size(3).line_search_fn("strong_wolfe"));
           },
           [](const Sequential& m) -> Made { return std::make_unique<NaturalGradient>(m); }}) {
    expect_exact_resume(
        [&](std::vector<Callback> callbacks) {
          const Sequential model(GP(GPOptions(2).inducing(4)), GaussianLikelihood());
          const Made optimizer = make(model);
          return outcome_of(*model, fit(model, *optimizer, data.x, data.y,
                                        FitOptions().epochs(4).batch_size(8).callbacks(std::move(callbacks))));
        },
        {5});
  }
}

TEST(Resume, CallbacksAndTheValidationSplit) {
  const Data data = make_data(40, at::kFloat);
  expect_exact_resume(
      [&](std::vector<Callback> all) {
        const Sequential model = noisy_model();
        int64_t calls = 0;
        const auto freeze_first = [&](EpochEnd& end) {
          if (end.epoch == 2) model->parameters().front().set_requires_grad(false);
          end.optimizer.param_groups()[0].options().set_lr(end.optimizer.param_groups()[0].options().get_lr() *
                                                           (++calls % 2 == 0 ? 1.1 : 1));
        };
        const auto best_at_epoch_five = [](const History& so_far) { return std::abs(std::ssize(so_far.loss) - 5.0); };
        all.insert(
            all.end(),
            {callbacks::cosine_decay(0.1, 0.1),
             callbacks::kl_annealing(0.1),
             callbacks::reduce_on_plateau(callbacks::PlateauOptions().patience(2).monitor(best_at_epoch_five)),
             callbacks::early_stopping(callbacks::EarlyStoppingOptions().patience(9).monitor(best_at_epoch_five)),
             {.on_epoch_end = freeze_first,
              .keep_state = [&](FitState&, const FitArchive& archive) { archive.keep("calls", calls); }}});
        const History history =
            fit(model, data.x, data.y, FitOptions().epochs(20).batch_size(8).validation_split(0.2).callbacks(all));
        if (!history.interrupted) {
          EXPECT_EQ(history.loss.size(), 14);
          EXPECT_EQ(history.restored_epoch, 4);
        }
        return outcome_of(*model, history);
      },
      {2, 14, 25, 44});
}

TEST(Resume, AShuffledLoaderInMidEpoch) {
  const Data data = make_data(30, at::kFloat);
  struct Rows : torch::data::Dataset<Rows> {
    explicit Rows(const Data& data) : data(&data) {}
    torch::data::Example<> get(size_t row) override { return {data->x[row], data->y[row]}; }
    [[nodiscard]] std::optional<size_t> size() const override { return data->x.size(0); }
    const Data* data;
  };
  expect_exact_resume(
      [&](std::vector<Callback> callbacks) {
        const Sequential model(DenseVariational(4), torch::nn::Dropout(0.3), Dense(2), GaussianLikelihood());
        const auto loader = torch::data::make_data_loader(Rows(data), 8);
        return outcome_of(*model, fit(model, loader, FitOptions().epochs(4).callbacks(std::move(callbacks))));
      },
      {2, 3, 8, 10});
}

class CheckpointTest : public testing::Test {
 protected:
  History run(FitOptions options, const std::vector<Callback>& more = {}) {
    options.callbacks().push_back(callbacks::checkpoint(path_, callbacks::CheckpointOptions().steps(5)));
    options.callbacks().insert(options.callbacks().end(), more.begin(), more.end());
    return fit(model_, data_.x, data_.y, options);
  }
  static FitOptions usual() { return FitOptions().epochs(6).batch_size(8); }

  ScratchFolder folder_;
  std::filesystem::path path_ = folder_.path / "fit.safetensors";
  Data data_ = make_data(16, at::kFloat);
  Sequential model_ = noisy_model();
};

TEST_F(CheckpointTest, ACrashLosesOnlyTheStepsSinceTheLastAndRepeatsNoLine) {
  const auto log = folder_.path / "log.csv";
  EXPECT_TRUE(throws([&] { run(usual(), {callbacks::csv_log(log), crash_after(9)}); }, {"crash"}));
  const History history = run(usual(), {callbacks::csv_log(log)});
  EXPECT_EQ(history.resumed_steps, 5);
  EXPECT_EQ(history.steps, 12);
  std::istringstream lines(contents_of(log));
  std::string starts;
  for (std::string line; std::getline(lines, line);) starts += line.substr(0, line.find(',') + 1);
  EXPECT_EQ(starts, "\"epoch\",0,1,2,3,4,5,");
}

TEST_F(CheckpointTest, LoadOpensItAndASavedModelIsNoCheckpoint) {
  run(usual(), {interrupt_after(3)});
  const Sequential loaded = load(path_);
  EXPECT_TRUE(close(outcome_of(*loaded, {}), outcome_of(*model_, {}), 0));
  model_ = loaded;
  EXPECT_EQ(run(usual()).resumed_steps, 3);
  save(model_, path_);
  EXPECT_TRUE(throws([&] { run(usual()); }, {"no state of a fit"}));
}

TEST_F(CheckpointTest, MoreEpochsExtendAFinishedFit) {
  seed(1);
  const Sequential straight = noisy_model();
  const History all = fit(straight, data_.x, data_.y, usual());
  seed(1);
  model_ = noisy_model();
  run(usual().epochs(3));
  model_ = noisy_model();
  const History history = run(usual());
  EXPECT_TRUE(close(outcome_of(*model_, history), outcome_of(*straight, all), 0));
  EXPECT_TRUE(throws([&] { run(usual().epochs(5)); }, {"epochs is 5", "epoch 6"}));
}

TEST_F(CheckpointTest, AnotherFitIsRefusedAndTheFileIsLeftAlone) {
  run(usual(), {interrupt_after(3)});
  const std::string before = contents_of(path_);
  const auto is_refused = [&](const FitOptions& options, const std::string& a, const std::string& b) {
    return throws([&] { run(options); }, {path_.string(), a, b});
  };
  EXPECT_TRUE(is_refused(usual().batch_size(4), "batch_size 4", "batch_size 8"));
  EXPECT_TRUE(is_refused(usual().learning_rate(0.1), "learning_rate 0.1", "unset"));
  EXPECT_TRUE(is_refused(usual().callbacks({callbacks::cosine_decay()}), "1 callbacks", "0 callbacks"));
  optim::SGD other(model_->parameters(), 0.1);
  const auto options = usual().callbacks({callbacks::checkpoint(path_)});
  EXPECT_TRUE(throws([&] { fit(model_, other, data_.x, data_.y, options); }, {"SGD", "Adam"}));
  EXPECT_TRUE(throws([&] { fit(model_, data_.x, data_.y.flip(0), options); }, {"y holds other values"}));
  EXPECT_TRUE(throws([&] { fit(model_, data_.x.slice(0, 1), data_.y.slice(0, 1), options); }, {"[15, 3]", "[16, 3]"}));
  model_ = Sequential(LatentVariable(1), Dense(6), Dense(2), GaussianLikelihood());
  EXPECT_TRUE(is_refused(usual(), "Dense[1]", "DenseVariational[1]"));
  EXPECT_EQ(contents_of(path_), before);

  model_ = noisy_model();
  data_.x = data_.x * (1 + 1.2e-7);
  EXPECT_EQ(run(usual()).resumed_steps, 3) << "rounding does not make other data";
}

TEST_F(CheckpointTest, OtherOptionsOrPriorsAreAnotherFit) {
  const auto make = [](bool whiten, double noise, double prior) {
    kernels::SquaredExponential kernel;
    kernel->variance.prior(dist::HalfNormal(prior));
    return Sequential(GP(GPOptions(2).inducing_points(at::randn({4, 3})).whiten(whiten).kernel(kernel)),
                      GaussianLikelihood(GaussianLikelihoodOptions(noise).trainable(false)));
  };
  const auto rerun = [&](const Sequential& model) { return model_ = model, run(usual()); };
  rerun(make(true, 0.1, 1));
  const std::string before = contents_of(path_);
  EXPECT_TRUE(throws([&] { rerun(make(false, 0.1, 1)); }, {path_.string(), "whiten false in module 0", "whiten true"}));
  EXPECT_TRUE(throws([&] { rerun(make(true, 0.2, 1)); }, {"variance 0.2 in module 1", "variance 0.1"}));
  EXPECT_TRUE(throws([&] { rerun(make(true, 0.1, 5)); }, {"on variance the prior", "scale 5", "scale 1"}));
  EXPECT_EQ(contents_of(path_), before);
  EXPECT_EQ(rerun(make(true, 0.1, 1)).resumed_steps, 12) << "other starting values make no other fit";
}

TEST_F(CheckpointTest, ACallbackMayChangeOptions) {
  const Callback anneal = {.on_epoch_end = [&](EpochEnd&) { model_->at<torch::nn::DropoutImpl>(3).options.p(0.1); }};
  run(usual(), {anneal, interrupt_after(3)});
  EXPECT_EQ(run(usual(), {anneal, interrupt_after(5)}).resumed_steps, 3);
  model_ = noisy_model();
  EXPECT_EQ(run(usual(), {anneal}).resumed_steps, 5);
}

TEST_F(CheckpointTest, WhatCannotBeKeptIsRefusedBeforeTheFirstStep) {
  struct OwnAdam : optim::Adam {
    using Adam::Adam;
  } own(model_->parameters());
  const auto options = [&](const std::filesystem::path& path) {
    return usual().callbacks({callbacks::checkpoint(path), crash_after(1)});
  };
  EXPECT_TRUE(throws([&] { fit(model_, own, data_.x, data_.y, options(path_)); }, {"OwnAdam", "NaturalGradient"}));
  EXPECT_TRUE(throws([&] { fit(model_, data_.x, data_.y, options(path_ / "no" / "folder")); }, {"cannot write"}));
  EXPECT_TRUE(throws([&] { run(options(folder_.path / "second")); }, {"two callbacks"}));
  std::ofstream(path_) << "somebody's notes";
  EXPECT_TRUE(throws([&] { run(usual()); }, {"cannot resume", path_.string()}));
  EXPECT_EQ(contents_of(path_), "somebody's notes");
}

TEST_F(CheckpointTest, ASignalStopsAtAStepAndTheHandlerGoesWithTheFit) {
  const auto handler_of = [](int signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    return action.sa_handler;
  };
  for (const auto& [signal, step] : {std::pair(SIGINT, 3), std::pair(SIGTERM, 8)}) {
    const auto before = handler_of(signal);
    const Callback send = {.before_step = [&](FitState& state) {
      if (state.history.steps + 1 == step) std::raise(signal);
    }};
    const History history = run(usual(), {callbacks::stop_on_signal(), send});
    EXPECT_TRUE(history.interrupted);
    EXPECT_EQ(history.steps, step);
    EXPECT_EQ(history.loss.size(), step / 2);
    EXPECT_EQ(handler_of(signal), before);
  }
  const Callback crash = crash_after(9);
  const Callback stop = callbacks::stop_on_signal();
  const auto before = handler_of(SIGINT);
  EXPECT_TRUE(throws([&] { run(usual(), {stop, crash}); }, {"crash"}));
  EXPECT_EQ(handler_of(SIGINT), before);
  EXPECT_EQ(run(usual()).resumed_steps, 8);
}

}  // namespace
}  // namespace credence::test
