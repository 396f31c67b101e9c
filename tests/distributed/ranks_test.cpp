// Runs under mpiexec. Each rank also makes the same fit alone, and compares.
#include <credence/distributed/mpi.h>
#include <torch/data.h>

#include <csignal>

#include "support/fits.h"

namespace credence::test {
namespace {

using namespace layers;

int own_rank() { return mpi_world(30)->rank(); }
int last_rank() { return mpi_world()->size() - 1; }

Sequential latent_model() {
  return Sequential(LatentVariable(1), GP(GPOptions(2).inducing(4)), DenseVariational(2), GaussianLikelihood());
}

testing::AssertionResult is_alike_on_all_ranks(const Tensor& own) {
  const Tensor first = own.clone();
  mpi_world()->broadcast(first, 0);
  return close(own, first, 0);
}

/// Only rank 0 starts from the seed that the lone fit had.
void expect_match(const std::function<Tensor(const FitOptions&)>& program, FitOptions options,
                  double tolerance = 1e-9) {
  seed(1);
  const Tensor alone = program(options);
  seed(1 + own_rank());
  const Tensor together = program(options.communicator(mpi_world()));
  EXPECT_TRUE(is_alike_on_all_ranks(together));
  EXPECT_TRUE(close(together, alone, tolerance));
}

auto fit_of(Sequential (*make)(), const Data& data) {
  return [make, data](const FitOptions& options) {
    const Sequential model = make();
    return outcome_of(*model, fit(model, data.x, data.y.defined() ? data.y : TensorGroup(), options));
  };
}

class RanksEveryModel : public testing::TestWithParam<ModelRow> {};

TEST_P(RanksEveryModel, MatchOneProcess) {
  // These tie the rows of a batch together, or draw more than normal and uniform noise.
  static const std::set<std::string> kUnmatched = {"StockLayers", "JointDrawsDeepGP"};
  const auto program = fit_of(GetParam().make, make_data(15, at::kDouble, GetParam()));
  auto options = FitOptions().epochs(2).batch_size(5).replay(false);
  if (!kUnmatched.contains(GetParam().name)) return expect_match(program, options, 1e-7);
  EXPECT_TRUE(is_alike_on_all_ranks(program(options.communicator(mpi_world()))));
}

INSTANTIATE_TEST_SUITE_P(, RanksEveryModel, testing::ValuesIn(model_table()), testing::PrintToStringParamName());

TEST(Ranks, MatchWithEvenUnevenAndEmptyShares) {
  const auto program = fit_of(latent_model, make_data(13));
  for (const int64_t batch : {1, 2, 6, 13}) expect_match(program, FitOptions().epochs(3).batch_size(batch));
}

TEST(Ranks, MatchWithWeightsSamplesClippingAndCallbacks) {
  const auto program = fit_of(latent_model, make_data(20));
  const auto usual = FitOptions().epochs(4).batch_size(7);
  expect_match(program, FitOptions(usual).weights(at::arange(20.0) / 10).samples(2).clip_norm(0.5).clip_value(0.3));
  expect_match(program, FitOptions(usual).importance_samples(3).samples(2));
  expect_match(program, FitOptions(usual).validation_split(0.25).callbacks(
                            {callbacks::kl_annealing(), callbacks::cosine_decay(), callbacks::early_stopping()}));
}

TEST(Ranks, MatchWithOtherOptimizersAndInFloat32) {
  const Data data = make_data(12);
  for (const bool is_natural : {true, false}) {
    expect_match(
        [&](const FitOptions& options) {
          const Sequential model = latent_model();
          NaturalGradient natural(model);
          torch::optim::LBFGS lbfgs(model->parameters(),
                                    torch::optim::LBFGSOptions().max_iter(3).line_search_fn("strong_wolfe"));
          return outcome_of(*model, fit(model, is_natural ? static_cast<torch::optim::Optimizer&>(natural) : lbfgs,
                                        data.x, data.y, options));
        },
        FitOptions().epochs(3), 1e-7);
  }
  expect_match(fit_of(latent_model, {data.x.to(at::kFloat), data.y.to(at::kFloat)}), FitOptions().epochs(5), 1e-4);
}

TEST(Ranks, MatchOnALoader) {
  const Data data = make_data(12);
  std::vector<Batch> batches;
  for (const Tensor& rows : at::arange(12).split(5))
    batches.push_back({data.x.index({rows}), data.y.index({rows}), rows});
  const auto program = [&](const FitOptions& options) {
    const Sequential model = latent_model();
    return outcome_of(*model, fit(model, batches, options));
  };
  expect_match(program, FitOptions().epochs(3));
  if (own_rank() == 1) std::swap(batches[0], batches[1]);
  EXPECT_TRUE(throws([&] { program(FitOptions().communicator(mpi_world())); }, {"rank 1 has another batch"}));
}

TEST(Ranks, DropoutDiffersBetweenRanks) {
  const Data data = make_data(48);
  Tensor mask;
  const Sequential model(Dense(8), torch::nn::Dropout(0.5),
                         torch::nn::Functional([&](const Tensor& t) { return mask = t == 0, t; }), Dense(2),
                         GaussianLikelihood());
  fit(model, data.x, data.y, FitOptions().epochs(1).communicator(mpi_world()));
  EXPECT_EQ(mask.size(0), 48 / mpi_world()->size());
  EXPECT_EQ(is_alike_on_all_ranks(mask.to(at::kDouble)), own_rank() == 0);
}

TEST(Ranks, DifferencesAreRefusedOnAll) {
  const Data data = make_data(12);
  const bool is_other = own_rank() == 1;
  const auto options = FitOptions().epochs(2).communicator(mpi_world());
  const auto run = [&](const Data& own, const FitOptions& given) { return [=] { fit_of(latent_model, own)(given); }; };
  Data changed = {data.x.clone(), data.y};
  if (is_other) changed.x[7][1] += 0.01;
  EXPECT_TRUE(throws(run(changed, options), {"rank 1", "x holds other values"}));
  EXPECT_TRUE(throws(run(make_data(is_other ? 11 : 12), options), {"rank 1", "[11, 3]", "[12, 3]"}));
  EXPECT_TRUE(throws(run(data, FitOptions(options).batch_size(is_other ? 4 : 6)), {"batch_size 4", "batch_size 6"}));
  const auto reweigh = [&](EpochEnd& end) { end.kl_weight = is_other ? 0.5 : 1; };
  EXPECT_TRUE(throws(run(data, FitOptions(options).on_epoch_end(reweigh)), {"step 2", "rank 1 has another KL weight"}));
}

TEST(Ranks, OneRanksNumericalErrorOrStopReachesAll) {
  const Data data = make_data(12);
  double factor = 1;
  const Sequential model(Dense(2), torch::nn::Functional([&](const Tensor& t) { return t * factor; }),
                         GaussianLikelihood());
  auto options = FitOptions().epochs(5).communicator(mpi_world());
  options.on_epoch_end([](EpochEnd& end) { end.stop = end.epoch == 1 && end.rank == 1; });
  EXPECT_EQ(fit(model, data.x, data.y, options).steps, 2);
  options.on_epoch_end([&](EpochEnd& end) { factor = end.rank == 1 ? NAN : 1; });
  EXPECT_TRUE(throws([&] { fit(model, data.x, data.y, options); }, {"step 2", "on rank 1", "nan"}));
  EXPECT_TRUE(throws([&] { fit(model, data.x, data.y, options); }, {"step 1", "on rank 1", "nan"}));
}

/// With noise of every kind. Each rank names its own folder, as if on its own machine.
Tensor resumable_fit(const std::filesystem::path& folder, const Callback& extra = {}, int64_t resumed_steps = 0) {
  const Data data = make_data(20);
  seed(1 + own_rank() + resumed_steps);
  const Sequential model(LatentVariable(1), DenseVariational(4), torch::nn::BatchNorm1d(4), torch::nn::Dropout(0.2),
                         Dense(2), GaussianLikelihood());
  const History history =
      fit(model, data.x, data.y,
          FitOptions()
              .epochs(5)
              .batch_size(6)
              .communicator(mpi_world())
              .callbacks({callbacks::checkpoint(folder / "fit", callbacks::CheckpointOptions().steps(5)),
                          callbacks::csv_log(folder / "log.csv"), callbacks::cosine_decay(), extra}));
  EXPECT_EQ(history.resumed_steps, resumed_steps);
  return outcome_of(*model, history);
}

TEST(Ranks, OneRanksInterruptionResumesExactlyAndOnlyTheFirstWrites) {
  const ScratchFolder folder;
  resumable_fit(folder.path, own_rank() == 1 ? interrupt_after(6) : Callback());
  EXPECT_EQ(std::filesystem::is_empty(folder.path), own_rank() != 0);
  const Tensor resumed = resumable_fit(folder.path, {}, 7);
  EXPECT_TRUE(is_alike_on_all_ranks(resumed));
  EXPECT_TRUE(close(resumed, resumable_fit(ScratchFolder().path), 0));
}

// check_failure.cmake runs these, each in a launch of its own.

TEST(RankFailure, Happens) {
  const std::string kind = std::getenv("CREDENCE_FAILURE");
  const Callback fail = {.after_step = [&](FitState& state) {
    if (state.history.steps != 13 || state.rank != last_rank()) return;
    if (kind == "throw") throw std::runtime_error("out of luck");
    kind == "kill" ? void(std::raise(SIGKILL)) : void(sleep(60));
  }};
  const Callback shorten_wait = {.after_step = [&](FitState& state) {
    if (kind == "hang" && state.history.steps == 13) mpi_world(0.5);
    fail.after_step(state);
  }};
  try {
    resumable_fit(std::getenv("CREDENCE_FOLDER"), shorten_wait);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    if (mpi_world()->rank() == 0) std::exit(1);
    sleep(60);  // the launcher must not be what tells rank 0
  }
}

TEST(RankFailure, IsResumed) {
  EXPECT_TRUE(close(resumable_fit(std::getenv("CREDENCE_FOLDER"), {}, 10), resumable_fit(ScratchFolder().path), 0));
}

}  // namespace
}  // namespace credence::test
