// A released file must load for ever. Never write format_1.safetensors again: give a new version a file of its own.
#include "files.h"

namespace credence::test {
namespace {

using namespace layers;

// Beside the model, the file holds each inner model's inputs, targets and loss as "expected/INDEX/...".
Tensor seeded_loss(const Sequential& model, const Tensor& x, const Tensor& y) {
  seed(0);
  return loss(model, Batch{x, y.numel() > 0 ? y : Tensor(), at::arange(x.size(0))}).total.detach();
}

TEST_F(Saving, Format1StillLoads) {
  const saving::Archive archive = saving::read_safetensors(kFormat1File);
  Sequential all = load(kFormat1File);
  ASSERT_GT(all->size(), 40);
  for (size_t i = 0; i + 1 < all->size(); ++i) {
    Sequential model(std::dynamic_pointer_cast<SequentialImpl>(all->stages()[i].module()));
    const auto expected = [&](const char* name) { return archive.tensor(fmt::format("expected/{}/{}", i, name)); };
    EXPECT_TRUE(close(seeded_loss(model, archive.tensor("expected/x"), expected("y")), expected("loss"), 1e-6))
        << *model;
  }
}

// An option that the tables forget would silently come back as its default.
TEST(SavedOptions, NoneIsForgotten) {
  const std::string tables = bytes_of("src/save/layer_kinds.cpp") + bytes_of("src/save/part_kinds.cpp");
  for (const char* part : {"layers", "kernels", "means", "flows"}) {
    for (const auto& header : fs::directory_iterator(fs::path("include/credence") / part)) {
      if (header.path().stem() == "deep_gp" || header.path().stem() == "quadrature_likelihood") continue;
      std::ifstream stream(header.path());
      for (std::string line; std::getline(stream, line);) {
        if (!line.starts_with("  TORCH_ARG(")) continue;
        line.resize(line.find(')'));
        const std::string call = "." + line.substr(line.rfind(' ') + 1) + "(";
        EXPECT_NE(tables.find(call), std::string::npos) << line << ") in " << header.path();
      }
    }
  }
}

/// What the table of models leaves out. It is only loaded.
Sequential remaining_kinds() {
  Sequential rest(Sample(), nn::Identity(), nn::Embedding(2, 1), nn::ReLU6(), nn::LeakyReLU(), nn::PReLU(), nn::ELU(),
                  nn::CELU(), nn::SELU(), nn::Mish(), nn::GLU(), nn::Hardtanh(), nn::Sigmoid(), nn::LogSigmoid(),
                  nn::Softplus(), nn::Softsign(), nn::Softmax(1), nn::LogSoftmax(1), nn::Dropout2d(), nn::Dropout3d(),
                  nn::AlphaDropout(), nn::Conv1d(nn::Conv1dOptions(1, 1, 1).padding(torch::kSame)), nn::Conv2d(1, 1, 1),
                  nn::Conv3d(1, 1, 1), nn::ConvTranspose1d(1, 1, 1), nn::ConvTranspose2d(1, 1, 1),
                  nn::ConvTranspose3d(1, 1, 1), nn::MaxPool1d(2), nn::MaxPool2d(2), nn::MaxPool3d(2), nn::AvgPool1d(2),
                  nn::AvgPool2d(2), nn::AvgPool3d(2), nn::AdaptiveAvgPool1d(1), nn::AdaptiveAvgPool2d(1),
                  nn::AdaptiveAvgPool3d(1), nn::Upsample(), nn::BatchNorm2d(1), nn::BatchNorm3d(1),
                  nn::InstanceNorm1d(1), nn::InstanceNorm2d(1), nn::InstanceNorm3d(1), nn::GroupNorm(1, 1));
  kernels::Coregion tasks(2);
  const bijectors::Chain map({bijectors::Exp(), bijectors::Invert(bijectors::Affine(1, 2))});
  tasks->kappa.prior(dist::Transformed(dist::StudentT(4, 0, 1), map));
  tasks->w.prior(dist::Mixture(at::tensor({0.3, 0.7}, at::kDouble),
                               {dist::Truncated(dist::Laplace(0, 1), -1, 2), dist::Cauchy(0, 1)}));
  rest->push_back(pure(GP(
      GPOptions(1).inducing_points(at::eye(2)).kernel(tasks).mean(means::Switched(means::Zero(), means::Constant())))));
  return rest;
}

TEST_F(Saving, DISABLED_WriteTheFileOfThisFormat) {
  Sequential all;
  std::map<std::string, Tensor> expected = {{"expected/x", make_data(8).x}};
  for (const ModelRow& row : model_table()) {
    Sequential model = row.make();
    if (saving::archive_of(*model).text(saving::kArchitectureKey).find("obstacle") != std::string::npos) continue;
    const Data data = make_data(8, at::kDouble, row);
    train_briefly(model, data);
    model->eval();
    const Tensor y = expected[fmt::format("expected/{}/y", all->size())] = data.y.defined() ? data.y : at::empty({0});
    expected[fmt::format("expected/{}/loss", all->size())] = seeded_loss(model, data.x, y);
    all->push_back(model);
  }
  all->push_back(remaining_kinds());
  saving::Archive archive = saving::archive_of(*all);
  archive.tensors.merge(expected);
  const fs::path file = fmt::format("tests/save/format_{}.safetensors", saving::kFormatVersion);
  ASSERT_FALSE(fs::exists(file));
  saving::write_safetensors(archive, file);
}

}  // namespace
}  // namespace credence::test
