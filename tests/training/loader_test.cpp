#include <torch/data.h>

#include "support/models.h"

namespace credence::test {
namespace {

struct Rows : torch::data::Dataset<Rows> {
  explicit Rows(Data data) : data(std::move(data)) {}
  torch::data::Example<> get(size_t index) override {
    return {data.x[static_cast<int64_t>(index)], data.y[static_cast<int64_t>(index)]};
  }
  [[nodiscard]] std::optional<size_t> size() const override { return data.x.size(0); }
  Data data;
};

TEST(Loader, TrainsAsTheSameBatchesInMemoryDo) {
  const Data data = make_data(50);
  const auto make = [] {
    seed(0);
    return Sequential(layers::Standardize(), layers::DenseVariational(2), layers::GaussianLikelihood(),
                      layers::Destandardize());
  };
  const auto options = FitOptions().epochs(6).seed(3);
  const Sequential in_memory = make();
  const History expected =
      fit(in_memory, data.x, data.y, FitOptions(options).batch_size(16).shuffle(false).validation(data.x, data.y));

  using torch::data::samplers::SequentialSampler;
  const auto stacked = torch::data::make_data_loader<SequentialSampler>(
      Rows(data).map(torch::data::transforms::Stack<>()), torch::data::DataLoaderOptions(16).workers(2));
  const auto unstacked = torch::data::make_data_loader<SequentialSampler>(Rows(data), 16);
  for (const Batches& loader : {Batches(stacked), Batches(unstacked)}) {
    const Sequential model = make();
    const History history = fit(model, loader, FitOptions(options).validation(loader));
    EXPECT_EQ(model->row_count(), 50);
    EXPECT_EQ(history.replayed_steps, 24) << history.eager_reason;
    EXPECT_TRUE(close(flat_parameters(*model), flat_parameters(*in_memory), 1e-9));
    EXPECT_NEAR(history.validation_loss.back(), expected.validation_loss.back(), 1e-9);
  }
}

TEST(Loader, BuildsFromAllPartsOfASortedStreamAndTakesManyShapes) {
  std::vector<Batch> batches;
  int64_t rows = 0;
  for (int64_t i = 0; i < 40; ++i) {
    const Tensor index = at::arange(rows, rows + 200 + i);
    batches.push_back({index.to(at::kDouble), index.to(at::kDouble).sin(), index});
    rows += 200 + i;
  }
  const layers::Standardize units;
  const auto model = Sequential(units, layers::LatentVariable(1), layers::Dense(1), layers::GaussianLikelihood());
  const History history = fit(model, batches, FitOptions().epochs(2));
  EXPECT_NEAR(units->shift.item<double>() / static_cast<double>(rows), 0.5, 0.03);
  EXPECT_EQ(model->at<layers::LatentVariableImpl>(1).loc.raw().size(0), rows);
  EXPECT_EQ(history.steps, 80);

  batches[7].x[0][3] = std::nan("");
  EXPECT_TRUE(throws([&] { fit(model, batches); }, {"batch 7", "x[3]"}));
  batches.clear();
  EXPECT_TRUE(throws([&] { fit(model, batches); }, {"no batches"}));
}

}  // namespace
}  // namespace credence::test
