#include <barrier>
#include <future>
#include <set>

#include "support/models.h"

namespace credence::test {
namespace {

using Job = std::function<Tensor()>;

/// Starts the jobs together, each on its own thread, and then runs each alone. Together comes first, so that the
/// threads also race for whatever is set up on first use.
void expect_as_alone(const std::vector<Job>& jobs) {
  std::barrier start(std::ssize(jobs));
  std::vector<std::future<Tensor>> running;
  running.reserve(jobs.size());
  for (const Job& job : jobs) {
    running.push_back(std::async(std::launch::async, [&] {
      start.arrive_and_wait();
      return job();
    }));
  }
  for (const auto& each : running) each.wait();
  for (size_t i = 0; i < jobs.size(); ++i) EXPECT_TRUE(close(running[i].get(), jobs[i]())) << "job " << i;
}

/// Between them: GPs, latents, weight draws, running statistics, flows, mixtures and special functions.
std::vector<ModelRow> concurrent_rows() {
  std::vector<ModelRow> rows = model_table();
  std::erase_if(rows, [](const ModelRow& row) {
    const std::set<std::string> chosen{"DeepGP",      "Variational", "StockLayers",    "Autoencoder",
                                       "DensityFlow", "Gamma",       "DiagonalMixture"};
    return !chosen.contains(row.name);
  });
  return rows;
}

TEST(Concurrency, CallsOnOneModelGiveWhatTheyGiveAlone) {
  for (const ModelRow& row : concurrent_rows()) {
    SCOPED_TRACE(row.name);
    const Data data = make_data(64, at::kDouble, row);
    const Sequential model = row.make();
    fit(model, data.x, data.y, FitOptions().epochs(3));
    const Tensor weights = flat_parameters(*model);
    const Tensor& targets = data.y.defined() ? data.y : data.x;
    std::vector<Job> jobs;
    for (const bool replay : {true, false}) {
      const auto options = PredictOptions().samples(3).seed(replay ? 1 : 2).batch_size(8).replay(replay);
      jobs.emplace_back([&, options] { return predict(model, data.x, options).log_prob(targets); });
      jobs.emplace_back([&, options] { return predict.moments(model, data.x, options).variance; });
      jobs.emplace_back([&, options] { return at::tensor(evaluate(model, data.x, data.y, options).loss()); });
    }
    expect_as_alone(jobs);
    EXPECT_TRUE(flat_parameters(*model).equal(weights));
    for (const auto& module : model->modules()) EXPECT_TRUE(module->is_training());
  }
}

TEST(Concurrency, SeparateFitsGiveWhatTheyGiveAlone) {
  std::vector<Job> jobs;
  for (const ModelRow& row : concurrent_rows()) {
    if (row.name == "StockLayers") continue;  // its Dropout draws from the global generator
    for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
      jobs.emplace_back([start = row.make(), data = make_data(40, dtype, row)] {
        const auto model = std::dynamic_pointer_cast<SequentialImpl>(start->clone());
        const auto options = FitOptions().epochs(30).batch_size(16).validation_split(0.2).seed(1);
        const History history = fit(model, data.x, data.y, options);
        EXPECT_EQ(history.eager_reason, "");
        return at::cat({flat_parameters(*model), at::tensor(history.loss), at::tensor(history.validation_loss)});
      });
    }
  }
  expect_as_alone(jobs);
}

TEST(Concurrency, FitsThatShareTheGlobalGeneratorStillLearn) {
  const Data data = make_data(64);
  const auto learns = [&] {
    const auto model =
        Sequential(layers::Dense(16), torch::nn::Dropout(0.1), layers::Dense(2), layers::GaussianLikelihood());
    fit(model, data.x, data.y, FitOptions().epochs(300).learning_rate(0.02));
    return at::tensor(int{evaluate(model, data.x, data.y).rmse < 0.4});
  };
  EXPECT_EQ(learns().item<int>(), 1);
  expect_as_alone({learns, learns, learns});
}

}  // namespace
}  // namespace credence::test
