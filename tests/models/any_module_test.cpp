#include <torch/csrc/jit/serialization/import.h>
#include <unistd.h>

#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;

/// Two inputs, one of them integers, and a real and a binary head on a shared stochastic trunk.
struct TwoHeadsImpl : torch::nn::Module {
  std::tuple<Distribution, Distribution> forward(const Tensor& x, const Tensor& group) {
    const Tensor features = trunk(at::cat({x, embedding(group)}, 1)).tanh();
    return {amount(features), flag(features)};
  }
  torch::nn::Embedding embedding = register_module("embedding", torch::nn::Embedding(3, 2));
  DenseVariational trunk = register_module("trunk", DenseVariational(8));
  Sequential amount = register_module("amount", Sequential(Dense(1), GaussianLikelihood(), Destandardize()));
  Sequential flag = register_module("flag", Sequential(Dense(1), IndependentBernoulli(1)));
};
TORCH_MODULE(TwoHeads);

Batch two_head_data(int64_t rows) {
  const at::Generator generator = make_generator(rows);
  const Tensor x = at::randn({rows, 2}, generator, at::kDouble);
  const Tensor group = at::randint(3, {rows}, generator, at::kLong);
  const Tensor amount = 500 + 100 * (x.select(1, 0) + group + 0.1 * at::randn({rows}, generator, at::kDouble));
  return {{x, group}, {amount, x.select(1, 1) > 0}};
}

TEST(AnyModule, LearnsTwoHeadsFromTwoInputsInTheirOwnUnits) {
  seed(0);
  const Batch train = two_head_data(500);
  const Batch test = two_head_data(300);
  const TwoHeads model;
  const History history = fit(pure(model), train.x, train.y);
  EXPECT_EQ(history.replayed_steps, history.steps) << history.eager_reason;
  EXPECT_TRUE(close(model->amount->at<DestandardizeImpl>(2).shift.squeeze(), train.y[0].mean()));

  const auto options = PredictOptions().seed(1).samples(30);
  const Evaluation score = evaluate(pure(model), test.x, test.y, options);
  ASSERT_EQ(score.heads.size(), 2);
  EXPECT_LT(score.heads[0].rmse.value_or(100), 20);  // the noise is 10
  EXPECT_GT(score.heads[1].accuracy.value_or(0), 0.95);

  const std::vector<Distribution> heads = predict.heads(model, test.x, options);
  EXPECT_NEAR(heads[0].log_prob(test.y[0].unsqueeze(1)).mean().item<double>(), score.heads[0].log_density, 1e-9);
  EXPECT_TRUE(
      close(heads[1].mean(), predict(pure(model), test.x, PredictOptions(options).head(1).batch_size(7)).mean()));
  EXPECT_TRUE(throws([&] { predict(model, test.x); }, {"2 distributions", "head(i)"}));
  EXPECT_TRUE(throws([&] { predict(model, test.x, PredictOptions().head(2)); }, {"head is 2"}));
}

TEST(AnyModule, TheLossAddsTheHeadsAndScalesTheKLOnce) {
  const Batch data = two_head_data(40);
  TwoHeads model;
  build(model, data.x, data.y);
  const Batch part{data.x.narrow(0, 10), data.y.narrow(0, 10)};
  const Loss value = loss(model, part);
  ASSERT_EQ(value.kl.size(), 1);
  EXPECT_EQ(value.kl[0].name, "DenseVariational[trunk]");
  EXPECT_TRUE(close(value.kl[0].value, model->trunk->global_kl() / 40));

  model->trunk->scale.assign(1e-12);
  const auto [amount, flag] = model(part.x[0], part.x[1]);
  const Tensor log_prob =
      amount.log_prob(part.y[0].unsqueeze(1)) + flag.log_prob(part.y[1].unsqueeze(1).to(at::kDouble));
  EXPECT_TRUE(close(loss(model, part).nll, -log_prob.mean(), 1e-8));
}

TEST(AnyModule, UnmarkedItRunsEagerlyToTheSameResult) {
  const Batch data = two_head_data(50);
  const auto train = [&](bool is_marked) {
    seed(0);
    const auto model = std::make_shared<TwoHeadsImpl>();
    const auto options = FitOptions().epochs(5).batch_size(16);
    const History history = fit(is_marked ? Model(pure(model)) : Model(model), data.x, data.y, options);
    EXPECT_EQ(history.eager_reason.starts_with("TwoHeads runs code"), !is_marked);
    return flat_parameters(*model);
  };
  EXPECT_TRUE(close(train(true), train(false), 1e-7));
}

TEST(AnyModule, BadDataAreRefusedByName) {
  const Batch data = two_head_data(10);
  const TwoHeads model;
  const auto refuses = [&](const TensorGroup& x, const TensorGroup& y, std::initializer_list<std::string> parts) {
    return throws([&] { fit(model, x, y); }, parts);
  };
  EXPECT_TRUE(refuses(data.x[0], data.y, {"x has 1 tensors", "TwoHeads"}));
  EXPECT_TRUE(refuses(data.x, data.y[0], {"y has 1 tensors", "2 distributions"}));
  EXPECT_TRUE(refuses({data.x[0], data.x[1].slice(0, 1)}, data.y, {"x[1] has shape [9]"}));
  EXPECT_TRUE(refuses(data.x, {data.y[0] / 0.0, data.y[1]}, {"y[0]", "finite"}));
  EXPECT_TRUE(refuses(data.x, {data.y[0], data.y[0]}, {"IndependentBernoulli", "[0, 1]"}));
  EXPECT_FALSE(model->trunk->is_built());
}

TEST(AnyModule, ExportsEveryInputAndHead) {
  const Batch data = two_head_data(30);
  const TwoHeads model;
  fit(pure(model), data.x, data.y, FitOptions().epochs(20));
  const auto path = std::filesystem::temp_directory_path() / fmt::format("credence_two_heads_{}.pt", getpid());
  export_torchscript(model, data.x, path, ExportOptions().samples(10).seed(2));
  torch::jit::Module module = torch::jit::load(path.string());
  std::filesystem::remove(path);

  const auto options = PredictOptions().samples(10).seed(2);
  for (const int64_t rows : {1, 7, 200}) {
    const auto [x, y, indices, weights] = two_head_data(rows);
    const std::vector<Distribution> heads = predict.heads(model, x, options);
    const auto moments = module.forward({x[0], x[1]}).toTuple();
    for (size_t i = 0; i < 2; ++i) {
      EXPECT_TRUE(close(moments->elements()[2 * i].toTensor(), heads[i].mean()));
      EXPECT_TRUE(close(moments->elements()[(2 * i) + 1].toTensor(), heads[i].variance()));
    }
    EXPECT_NEAR(module.run_method("log_prob", x[0], x[1], y[0], y[1]).toTensor().mean().item<double>(),
                evaluate(model, x, y, options).log_density, 1e-9);
    EXPECT_EQ(module.run_method("sample", x[0], x[1], 3).toTuple()->elements()[1].toTensor().sizes(),
              at::IntArrayRef({3, rows, 1}));
  }
  EXPECT_TRUE(throws([&] { module.forward({data.x[0], data.x[1].slice(0, 1)}); }, {"x1 has 29 rows"}));
}

/// Given the targets it encodes them, and without them it draws from the prior.
struct ConditionalVaeImpl : torch::nn::Module {
  Distribution forward(const Tensor& x, const Tensor& y = {}) {
    const Distribution code = y.defined() ? encoder(at::cat({x, y}, 1)) : dist::Normal(at::zeros_like(x), 1);
    return decoder(at::cat({x, Pass::current().sample(code)}, 1));
  }
  Sequential encoder = register_module(
      "encoder", Sequential(Dense(16), torch::nn::Tanh(), Dense(2), IndependentNormal(1), KLDivergence()));
  Sequential decoder =
      register_module("decoder", Sequential(Dense(16), torch::nn::Tanh(), Dense(1), GaussianLikelihood()));
};
TORCH_MODULE(ConditionalVae);

TEST(AnyModule, AConditionalVaeFindsTwoModes) {
  seed(0);
  const Tensor x = at::rand({512, 1});
  const Tensor y = x + at::randn({512, 1}).sign() + 0.1 * at::randn({512, 1});
  const ConditionalVae model;
  fit(pure(model), {x, y}, y, FitOptions().importance_samples(5).learning_rate(0.01));
  const Distribution p = predict(model, at::full({1, 1}, 0.5), PredictOptions().samples(1000));
  EXPECT_NEAR(p.cdf(0.5).item<double>(), 0.5, 0.1);
  EXPECT_LT((p.cdf(1.0) - p.cdf(0.0)).item<double>(), 0.1);  // a normal would put 38% between the modes
}

struct BareLayersImpl : torch::nn::Module {
  Distribution forward(const Tensor& x) {
    const Distribution y = likelihood(gp(x));
    return has_units ? units(y) : y;
  }
  bool has_units = false;
  GP gp = register_module("gp", GP(GPOptions(2).inducing(8)));
  GaussianLikelihood likelihood = register_module("likelihood", GaussianLikelihood());
  Destandardize units = register_module("units", Destandardize());
};

TEST(AnyModule, LayersStartFromTheTargetsAsInASequential) {
  const Data data = make_data(30);
  const Tensor y = 1000 + 50 * data.y;
  for (const bool has_units : {false, true}) {
    seed(0);
    const auto model = std::make_shared<BareLayersImpl>();
    model->has_units = has_units;
    seed(0);
    auto chain = Sequential(GP(GPOptions(2).inducing(8)), GaussianLikelihood());
    if (has_units) chain->push_back(Destandardize());
    const auto options = FitOptions().epochs(5);
    EXPECT_NEAR(fit(model, data.x, y, options).loss.back(), fit(chain, data.x, y, options).loss.back(), 1e-9);
  }
}

TEST(AnyModule, TheStockSequentialTrainsToo) {
  const auto [x, y] = make_data(50);
  const torch::nn::Sequential model(torch::nn::Linear(3, 4), IndependentNormal(2));
  const History history = fit(model, x, y, FitOptions().epochs(50));
  EXPECT_EQ(history.replayed_steps, 50) << history.eager_reason;
  EXPECT_LT(history.loss.back(), history.loss.front());
  EXPECT_EQ(predict(model, x).mean().sizes(), y.sizes());
}

}  // namespace
}  // namespace credence::test
