#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>
#include <unistd.h>

#include <fstream>

#include "support/models.h"

namespace credence::test {
namespace {

class Export : public testing::TestWithParam<ModelRow> {
 protected:
  static void SetUpTestSuite() {
    std::filesystem::remove_all(CREDENCE_EXPORTED);
    std::filesystem::create_directories(CREDENCE_EXPORTED);
  }
  void SetUp() override {
    std::filesystem::create_directories(folder_);
    seed(0);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  torch::jit::Module round_trip(const Model& model, const Tensor& x, const ExportOptions& options = {}) const {
    export_torchscript(model, x, path_, options);
    return torch::jit::load(path_.string());
  }

  static std::pair<Tensor, Tensor> moments(torch::jit::Module& module, const Tensor& x) {
    const auto both = module.forward({x}).toTuple();
    return {both->elements()[0].toTensor(), both->elements()[1].toTensor()};
  }

  /// The file's forward() against predict(), with the default options.
  void expect_exports(const Model& model, const Tensor& x) const {
    torch::jit::Module module = round_trip(model, x);
    const Distribution p = predict(model, x, PredictOptions().seed(0));
    EXPECT_TRUE(close(moments(module, x).first, p.mean()));
    EXPECT_TRUE(close(moments(module, x).second, p.variance()));
  }

  static std::string operations(const torch::jit::Module& module) {
    std::string all;
    for (const auto& method : module.get_methods()) all += method.graph()->toString();
    return all;
  }

  torch::jit::GraphOptimizerEnabledGuard unoptimized_{false};  // it is slow to start; stock_loader.cpp runs with it
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / fmt::format("credence_export_{}", getpid());
  std::filesystem::path path_ = folder_ / "model.pt";
};

TEST_P(Export, MatchesPredictAtAnyBatchSize) {
  const Data train = make_data(20, at::kDouble, GetParam());
  const Sequential model = GetParam().make();
  fit(model, train.x, train.y, FitOptions().epochs(20));
  torch::jit::Module module = round_trip(model, train.x.slice(0, 0, 4), ExportOptions().samples(20).seed(5));

  // The file and these expected values are kept for stock_loader.cpp and check_files.py.
  c10::List<c10::List<Tensor>> cases;
  for (const int64_t rows : {1, 7, 1000}) {
    const auto [x, y] = make_data(rows, at::kDouble, GetParam());
    const Distribution p = predict(model, x, PredictOptions().samples(20).seed(5));
    const auto [mean, variance] = moments(module, x);
    EXPECT_FALSE(mean.requires_grad());
    EXPECT_EQ(mean.size(0), rows);
    const Tensor& targets = y.defined() ? y : x;
    const c10::List<Tensor> own{x, targets, p.mean().expand_as(mean), p.variance().expand_as(mean),
                                p.log_prob(targets)};
    EXPECT_TRUE(close(mean, own[2]));
    EXPECT_TRUE(close(variance, own[3]));
    EXPECT_TRUE(close(module.run_method("log_prob", x, targets).toTensor(), own[4]));
    cases.push_back(own);
  }
  const std::string kept = fmt::format("{}/{}", CREDENCE_EXPORTED, GetParam().name);
  torch::jit::Module expected("Expected");
  expected.register_attribute("cases", c10::ListType::create(c10::ListType::ofTensors()), cases);
  expected.save(kept + ".expected");
  std::filesystem::copy_file(path_, kept + ".pt", std::filesystem::copy_options::overwrite_existing);

  const Tensor x = train.x.slice(0, 0, 2);
  const Distribution p = predict(model, x, PredictOptions().samples(2000));
  const Tensor draws = module.run_method("sample", x, 2000).toTensor();
  ASSERT_EQ(draws.sizes().slice(0, 2), at::IntArrayRef({2000, 2}));
  const Tensor standardised = (draws - p.mean()) / p.stddev();
  EXPECT_LT(standardised.mean(0).abs().max().item<double>(), 5 / std::sqrt(2000));
  EXPECT_LT((standardised.var(0) - 1).abs().max().item<double>(), 0.25);
  EXPECT_FALSE(draws.equal(module.run_method("sample", x, 2000).toTensor()));

  // Constants would stay behind when the module moves.
  EXPECT_THAT(operations(module), testing::Not(testing::ContainsRegex("(Device|Tensor) = prim::Constant")));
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

TEST_F(Export, NeverRoundsItsInputToAWholeExample) {
  const Tensor counts = at::randint(5, {20, 2}, at::kLong);
  const Tensor y = at::randn({20, 1});
  const Tensor halves = counts + 0.5;
  Sequential dense(layers::Dense(1), layers::GaussianLikelihood());
  dense->build(counts, y);
  torch::jit::Module module = round_trip(dense, counts);
  for (const Tensor& x : {counts, halves}) EXPECT_TRUE(close(moments(module, x).first, predict(dense, x).mean(), 1e-5));

  const Sequential lookup(torch::nn::Embedding(5, 1), torch::nn::Flatten());
  module = round_trip(lookup, counts);
  EXPECT_TRUE(close(moments(module, counts.to(at::kFloat)).first, predict(lookup, counts).mean()));
  EXPECT_TRUE(throws([&] { moments(module, halves); }, {"x must hold integers"}));
}

TEST_F(Export, LeavesTheModelAndTheGeneratorAlone) {
  const auto [x, y] = make_data(10);
  const auto model = Sequential(layers::LatentVariable(1), layers::GP(2), layers::GP(2), layers::GaussianLikelihood());
  fit(model, x, y, FitOptions().epochs(5));
  const Tensor state = at::detail::getDefaultCPUGenerator().get_state();
  export_torchscript(model, x, path_);
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(state));
  EXPECT_TRUE(model->is_training());
}

TEST_F(Export, HoldsOnlyWhatPredictionNeeds) {
  const auto [x, y] = make_data(5000);
  auto model = Sequential(layers::LatentVariable(2), layers::GP(layers::GPOptions(2).inducing(8).whiten(false)),
                          torch::nn::ReLU(torch::nn::ReLUOptions(/*inplace=*/true)),
                          layers::GP(layers::GPOptions(2).inducing(8)), layers::GaussianLikelihood());
  model->build(x, y);
  const torch::jit::Module module = round_trip(model, x);
  EXPECT_THAT(operations(module), testing::HasSubstr("aten::randn_like"));
  EXPECT_THAT(operations(module), testing::Not(testing::HasSubstr("cholesky")));
  int64_t values = 0;
  for (const Tensor& buffer : module.buffers()) values += buffer.numel();
  EXPECT_LT(values, 2000) << "the latents of the training rows are 20,000";
}

TEST_F(Export, DrawsItsFixedWeightsOnce) {
  const auto [x, y] = make_data(10);
  auto model = Sequential(layers::DenseVariational(2), layers::GaussianLikelihood());
  model->build(x, y);
  const std::string graph = round_trip(model, x).get_method("_moments").graph()->toString();
  for (const char* name : {"softplus", "aten::exp(", "rand"})
    EXPECT_THAT(graph, testing::Not(testing::HasSubstr(name)));
}

TEST_F(Export, SharesNoMemoryWithItsCaller) {
  const Tensor x = at::randn({6, 2}, at::kDouble);
  const Tensor before = x.clone();
  Sequential density(layers::GaussianMixture(2));
  Sequential view(layers::IndependentNormal(1));
  Sequential writer(torch::nn::ReLU(torch::nn::ReLUOptions(/*inplace=*/true)), layers::IndependentNormal(1));
  density->build(x);
  for (const Sequential& model : {density, view, writer}) {
    torch::jit::Module module = round_trip(model, x);
    const Tensor mean = moments(module, x).first.clone();
    moments(module, x).first.fill_(7);
    EXPECT_TRUE(x.equal(before));
    EXPECT_TRUE(moments(module, x).first.equal(mean));
  }
}

TEST_F(Export, LeavesOutOperationsThatChangeNothing) {
  const Tensor x = at::randn({9, 3}, at::kDouble);
  auto model = Sequential(layers::Dense(21), layers::MixtureNormal(3, 3));
  model->build(x, x);
  const std::string graph = round_trip(model, x).get_method("_moments").graph()->toString();
  for (const char* name : {"broadcast_tensors", "type_as", "clone"})
    EXPECT_THAT(graph, testing::Not(testing::HasSubstr(name)));
  expect_exports(model, x.t().contiguous().t());
}

TEST_F(Export, WorksInPlaceAndStillHasAGradient) {
  const Tensor x = at::randn({9, 3}, at::kDouble).requires_grad_();
  auto model = Sequential(layers::Dense(4), torch::nn::Tanh(), layers::Dense(21), layers::MixtureNormal(3, 3));
  model->build(x.detach(), x.detach());
  torch::jit::Module module = round_trip(model, x);
  EXPECT_THAT(operations(module), testing::HasSubstr("tanh_"));
  const auto slope = [&](const Tensor& result) { return torch::autograd::grad({result.sum()}, {x})[0]; };
  EXPECT_TRUE(close(slope(moments(module, x).second), slope(Model(model)(x).front().variance())));
}

TEST_F(Export, DoesNotWriteOverAViewThatTheModelAddedTo) {
  const torch::nn::Functional shift([](const Tensor& x) {
    const Tensor both = 2 * x;
    const Tensor bent = both.narrow(1, 0, 1).add_(1).tanh();
    return both + bent;
  });
  expect_exports(Sequential(shift, layers::IndependentNormal(1)), at::randn({9, 2}, at::kDouble));
}

TEST_F(Export, KeepsTheLayoutOfACopy) {
  const torch::nn::Functional copy([](const Tensor& x) { return x.t().clone().t().view({-1}).view({-1, 2}); });
  expect_exports(Sequential(copy, layers::IndependentNormal(1)), at::randn({9, 2}, at::kDouble));
}

// With six columns, distances are computed in float64 whatever the model's dtype.
TEST_F(Export, FollowsTheModuleToAnotherDtype) {
  const Tensor x = at::randn({20, 6}, at::kFloat);
  auto model = Sequential(layers::GP(layers::GPOptions(1).inducing(5)), layers::GaussianLikelihood());
  fit(model, x, x.sum(1), FitOptions().epochs(10));
  torch::jit::Module module = round_trip(model, x);
  for (const at::ScalarType dtype : {at::kDouble, at::kFloat}) {
    module.to(dtype);
    EXPECT_EQ(moments(module, x).second.scalar_type(), dtype);
    EXPECT_TRUE(close(moments(module, x).second, predict(model, x).variance(), 1e-4));
  }
}

TEST_F(Export, TakesThePartsOfAModel) {
  const auto [x, y] = make_data(10);
  const auto features = Sequential(layers::Dense(4), torch::nn::Tanh());
  const auto encoder = Sequential(features, layers::IndependentNormal(2), layers::KLDivergence());
  const layers::GP gp(layers::GPOptions(2).inducing(4));
  const auto decoder = Sequential(gp, layers::GaussianLikelihood());
  fit(Sequential(encoder, decoder), x, y, FitOptions().epochs(5));
  const Tensor codes = at::randn({7, 2}, at::kDouble);
  expect_exports(features, x);
  expect_exports(encoder, x);
  expect_exports(decoder, codes);
  expect_exports(gp, codes);
  torch::jit::Module chain = round_trip(features, x);
  EXPECT_TRUE(close(moments(chain, x).first, features->at<layers::DenseImpl>(0).forward(x).tanh()));
  expect_exports(torch::nn::Linear(3, 2), x.to(at::kFloat));
}

TEST_F(Export, GivesAClassifiersProbabilities) {
  const auto [x, y] = make_data(10);
  const Tensor labels = (y > 0).sum(1);
  for (const Sequential& model :
       {Sequential(layers::Dense(3), layers::Categorical(3)), Sequential(layers::GP(3), layers::SoftmaxLikelihood())}) {
    fit(model, x, labels, FitOptions().epochs(10));
    const Tensor probs = round_trip(model, x).run_method("probs", x).toTensor().reshape({10, 3});
    const Distribution p = predict(model, x, PredictOptions().seed(0));
    for (int64_t k = 0; k < 3; ++k)
      EXPECT_TRUE(close(probs.select(1, k), p.log_prob(at::full_like(p.mean(), k)).exp()));
  }
}

TEST_F(Export, DrawsWithATensSamplersInsideAModel) {
  const auto [x, y] = make_data(4);
  using Make = Distribution (*)(const Tensor&);
  for (const Make make :
       std::initializer_list<Make>{[](const Tensor& t) -> Distribution { return dist::Gamma(t.exp(), 2.0); },
                                   [](const Tensor& t) -> Distribution { return dist::Beta(t.exp(), 2.0); },
                                   [](const Tensor& t) -> Distribution { return dist::Dirichlet(t.exp()); },
                                   [](const Tensor& t) -> Distribution { return dist::Poisson(t.exp()); },
                                   [](const Tensor& t) -> Distribution { return dist::Binomial(5.0, t); }}) {
    const Distribution p = make(x);
    SCOPED_TRACE(p.name());
    const auto model = Sequential(layers::DistributionLambda(make), torch::nn::Identity());
    torch::jit::Module module = round_trip(model, x, ExportOptions().samples(4000));
    for (const Tensor& mean : {moments(module, x).first, module.run_method("sample", x, 4000).toTensor().mean(0)})
      EXPECT_LT(((mean - p.mean()) / p.stddev()).abs().max().item<double>(), 5 / std::sqrt(4000));
  }
}

TEST_F(Export, NamesTheLayerThatItCannotTake) {
  const auto [x, y] = make_data(10);
  const auto refuses = [&, x = x, y = y](Sequential model, std::initializer_list<std::string> parts) {
    std::ignore = model->forward(x);
    return throws([&] { export_torchscript(model, x, path_); }, parts);
  };
  const layers::DistributionLambda cauchy([](const Tensor& t) { return dist::Cauchy(t, 1.0); });
  const layers::DistributionLambda angle([](const Tensor& t) { return dist::VonMises(t, 1.0); });
  const layers::DistributionLambda bent(
      [](const Tensor& t) { return dist::Transformed(dist::Normal(t, 1.0), bijectors::Tanh()); });
  const layers::IndependentNormal normal(1);
  torch::nn::Linear linear(3, 2);
  linear->to(at::kDouble);
  EXPECT_TRUE(refuses(Sequential(linear, cauchy), {"DistributionLambda[1]", "mean", "Cauchy"}));
  EXPECT_TRUE(refuses(Sequential(linear, bent), {"DistributionLambda[1]", "mean"}));
  EXPECT_TRUE(refuses(Sequential(Sequential(linear, angle), normal), {"DistributionLambda[0.1]", "PyTorch"}));
  EXPECT_FALSE(std::filesystem::exists(path_));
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
      EXPECT_TRUE(throws([&] { export_torchscript(model, data.x, path_); }, {"Recurrent[0]", "number of rows"}));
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
  EXPECT_TRUE(throws([&, x = x] { export_torchscript(model, x, path_); },
                     {"DistributionLambda[1]", "differs from the model's at 1 rows"}));
  EXPECT_EQ(std::filesystem::file_size(path_), 7);

  auto good = Sequential(layers::Dense(2), layers::GaussianLikelihood());
  good->build(x, y);
  EXPECT_TRUE(throws([&, x = x] { export_torchscript(good, x, folder_ / "missing" / "model.pt"); },
                     {"cannot write", "missing"}));
}

}  // namespace
}  // namespace credence::test
