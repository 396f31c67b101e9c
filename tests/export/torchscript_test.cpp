#include <torch/csrc/jit/serialization/import.h>
#include <unistd.h>

#include <fstream>

#include "support/models.h"

namespace credence::test {
namespace {

class Export : public testing::TestWithParam<ModelRow> {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(folder_);
    seed(0);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  torch::jit::Module round_trip(const Sequential& model, const Tensor& x, const ExportOptions& options = {}) const {
    export_torchscript(model, x, path_, options);
    return torch::jit::load(path_.string());
  }

  static std::pair<Tensor, Tensor> moments(torch::jit::Module& module, const Tensor& x) {
    const auto both = module.forward({x}).toTuple();
    return {both->elements()[0].toTensor(), both->elements()[1].toTensor()};
  }

  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / fmt::format("credence_export_{}", getpid());
  std::filesystem::path path_ = folder_ / "model.pt";
};

TEST_P(Export, MatchesPredictAtAnyBatchSize) {
  const Data train = make_data(20, at::kDouble, GetParam());
  const Sequential model = GetParam().make();
  fit(model, train.x, train.y, FitOptions().epochs(20));
  torch::jit::Module module = round_trip(model, train.x.slice(0, 0, 4), ExportOptions().samples(20).seed(5));

  for (const int64_t rows : {1, 7, 1000}) {
    const auto [x, y] = make_data(rows, at::kDouble, GetParam());
    const Distribution p = predict(model, x, PredictOptions().samples(20).seed(5));
    const auto [mean, variance] = moments(module, x);
    EXPECT_FALSE(mean.requires_grad());
    EXPECT_EQ(mean.size(0), rows);
    EXPECT_TRUE(close(mean, p.mean().expand_as(mean)));
    EXPECT_TRUE(close(variance, p.variance().expand_as(mean)));
    const Tensor& targets = y.defined() ? y : x;
    EXPECT_TRUE(close(module.run_method("log_prob", x, targets).toTensor(), p.log_prob(targets)));
  }

  const Tensor x = train.x.slice(0, 0, 2);
  const Distribution p = predict(model, x, PredictOptions().samples(2000));
  const Tensor draws = module.run_method("sample", x, 2000).toTensor();
  ASSERT_EQ(draws.sizes().slice(0, 2), at::IntArrayRef({2000, 2}));
  const Tensor standardised = (draws - p.mean()) / p.stddev();
  EXPECT_LT(standardised.mean(0).abs().max().item<double>(), 5 / std::sqrt(2000));
  EXPECT_LT((standardised.var(0) - 1).abs().max().item<double>(), 0.25);
  EXPECT_FALSE(draws.equal(module.run_method("sample", x, 2000).toTensor()));
}

INSTANTIATE_TEST_SUITE_P(Models, Export, testing::ValuesIn(model_table()), testing::PrintToStringParamName());

TEST_F(Export, TakesManyInducingPointsOneRowAndVectors) {
  const Tensor x = at::linspace(0, 1, 4, at::kFloat);
  for (const int64_t inducing : {20, 600}) {
    const auto model = Sequential(layers::GP(layers::GPOptions(1).inducing(inducing)), layers::GaussianLikelihood());
    fit(model, x, x, FitOptions().epochs(2).replay(false));
    torch::jit::Module module = round_trip(model, x.slice(0, 0, 1));
    const Tensor many = at::linspace(0, 1, 1000, at::kDouble);
    EXPECT_TRUE(close(moments(module, many).second, predict(model, many).variance(), 1e-3));
    EXPECT_EQ(module.run_method("log_prob", many, many).toTensor().sizes(), at::IntArrayRef(1000));
    EXPECT_TRUE(throws([&] { moments(module, at::zeros({5, 2})); }, {"[5, 2]", "each row must have shape [1]"}));
    EXPECT_TRUE(throws([&] { module.run_method("log_prob", many, x); }, {"y has shape [4]"}));
  }
}

TEST_F(Export, NeedsNothingButLibTorchAndLeavesTheModelAlone) {
  const auto [x, y] = make_data(10);
  const auto model = Sequential(layers::LatentVariable(1), layers::GP(2), layers::GP(2), layers::GaussianLikelihood());
  fit(model, x, y, FitOptions().epochs(5));
  const Tensor state = at::detail::getDefaultCPUGenerator().get_state();
  export_torchscript(model, x, path_);
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(state));
  EXPECT_TRUE(model->is_training());

  const std::filesystem::path printed = folder_ / "printed.txt";
  const std::string command = fmt::format("'{}' '{}' > '{}'", CREDENCE_STOCK_LOADER, path_.string(), printed.string());
  ASSERT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor): the paths are this test's own
  double mean = 0;
  std::ifstream(printed) >> mean;
  EXPECT_NEAR(mean, predict(model, at::ones({6, 3}), PredictOptions().seed(0)).mean().sum().item<double>(), 1e-9);
}

struct RecurrentImpl : torch::nn::Module {
  explicit RecurrentImpl(bool own_state) : own_state(own_state) {}
  Tensor forward(const Tensor& x) {
    const Tensor steps = x.t().unsqueeze(-1);
    const Tensor state = at::zeros_like(steps.narrow(0, 0, 1)).expand({-1, -1, 2}).contiguous();
    return std::get<0>(own_state ? lstm(steps, std::tuple(state, state)) : lstm(steps)).select(0, -1);
  }
  bool own_state;
  torch::nn::LSTM lstm = register_module("lstm", torch::nn::LSTM(1, 2));
};
TORCH_MODULE(Recurrent);

TEST_F(Export, ARecurrentLayerNeedsAStateMadeFromItsInput) {
  const Data data = make_data(10, at::kFloat);
  for (const bool own_state : {false, true}) {
    auto model = Sequential(Recurrent(own_state), layers::GaussianLikelihood());
    model->build(data.x, data.y);
    if (own_state) {
      torch::jit::Module module = round_trip(model, data.x);
      EXPECT_TRUE(close(moments(module, data.x).first, predict(model, data.x).mean(), 1e-5));
    } else {
      EXPECT_TRUE(throws([&] { export_torchscript(model, data.x, path_); }, {"number of rows", "recurrent"}));
    }
  }
}

TEST_F(Export, RefusesWhatATraceWouldFreezeAndKeepsTheOldFile) {
  const auto [x, y] = make_data(10);
  const auto by_row_count = [](const Tensor& t) { return dist::Normal(t * static_cast<double>(t.sizes().front()), 1); };
  auto model = Sequential(layers::Dense(2), layers::DistributionLambda(by_row_count));
  EXPECT_TRUE(throws([&, x = x] { export_torchscript(model, x, path_); }, {"Dense[0]", "fit"}));
  model->build(x, y);
  std::ofstream(path_) << "earlier";
  EXPECT_TRUE(throws([&, x = x] { export_torchscript(model, x, path_); }, {"differs from the model's at 1 rows"}));
  EXPECT_EQ(std::filesystem::file_size(path_), 7);

  auto good = Sequential(layers::Dense(2), layers::GaussianLikelihood());
  good->build(x, y);
  EXPECT_TRUE(throws([&, x = x] { export_torchscript(good, x, folder_ / "missing" / "model.pt"); },
                     {"cannot write", "missing"}));
}

}  // namespace
}  // namespace credence::test
