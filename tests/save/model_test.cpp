#include "bijectors/table.h"
#include "catalogue/families.h"
#include "files.h"

namespace credence::test {
namespace {

using namespace layers;

struct SavedRow : Saving, testing::WithParamInterface<ModelRow> {};

TEST_P(SavedRow, PredictsAndTrainsOnAlike) {
  const ModelRow& row = GetParam();
  const Data data = make_data(24, row.name.size() % 2 == 0 ? at::kDouble : at::kFloat, row);
  Sequential model = row.make();
  train_briefly(model, data);
  save(model, path);

  std::vector<Sequential> copies = {row.make(), row.make()};
  copies[1]->build(data.x, data.y);
  for (Sequential& copy : copies) load(copy, path);
  if (row.name.starts_with("Lambda") || row.name == "Quadrature" || row.name == "KernelTasks") {
    EXPECT_TRUE(throws([&] { load(path); }, {"cannot rebuild", "[", "load(model, path)"}));
  } else {
    const Tensor state = at::globalContext().defaultGenerator(at::kCPU).get_state();
    copies.push_back(load(path));
    EXPECT_TRUE(at::globalContext().defaultGenerator(at::kCPU).get_state().equal(state));
    copies.emplace_back(std::dynamic_pointer_cast<SequentialImpl>(copies.back()->clone()));
    EXPECT_EQ(c10::str(*copies[2]), c10::str(*model));
    save(copies[2], folder / "again");
    EXPECT_TRUE(bytes_of(folder / "again") == bytes_of(path));
  }

  const Tensor draws = predicted_draws(model, data.x);
  const History history = train_briefly(model, data);
  for (Sequential& copy : copies) {
    EXPECT_TRUE(close(predicted_draws(copy, data.x), draws, 0));
    EXPECT_EQ(train_briefly(copy, data).loss, history.loss);
    EXPECT_TRUE(close(flat_parameters(*copy), flat_parameters(*model), 0));
  }
}

INSTANTIATE_TEST_SUITE_P(All, SavedRow, testing::ValuesIn(model_table()), testing::PrintToStringParamName());

TEST_F(Saving, AnotherProcessNeedsNoModelCode) {
  const auto kernel = kernels::SquaredExponential() * kernels::Linear() + kernels::White();
  Sequential model(LatentVariable(1), GP(GPOptions(2).inducing(5).kernel(kernel)), GaussianLikelihood());
  const Data data = make_data(20);
  train_briefly(model, data);
  save(model, path);
  saving::write_safetensors({{{"x", data.x}}, {}}, folder / "x");
  const auto command =
      fmt::format("'{0}' '{1}' '{2}/x' '{2}/y'", CREDENCE_SAVED_PREDICTOR, path.string(), folder.string());
  ASSERT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor): our own program
  const saving::Archive answer = saving::read_safetensors(folder / "y");
  const Distribution p = predict(model, data.x, PredictOptions().seed(1));
  EXPECT_TRUE(close(answer.tensor("mean"), p.mean()));
  EXPECT_TRUE(close(answer.tensor("stddev"), p.stddev()));
}

TEST_F(Saving, KeepsTiesFlagsModesMarksAndPriors) {
  const nn::Linear shared(3, 3);
  nn::Dropout dropout;
  kernels::Matern32 kernel;
  Sequential model(shared, pure(Sequential(dropout, shared)), GP(GPOptions(3).inducing(4).kernel(kernel)),
                   GP(GPOptions(2).inducing(4).kernel(kernel)), GaussianLikelihood());
  kernel->variance.prior(dist::Gamma(2, 3));
  const Data data = make_data(20);
  model->build(data.x, data.y);
  shared->bias.set_requires_grad(false);
  model->eval();
  dropout->train();
  save(model, path);

  const c10::InferenceMode serving;
  Sequential again = load(path);
  const auto& inner = again->at<SequentialImpl>(1);
  EXPECT_EQ(&again->at<nn::LinearImpl>(0), &inner.at<nn::LinearImpl>(1));
  EXPECT_EQ(again->at<GPImpl>(2).kernel, again->at<GPImpl>(3).kernel);
  EXPECT_TRUE(again->at<nn::LinearImpl>(0).weight.requires_grad());
  EXPECT_FALSE(again->at<nn::LinearImpl>(0).weight.is_inference());
  EXPECT_FALSE(again->at<nn::LinearImpl>(0).bias.requires_grad());
  EXPECT_FALSE(again->is_training() || inner.is_training());
  EXPECT_TRUE(inner.at<nn::DropoutImpl>(0).is_training());
  EXPECT_FALSE(again->stages()[0].is_vouched_for());
  EXPECT_TRUE(again->stages()[1].is_vouched_for());
  EXPECT_EQ(again->at<GPImpl>(3).row_count(), 20);
  const auto& loaded = dynamic_cast<const kernels::Matern32Impl&>(*again->at<GPImpl>(2).kernel);
  EXPECT_TRUE(close(loaded.variance.log_prior(), kernel->variance.log_prior(), 0));
}

TEST_F(Saving, AnUnbuiltModelComesBackUnbuilt) {
  save(Sequential(Dense(4), GP(GPOptions(2).inducing(4)), GaussianLikelihood()), path);
  Sequential again = load(path);
  EXPECT_FALSE(again->at<DenseImpl>(0).is_built());
  EXPECT_TRUE(std::isfinite(train_briefly(again, make_data(20)).loss.back()));
}

TEST_F(Saving, ACheckpointHoldsTheModel) {
  const auto make = [] { return Sequential(Dense(4), IndependentNormal(2), KLDivergence(dist::Laplace(0, 1))); };
  const Data data = make_data(20);
  const auto options = FitOptions().epochs(2).progress(false).callbacks({callbacks::checkpoint(path)});
  const Sequential model = make();
  fit(model, data.x, data.y, options);
  EXPECT_TRUE(close(flat_parameters(*load(path)), flat_parameters(*model), 0));
  const Sequential resumed = make();
  fit(resumed, data.x, data.y, options);
  EXPECT_TRUE(close(flat_parameters(*resumed), flat_parameters(*model), 0));
}

Distribution reloaded_prior(const Distribution& prior, const fs::path& path) {
  save(KLDivergence(prior), path);
  return *load.as<KLDivergenceImpl>(path)->options.prior();
}

TEST_F(Saving, EveryDistributionServesAsAPrior) {
  for (const FamilyRow& row : family_table()) {
    SCOPED_TRACE(row.name);
    const Distribution prior = row.make(reference_cases(row.name).front().parameters);
    try {
      const Distribution again = reloaded_prior(prior, path);
      const Tensor value = prior.sample({3}, make_generator(0));
      EXPECT_TRUE(close(again.log_prob(value), prior.log_prob(value), 0));
    } catch (const std::invalid_argument& error) {
      EXPECT_THAT(error.what(), testing::ContainsRegex("(Inline|NormalCompound|NormalizingFlow).* runs a function"));
    }
  }
}

struct HoldsBijectorImpl : nn::Module {
  explicit HoldsBijectorImpl(Bijector given) : options(std::move(given)) {}
  Bijector options;
};

TEST_F(Saving, EveryBijectorComesBack) {
  register_type<HoldsBijectorImpl>("test.HoldsBijector", Bijector(bijectors::Identity()),
                                   [](saving::Field& field, Bijector& bijector) { field("bijector", bijector); });
  for (const BijectorRow& row : bijector_table()) {
    SCOPED_TRACE(row.name);
    save(HoldsBijectorImpl(row.bijector), path);
    try {
      const Bijector again = load.as<HoldsBijectorImpl>(path)->options;
      EXPECT_EQ(again.name(), row.bijector.name());
      EXPECT_TRUE(close(again.forward(row.x), row.bijector.forward(row.x), 0));
    } catch (const std::invalid_argument& error) {
      EXPECT_THAT(row.name, testing::HasSubstr("Inline")) << error.what();
    }
  }
}

TEST_F(Saving, StockLayersKeepTheirOptions) {
  const auto check = [&](const Shape& shape, const Stage& layer) {
    SCOPED_TRACE(layer.module()->name());
    Sequential model(layer);
    save(model, path);
    Sequential again = load(path);
    EXPECT_EQ(c10::str(*again), c10::str(*model));
    const Tensor x = at::randn(shape);
    seed(1);
    const Tensor expected = model->forward(x).mean();
    seed(1);
    EXPECT_TRUE(close(again->forward(x).mean(), expected, 0));
  };
  const std::vector<Stage> on_signals = {
      nn::Identity(),
      nn::ReLU6(true),
      nn::LeakyReLU(nn::LeakyReLUOptions().negative_slope(0.3)),
      nn::PReLU(nn::PReLUOptions().num_parameters(4)),
      nn::ELU(nn::ELUOptions().alpha(2)),
      nn::CELU(nn::CELUOptions().alpha(2)),
      nn::SELU(),
      nn::Mish(),
      nn::GLU(1),
      nn::GELU(nn::GELUOptions().approximate("tanh")),
      nn::Hardtanh(nn::HardtanhOptions().min_val(-INFINITY).max_val(0.5)),
      nn::Sigmoid(),
      nn::LogSigmoid(),
      nn::Softsign(),
      nn::Softplus(nn::SoftplusOptions().beta(3).threshold(1)),
      nn::Softmax(1),
      nn::LogSoftmax(1),
      nn::AlphaDropout(0.3),
      nn::Conv1d(nn::Conv1dOptions(4, 2, 3).padding(torch::kSame).padding_mode(torch::kCircular).dilation(2)),
      nn::Conv1d(nn::Conv1dOptions(4, 2, 3).padding(torch::kValid).groups(2).bias(false)),
      nn::ConvTranspose1d(nn::ConvTranspose1dOptions(4, 2, 3).stride(2).padding(1).output_padding(1)),
      nn::MaxPool1d(nn::MaxPool1dOptions(3).stride(2).ceil_mode(true)),
      nn::AvgPool1d(nn::AvgPool1dOptions(2).padding(1).count_include_pad(false)),
      nn::AdaptiveAvgPool1d(2),
      nn::BatchNorm1d(nn::BatchNormOptions(4).momentum(std::nullopt).affine(false)),
      nn::InstanceNorm1d(4),
      nn::GroupNorm(2, 4),
      nn::Sequential({{"first", nn::Linear(6, 2)}, {"then", nn::Tanh()}})};
  for (const Stage& layer : on_signals) check({2, 4, 6}, layer);
  const std::vector<Stage> on_images = {
      nn::Conv2d(nn::Conv2dOptions(4, 2, {1, 3}).padding({0, 1}).stride({2, 1})),
      nn::ConvTranspose2d(4, 2, 2),
      nn::MaxPool2d(2),
      nn::AvgPool2d(nn::AvgPool2dOptions(2).divisor_override(3)),
      nn::AdaptiveAvgPool2d(nn::AdaptiveAvgPool2dOptions({2, std::nullopt})),
      nn::Dropout2d(0.4),
      nn::Upsample(nn::UpsampleOptions().scale_factor(std::vector{3.0, 2.0}).mode(torch::kBicubic).align_corners(true)),
      nn::BatchNorm2d(nn::BatchNormOptions(4).track_running_stats(false)),
      nn::InstanceNorm2d(nn::InstanceNormOptions(4).affine(true))};
  for (const Stage& layer : on_images) check({2, 4, 4, 6}, layer);
  const std::vector<Stage> on_volumes = {nn::Conv3d(4, 2, 2), nn::ConvTranspose3d(4, 2, 2), nn::MaxPool3d(2),
                                         nn::AvgPool3d(2),    nn::AdaptiveAvgPool3d(1),     nn::Dropout3d(0.4),
                                         nn::BatchNorm3d(4),  nn::InstanceNorm3d(4)};
  for (const Stage& layer : on_volumes) check({2, 4, 2, 2, 2}, layer);

  nn::Embedding table(nn::EmbeddingOptions(5, 2).padding_idx(1).max_norm(0.5));
  save(table, path);
  EXPECT_TRUE(close(load.as<nn::EmbeddingImpl>(path)->forward(at::arange(5)), table->forward(at::arange(5)), 0));
  EXPECT_TRUE(throws([&] { load(path); }, {"load.as<torch::nn::EmbeddingImpl>"}));
}

TEST_F(Saving, ATieByAssignmentIsNotSilentlyLost) {
  const nn::Linear first(2, 2);
  nn::Linear second(2, 2);
  second->weight = first->weight;
  save(Sequential(first, second), path);
  EXPECT_TRUE(throws([&] { load(path); }, {"Linear[1]", "assignment"}));
}

struct WaveImpl : Copyable<WaveImpl, kernels::Stationary> {
  explicit WaveImpl(const kernels::StationaryOptions& given = {}) : Copyable(given) { WaveImpl::reset(); }
  void reset() override { declare_parameters(); }
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override { return 1 / (1 + squared_distance); }
};

TEST_F(Saving, UsersRegisterTheirTypes) {
  Sequential model(GP(GPOptions(2).inducing(4).kernel(std::make_shared<WaveImpl>())), GaussianLikelihood());
  const Data data = make_data(20);
  train_briefly(model, data);
  save(model, path);
  EXPECT_TRUE(throws([&] { load(path); }, {"Wave[0.kernel]", "register_type", "load(model, path)"}));
  register_type<WaveImpl>("test.Wave");
  save(model, path);
  EXPECT_TRUE(close(predicted_draws(load(path), data.x), predicted_draws(model, data.x), 0));
  EXPECT_TRUE(throws([] { register_type<DenseImpl>("test.Wave", DenseOptions(1), [](auto&, auto&) {}); }, {"already"}));
  EXPECT_TRUE(throws([] { register_type<WaveImpl>("kernels.Wave"); }, {"built in"}));
}

struct Recurrent : nn::Module {
  Recurrent() { register_parameter("again", head->weight); }
  Tensor forward(const Tensor& x) { return head(std::get<0>(cell(x))); }

  nn::LSTM cell = register_module("cell", nn::LSTM(2, 3));
  nn::Linear head = register_module("head", nn::Linear(3, 1));
  Tensor count = register_buffer("count", at::zeros({}, at::kLong));
};

TEST_F(Saving, AnyModuleTakesItsWeights) {
  Recurrent model;
  model.count.fill_(16'777'217);
  save(model, path);
  Recurrent again;
  const Tensor held = again.head->weight;
  load(again, path);
  const Tensor x = at::randn({4, 1, 2});
  EXPECT_TRUE(close(again.forward(x), model.forward(x), 0));
  EXPECT_TRUE(held.equal(model.head->weight));
  EXPECT_EQ(again.count.item<int64_t>(), 16'777'217);

  const c10::InferenceMode serving;
  Recurrent served;
  served.head->to(at::kDouble);
  load(served, path);
  EXPECT_TRUE(close(served.forward(x), again.forward(x), 0));
}

TEST_F(Saving, ViewsAndBorrowedMemorySeeTheLoadedWeights) {
  const torch::nn::Linear model(3, 2);
  save(model, path);
  torch::nn::Linear again(3, 2);
  std::array<float, 2> memory{};
  again->bias.set_data(at::from_blob(memory.data(), {2}));
  const Tensor row = again->weight.detach()[1];
  load(again, path);
  EXPECT_TRUE(row.equal(model->weight[1]));
  EXPECT_EQ(memory[1], model->bias[1].item<float>());

  torch::nn::Linear unshared(3, 2);
  const Tensor earlier = unshared->bias.square().sum();
  load(unshared, path);
  EXPECT_TRUE(unshared->weight.equal(model->weight));
  EXPECT_THROW(earlier.backward(), c10::Error);
}

TEST_F(Saving, WhatABuildMakesOfSmallUnitsGivesWayToAFile) {
  const Tensor x = 1e-3 * at::randn({40, 2}, at::kDouble);
  const Tensor y = at::randn({40, 1}, at::kDouble);
  for (const bool is_gp : {false, true}) {
    const Tensor targets = is_gp ? y : Tensor();
    const auto built = [&](double unit) {
      Sequential model =
          is_gp ? Sequential(GP(GPOptions(1).inducing(5)), GaussianLikelihood()) : Sequential(GaussianMixture(3));
      model->build(unit * x, targets);
      return model;
    };
    const auto train = [&](const Sequential& model, int64_t epochs) {
      const Callback checkpoint = callbacks::checkpoint(folder / (is_gp ? "gp" : "mixture"));
      return fit(model, x, targets, FitOptions().epochs(epochs).seed(0).replay(false).callbacks({checkpoint}));
    };
    const Sequential in_large_units = built(1e3);
    train(in_large_units, 2);
    const Sequential resumed = built(1);
    EXPECT_EQ(train(resumed, 4).resumed_steps, 2);

    for (const auto& [saved, unit] : {std::pair(resumed, 1.0), std::pair(built(1), 1e3)}) {
      save(saved, path);
      const Sequential copy = built(unit);
      load(copy, path);
      EXPECT_TRUE(close(predicted_draws(copy, x), predicted_draws(saved, x), 0));
    }
    EXPECT_TRUE(std::ranges::equal(resumed->parameters(), in_large_units->parameters(), {}, &Tensor::requires_grad,
                                   &Tensor::requires_grad));
  }
}

TEST_F(Saving, MismatchesAreNamedAndChangeNothing) {
  const Data data = make_data(20);
  Sequential model(nn::Linear(3, 3), nn::Tanh(), Dense(2), GaussianLikelihood());
  model->build(data.x, data.y);
  save(model, path);
  const auto refuses = [&](const Sequential& other, const std::string& cause) {
    const Tensor before = flat_parameters(*other).clone();
    EXPECT_TRUE(throws([&] { load(other, path); }, {path.string(), cause}));
    EXPECT_TRUE(flat_parameters(*other).equal(before));
  };
  const nn::Linear first(3, 3);
  refuses(Sequential(first, nn::Tanh(), Dense(5), GaussianLikelihood()), "module 2 has units 2 in the file and 5");
  refuses(Sequential(first, nn::ReLU(), Dense(2), GaussianLikelihood()), "\"torch.Tanh\" in the file");
  const nn::Functional code(torch::sin);
  refuses(Sequential(first, nn::Tanh(), Dense(2), code), "3.variance is not in the model");
  refuses(Sequential(first, nn::Tanh(), Dense(2), GaussianLikelihood(), nn::Tanh()), "length 4 in the file and 5");
  refuses(Sequential(first, nn::Tanh(), first, GaussianLikelihood()), "2 is tied to 0 only in the model");
  Sequential wider(first, nn::Tanh(), Dense(2), GaussianLikelihood());
  wider->at<DenseImpl>(2).forward(at::zeros({1, 7}));
  refuses(wider, "2.weight has shape [2, 3] in the file and [2, 7] in the model");
  save(Sequential(first, code), path);
  refuses(Sequential(first, Dense(1)), "1.weight is not in the file");
  EXPECT_TRUE(throws([&] { save(Sequential(nullptr), path); }, {"null"}));
}

}  // namespace
}  // namespace credence::test
